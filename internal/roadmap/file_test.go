package roadmap

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"cyberbrain/internal/hint"
)

const clean = `{"demo": {"id": "demo", "name": "demo", "status": "pending", "steps": [
  {"id": "s1", "role": "coder", "description": "é", "depends_on": [], "status": "pending",
   "payload": {"action": "execute_python", "language": "python", "code": "pass"}},
  {"id": "s2", "role": "coder", "description": "d", "depends_on": ["s1"], "payload": {"action": "audit_log"}}]}}`

func load(src string) (*Roadmap, error) {
	file, err := parse("roadmaps.json", []byte(src))
	if err != nil {
		return nil, err
	}
	return file.Roadmap("demo")
}

func with(old, replacement string) string { return strings.Replace(clean, old, replacement, 1) }

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want, err := load(clean)
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, src := range map[string]string{
		"BOM and CRLF":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":         utf16,
		"comments":       "/* [[ \" */" + with("[\n", "[ // it's \"[\n") + "// the end",
		"trailing comma": with(`}]}}`, `,},],},}`),
		"letter case":    strings.NewReplacer("coder", "Coder", "pending", "PENDING", "execute_python", "Execute_Python", `"python"`, `"PY"`).Replace(clean),
		"notes":          with(`"code"`, `"_": 1, "_": 2, "code"`),
		"another broken": with(`{"demo"`, `{"$schema": "x", "other": 5, "demo"`),
	} {
		got, err := load(src)
		require.NoError(t, err, name)
		for i, step := range want.Steps {
			assert.Equal(t, step.fingerprint(""), got.Steps[i].fingerprint(""), name)
			assert.Equal(t, step.Status, got.Steps[i].Status, name)
		}
	}
}

func TestFaultsNameTheirPlaceAndTheNextStep(t *testing.T) {
	for want, src := range map[string]string{
		"line 1, column 1: the top level must be an object":           `[]`,
		"line 1, column 10: not valid JSON":                           `{"demo": `,
		"line 1, column 2: not valid JSON":                            `{“demo”: 1}`,
		"line 3, column 74: not valid JSON: this string holds a line": with("pass", "a\nb"),
		"line 2, column 49: this is not UTF-8":                        with("é", "\xe9"),
		"line 2, column 53: unknown key 'depend_on' in step 's1'":     with("depends_on", "depend_on"),
		"unknown key 'timeout' in the payload of step 's1'":           with(`"code"`, `"timeout": 1, "code"`),
		"line 3, column 79: the key 'code' is repeated":               with(`"code"`, `"code": "a", "code"`),
		"the key 'demo' is repeated":                                  with(`{"demo"`, `{"demo": 1, "demo"`),
		"line 4, column 10: the step id 's1' is repeated":             with(`"s2"`, `"s1"`),
		"unknown key 'Status' in roadmap":                             with("status", "Status"),
		"unknown role 'hacker'":                                       with("coder", "hacker"),
		"unknown status 'done'":                                       with("pending", "done"),
		"step 's2' depends on unknown step 's9'":                      with(`["s1"]`, `["s9"]`),
		"in a cycle: s1 -> s2 -> s1":                                  with(`[]`, `["s2"]`),
		"in a cycle: s2 -> s2":                                        with(`["s1"]`, `["s2"]`),
		"'depends_on' must be a list":                                 with(`["s1"]`, `"s1"`),
		"step 's1' has no 'description'":                              with(`"description": "é",`, ""),
		"the roadmap has no 'name'":                                   with(`"name": "demo",`, ""),
		"has the id 'other'":                                          with(`"id": "demo"`, `"id": "other"`),
		"'id' must be a string":                                       with(`"s1"`, `1`),
		"no control characters":                                       with(`"s1"`, `"s\n1"`),
		"a step must be an object":                                    with("[\n", "[1,"),
		"Roadmap 'demo' was not found":                                ``,
		"nested deeper than the limit":                                strings.Repeat("[", 1<<20),
		"more than the limit of 100000 steps":                         with("[\n", "["+strings.Repeat("1,", maxSteps)),
		"more than the limit of 4000000 values":                       "[" + strings.Repeat("1,", maxValues+1),
	} {
		_, err := load(src)
		assert.ErrorContains(t, err, want)
		assert.NotEmpty(t, hint.Of(err), want)
	}
}
