package settings

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/text"
)

const maxEnvFile = 64 << 10

// readEnvFiles reads the home's file, and then the one that overrides it.
func (s *Settings) readEnvFiles() error {
	s.envFile = map[string]string{}
	inHome := filepath.Join(ExpandHome(s.Flags.Home), ".env")
	if _, err := os.Lstat(inHome); s.Flags.Home == "" || err != nil {
		inHome = ""
	}
	for _, path := range []string{inHome, ExpandHome(s.Flags.EnvFile)} {
		if path != "" {
			values, err := readEnvFile(path)
			if err != nil {
				return err
			}
			maps.Copy(s.envFile, values)
		}
	}
	return nil
}

func readEnvFile(path string) (map[string]string, error) {
	raw, err := text.ReadFile(path, maxEnvFile)
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot read the env file: %w", err), "check the path given to --env-file")
	}
	src, err := text.Decode(raw, path)
	if err != nil {
		return nil, err
	}
	lines := slices.Collect(strings.Lines(string(src) + "\n"))
	if isEnv(lines) {
		return expand(path, string(src))
	}
	// The library's message has no line number and quotes the file, secrets included.
	good := len(lines) - 1
	for ; good > 0; good-- {
		if isEnv(lines[:good]) {
			break
		}
	}
	return nil, hint.With(fmt.Errorf("%s, line %d: this is not a NAME=value line", path, good+1),
		"write NAME=value, close any open quote, or start a comment with #")
}

func isEnv(lines []string) bool {
	values, err := godotenv.Unmarshal(strings.Join(lines, ""))
	for name := range values {
		if name == "" || strings.ContainsAny(name, " \t") {
			return false
		}
	}
	return err == nil
}

var (
	reference = regexp.MustCompile(`\$\{?([A-Z0-9_]+)`)
	marker    = regexp.MustCompile("\x00([A-Z0-9_]+)\x00")
)

// expand parses src with $NAME taken from the real environment too. The library
// knows only the file's own names, and would quietly make the others empty.
func expand(path, src string) (map[string]string, error) {
	var marked strings.Builder
	for _, match := range reference.FindAllStringSubmatch(src, -1) {
		fmt.Fprintf(&marked, "%s='\x00%[1]s\x00'\n", match[1])
	}
	values, err := godotenv.Unmarshal(marked.String() + src)
	for name, value := range values {
		if value == "\x00"+name+"\x00" {
			delete(values, name)
			continue
		}
		values[name] = marker.ReplaceAllStringFunc(value, func(used string) string {
			used = strings.Trim(used, "\x00")
			if found := os.Getenv(used); found != "" {
				return found
			}
			if strings.HasPrefix(name, "CYBERBRAIN_") {
				err = hint.With(fmt.Errorf("%s: %s uses a variable that is not set", path, name), "set it, or put the value in single quotes to keep its $")
			}
			return "$" + used
		})
	}
	return values, err
}
