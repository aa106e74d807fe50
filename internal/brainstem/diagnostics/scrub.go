package diagnostics

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"cyberbrain/internal/secrets"
)

const redacted = "[redacted]"

// Scrubber removes from text and data what could identify a person or sign in as them.
type Scrubber struct {
	// Secrets are known values, and Paths are folders, outermost last.
	Secrets secrets.Set
	Paths   []string
}

type pattern struct {
	*regexp.Regexp
	with string
}

var sensitiveKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)token|authorization|secret|api[-_ ]?key|speech_key|password|approver|^(user_code|device_code|session_id|user_guid|user_id|username|email|remote|remote_addr|peer|client_ip|ip)$`)
})

var patterns = sync.OnceValue(func() (all []pattern) {
	for _, p := range [][2]string{
		{`(?i)\b(bearer|basic)\s+[\w.~+/=;:-]{8,}`, "$1 " + redacted},
		{`\b(gh[a-z]_|github_pat_|sk[-_])[\w-]{6,}|\btid=\S+`, redacted},
		{`(?i)\b([\w-]*(?:token|secret|password|apikey|[-_](?:key|pass|pat)\b|session_id|user_code|device_code|user_guid)[\w-]*["']?\s*[:=]\s*)("[^"]*"|'[^']*'|[^\s,;}]+)`, "$1" + redacted},
		{`(NO_COPILOT_ACCESS:)\S+`, "$1" + redacted},
		{`(\w+://)[^/\s@]+@`, "$1"},
		{`(\w+://[^\s?#]*)[?#]\S*`, "$1"},
		{`[\w.+-]+@[\w-]+(\.[\w-]+)+`, "[email]"},
		{`\b\d{1,3}(\.\d{1,3}){3}\b|(?i:\b[0-9a-f]{1,4}(?::[0-9a-f]{1,4}){7}\b|\b[0-9a-f]{1,4}(?::[0-9a-f]{1,4})*::[0-9a-f][0-9a-f:]*\b)`, "[address]"},
		{`(/home|/Users|\\Users)[/\\][^/\\\s]+`, "[path]"},
	} {
		all = append(all, pattern{regexp.MustCompile(p[0]), p[1]})
	}
	return all
})

// Text scrubs a string.
func (s Scrubber) Text(text string) string {
	text = s.Secrets.Hide(text)
	for _, path := range s.Paths {
		if len(path) > 1 {
			text = strings.ReplaceAll(text, path, "[path]")
		}
	}
	for _, p := range patterns() {
		text = p.ReplaceAllString(text, p.with)
	}
	return text
}

// Value scrubs decoded JSON, into a copy.
func (s Scrubber) Value(value any) any {
	switch v := value.(type) {
	case nil, bool, int, int64, float64:
		return v
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = s.Value(item)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, item := range v {
			if _, isFlag := item.(bool); !isFlag && sensitiveKey().MatchString(key) {
				item = redacted
			}
			object[s.Text(key)] = s.Value(item)
		}
		return object
	}
	return s.Text(fmt.Sprint(value))
}
