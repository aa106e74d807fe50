package action

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/text"
	"cyberbrain/internal/units"
)

// Limits on a payload.
const (
	MaxCode    = 4 << 20
	MaxTimeout = 30 * units.Day
	MinMemory  = 16 << 20
	maxEntries = 10_000
)

// Payload is an action as a door received it: decoded JSON, not yet checked.
type Payload map[string]any

// ErrNoAction means that the payload names no action. One is never inferred.
var ErrNoAction = errors.New("declares no 'action' in its payload")

// FieldError ties a fault to the payload key that caused it.
type FieldError struct {
	Key string
	Err error
}

func (e *FieldError) Error() string { return e.Err.Error() }
func (e *FieldError) Unwrap() error { return e.Err }

func fault(key, next, format string, args ...any) error {
	return &FieldError{key, hint.With(fmt.Errorf(format, args...), "%s", next)}
}

// Kind returns the action that the payload declares.
func (p Payload) Kind() (Kind, error) {
	name, isText := p["action"].(string)
	if p["action"] == nil || isText && strings.TrimSpace(name) == "" {
		return "", hint.With(ErrNoAction, `add one, such as "action": "execute_shell" with "code": "echo hello"; an action is never inferred`)
	}
	kind, ok := Lookup(name)
	if !ok {
		name = text.Clip(fmt.Sprint(p["action"]), 60)
		return "", fault("action", text.Choose(name, Kinds()), "unknown action '%s'", name)
	}
	return kind, nil
}

// Read checks the payload and copies it into r, whose Action is set. Fields
// that were read before a fault stay, for the record of the refusal.
func (r *Request) Read(p Payload) error {
	keys := r.Action.Keys()
	var first error
	for _, key := range slices.Sorted(maps.Keys(p)) {
		var err error
		switch {
		case strings.HasPrefix(key, "_"):
		case !slices.Contains(keys, key):
			err = fault(key, fmt.Sprintf("remove it, or change the action; %s takes: %s", r.Action, text.Join(keys[1:])),
				"action '%s' does not take '%s'", r.Action, key)
		default:
			err = r.readField(key, p[key])
		}
		if first == nil {
			first = err
		}
	}
	if first != nil {
		return first
	}
	for _, key := range r.Action.shape().required {
		if list, isList := p[key].([]any); p[key] == nil || isList && len(list) == 0 {
			return fault(key, "add it to the payload", "action '%s' needs '%s'", r.Action, key)
		}
	}
	return r.checkCode(p)
}

func (r *Request) checkCode(p Payload) error {
	switch {
	case !slices.Contains(r.Action.Keys(), "code"):
	case p["code"] != nil && r.CodeFile != "":
		return fault("code_file", "keep one of them", "the payload has both 'code' and 'code_file'")
	case strings.TrimSpace(r.Code) == "" && r.CodeFile == "" && len(r.Command) == 0:
		return fault("code", "put the program in 'code', or its path in the workspace in 'code_file'", "action '%s' has no code to run", r.Action)
	case len(r.Code) > MaxCode:
		return fault("code", "move data out of the code and into a file in the workspace", "the code is larger than the limit of %s", units.Size(MaxCode))
	}
	return nil
}

func (r *Request) readField(key string, value any) (err error) {
	switch key {
	case "code", "language":
		return r.readCode(key, value)
	case "content":
		var ok bool
		if r.Content, ok = value.(string); !ok {
			return fault(key, "put the text in double quotes", "'content' must be a string")
		}
	case "workspace":
		r.Workspace, err = readName(key, value)
	case "code_file":
		r.CodeFile, err = readName(key, value)
	case "path":
		r.Path, err = readName(key, value)
	case "url":
		r.URL, err = readName(key, value)
		if u, invalid := url.Parse(r.URL); invalid != nil || u.User != nil {
			r.URL = "" // even a refused request is stored
			return fault(key, "write it as https://example.com/file; to sign in, run a program that has 'secrets'", "'url' is malformed, or holds a user name or password")
		}
	case "tool":
		r.Tool, err = readName(key, value)
	case "args":
		r.Args, err = readList(key, value)
	case "command":
		r.Command, err = readList(key, value)
	case "hosts":
		r.Hosts, err = readSet(key, value, normalHost)
	case "secrets":
		r.Secrets, err = readSet(key, value, normalSecret)
	case "may_change":
		r.MayChange, err = readSet(key, value, LocalPath)
	case "arguments":
		if _, ok := value.(map[string]any); !ok {
			return fault(key, `write it as {"name": "value"}`, "'arguments' must be an object")
		}
		r.Arguments, err = EncodeArguments(value)
	case "limit":
		if r.Limit, err = strconv.Atoi(fmt.Sprint(value)); err != nil || r.Limit < 1 || r.Limit > maxEntries {
			return fault(key, "for more, use: cyberbrain audit export", "'limit' must be a whole number from 1 to %d", maxEntries)
		}
	case "timeout_seconds":
		if r.Limits.Timeout, err = ParseTimeout(fmt.Sprint(value)); err != nil {
			return fault(key, `write a number of seconds, or a string such as "10m"`, "timeout_seconds: %w", err)
		}
	case "memory":
		if r.Limits.Memory, err = ParseMemory(fmt.Sprint(value)); err != nil {
			return fault(key, `write a size with its unit, such as "512MiB"`, "memory: %w", err)
		}
	}
	return err
}

func (r *Request) readCode(key string, value any) error {
	s, ok := value.(string)
	if !ok {
		return fault(key, fmt.Sprintf(`write '%s' as one string in double quotes, with \n between lines`, key), "code and language must be strings")
	}
	if key == "code" {
		r.Code = s
		return nil
	}
	names := []string{"shell", "sh"}
	if r.Action == ExecutePython {
		names = []string{"python", "py"}
	}
	if !slices.Contains(names, strings.ToLower(strings.TrimSpace(s))) {
		return fault(key, fmt.Sprintf("change the action, or leave 'language' out; %s takes: %s", r.Action, text.Join(names)),
			"action '%s' cannot run language '%s'", r.Action, text.Clip(s, 60))
	}
	return nil
}

// EncodeArguments is the canonical JSON of a tool's arguments.
func EncodeArguments(value any) (json.RawMessage, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil || encoded.Len() > MaxCode {
		return nil, cmp.Or(err, fmt.Errorf("the arguments are larger than the limit of %s", units.Size(MaxCode)))
	}
	return bytes.TrimSpace(encoded.Bytes()), nil
}

// ParseTimeout reads how long an action may run.
func ParseTimeout(s string) (time.Duration, error) {
	d, err := units.ParseDuration(s)
	if err == nil && (d < time.Millisecond || d > MaxTimeout) {
		err = fmt.Errorf("a timeout must be from 1ms to %s", units.Duration(MaxTimeout))
	}
	return d, err
}

// ParseMemory reads how much memory an action may use.
func ParseMemory(s string) (int64, error) {
	n, err := units.ParseSize(s)
	if err == nil && n < MinMemory {
		err = fmt.Errorf("%s is less than the %s that a program needs to start", units.Size(n), units.Size(MinMemory))
	}
	return n, err
}

func readName(key string, value any) (string, error) {
	s, _ := value.(string)
	if strings.TrimSpace(s) == "" || strings.ContainsRune(s, 0) || len(s) > 8192 {
		return "", fault(key, "give it a value in double quotes, or leave it out", "'%s' must be a string of 1 to 8192 bytes, with no NUL", key)
	}
	return s, nil
}

func readList(key string, value any) ([]string, error) {
	items, ok := value.([]any)
	var list []string
	for _, item := range items {
		s, isText := item.(string)
		ok = ok && isText && !strings.ContainsRune(s, 0)
		list = append(list, s)
	}
	if !ok {
		return nil, fault(key, `write it as ["first", "second"]`, "'%s' must be a list of strings", key)
	}
	return list, nil
}

// readSet reads a list whose order and repeats mean nothing.
func readSet(key string, value any, normal func(string) (string, error)) ([]string, error) {
	list, err := readList(key, value)
	if err != nil {
		return nil, err
	}
	if len(list) > 256 {
		return nil, fault(key, "split the step", "'%s' has more than the limit of 256 entries", key)
	}
	for i := range list {
		if list[i], err = normal(strings.TrimSpace(list[i])); err != nil {
			return nil, &FieldError{key, fmt.Errorf("%s: %w", key, err)}
		}
	}
	slices.Sort(list)
	return slices.Compact(list), nil
}

const nameLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

// reservedNames are set by the sandbox, or would change how its shell behaves.
var reservedNames = []string{"PATH", "HOME", "USER", "LOGNAME", "LANG", "TERM", "PWD", "IFS", "ENV", "BASH_ENV", "OPTIND", "PPID", "UID", "EUID", "SHELLOPTS",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "GIT_CONFIG_SYSTEM"}

// CanBeSecret reports whether a variable may be listed in secrets.
func CanBeSecret(name string) bool {
	_, err := normalSecret(name)
	return err == nil
}

func normalSecret(name string) (string, error) {
	if name == "" || len(name) > 128 || !strings.Contains(nameLetters, name[:1]) || strings.Trim(name, nameLetters+"0123456789") != "" {
		// The entry is not repeated: it may be the secret itself.
		return "", hint.With(errors.New("an entry is not the name of an environment variable"), `list names such as "GIT_TOKEN", never values`)
	}
	if slices.Contains(reservedNames, strings.ToUpper(name)) || strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "CYBERBRAIN_") {
		return "", hint.With(fmt.Errorf("%s is cyberbrain's or the sandbox's own, and cannot be passed as a secret", name), "export the value under another name")
	}
	return name, nil
}
