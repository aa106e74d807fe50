package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/text"
)

const maxEnvFile = 64 << 10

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
	values, ok := parseEnv(lines)
	if ok {
		return values, nil
	}
	// The library's message has no line number and quotes the file, secrets included.
	good := len(lines) - 1
	for ; good > 0; good-- {
		if _, ok := parseEnv(lines[:good]); ok {
			break
		}
	}
	return nil, hint.With(fmt.Errorf("%s, line %d: this is not a NAME=value line", path, good+1),
		"write NAME=value, close any open quote, or start a comment with #")
}

func parseEnv(lines []string) (map[string]string, bool) {
	values, err := godotenv.Unmarshal(strings.Join(lines, ""))
	for name := range values {
		if name == "" || strings.ContainsAny(name, " \t") {
			return nil, false
		}
	}
	return values, err == nil
}
