package roadmap

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tailscale/hujson"

	"cyberbrain/internal/action"
)

// verdicts returns what the schema and the reader make of a file.
func verdicts(t *testing.T, schema *jsonschema.Schema, src []byte) (bySchema, byReader error) {
	standard, err := hujson.Standardize(bytes.Clone(src))
	require.NoError(t, err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(standard))
	require.NoError(t, err)
	file, err := parse("roadmaps.json", src)
	require.NoError(t, err)
	for _, id := range file.IDs() {
		r, err := file.Roadmap(id)
		if err != nil {
			return schema.Validate(document), err
		}
		if draft, err := r.CheckPayloads(); draft {
			byReader = action.ErrNoAction
		} else if err != nil {
			byReader = err
		}
	}
	return schema.Validate(document), byReader
}

func TestTheSchemaAgreesWithTheReader(t *testing.T) {
	schema := jsonschema.NewCompiler().MustCompile("../../docs/roadmaps.schema.json")
	examples, _ := filepath.Glob("../../examples/*/roadmaps.json")
	require.NotEmpty(t, examples)
	for _, name := range examples {
		src, err := os.ReadFile(name)
		require.NoError(t, err)
		bySchema, byReader := verdicts(t, schema, src)
		assert.NoError(t, bySchema, name)
		assert.NoError(t, byReader, name)
	}

	type object = map[string]any
	values := object{"workspace": "w", "code": "x", "code_file": "f", "language": "py", "path": "p", "content": "", "url": "https://a.test",
		"args": []string{"a"}, "command": []string{"a"}, "tool": "t", "arguments": object{}, "limit": 5, "timeout_seconds": 1.5, "memory": "1GiB",
		"hosts": []string{"*.a.test:8"}, "secrets": []string{"A"}, "may_change": []string{"a"}, "_note": 1, "unknown": 1}
	for _, key := range action.AllKeys() {
		assert.True(t, key == "action" || values[key] != nil, "no sample of %s", key)
	}
	valid := 0
	for _, kind := range action.Kinds() {
		payload := object{"action": kind}
		for _, key := range kind.Keys()[1:] {
			if key != "code_file" && key != "language" {
				payload[key] = values[key]
			}
		}
		step := object{"id": "s", "role": "coder", "description": "", "depends_on": []string{}, "status": "failed", "payload": payload}
		roadmap := object{"id": "r", "name": "", "status": "cancelled", "steps": []any{step}}
		check := func() {
			src, err := json.Marshal(object{"r": roadmap})
			require.NoError(t, err)
			bySchema, byReader := verdicts(t, schema, src)
			assert.Equal(t, bySchema == nil, byReader == nil, "%s\nschema: %v\nreader: %v", src, bySchema, byReader)
			if byReader == nil {
				valid++
			}
		}
		// Each key in turn is left out, given the wrong type, and given a sample.
		for _, part := range []object{payload, step, roadmap} {
			original := maps.Clone(part)
			tried := maps.Clone(values)
			maps.Copy(tried, original)
			for key, value := range tried {
				delete(part, key)
				check()
				for _, replacement := range []any{true, []any{1}, value} {
					part[key] = replacement
					check()
				}
				clear(part)
				maps.Copy(part, original)
			}
		}
	}
	assert.Greater(t, valid, 500)
}
