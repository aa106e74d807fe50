package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/text"
)

// reader keeps the first fault found in a policy file.
type reader struct {
	path   string
	src    []byte
	locate func(string) (string, error)
	err    error
}

// table is a TOML table, and the keys that lead to it.
type table struct {
	*reader
	at     []string
	values map[string]any
}

func (t table) fail(key, next, format string, args ...any) {
	if t.err == nil {
		place := text.Place(t.path, t.src, t.offsetOf(append(slices.Clone(t.at), key)))
		t.err = hint.With(fmt.Errorf("%s: %s", place, fmt.Sprintf(format, args...)), "%s", next)
	}
}

// offsetOf finds where the file comes closest to writing these keys.
func (r *reader) offsetOf(keys []string) (offset int) {
	var parser unstable.Parser
	var header []string
	best, arrays := 0, map[string]int{}
	for parser.Reset(r.src); parser.NextExpression(); {
		node := parser.Expression()
		var at []string
		if node.Kind == unstable.KeyValue {
			at = slices.Clone(header)
		}
		for parts := node.Key(); parts.Next(); {
			if at = append(at, string(parts.Node().Data)); node.Kind == unstable.ArrayTable && parts.IsLast() {
				name := strings.Join(at, ".")
				at = append(at, strconv.Itoa(arrays[name]))
				arrays[name]++
			}
			if n := min(len(at), len(keys)); n > best && slices.Equal(at[:n], keys[:n]) {
				best, offset = n, int(parts.Node().Raw.Offset)
			}
		}
		if node.Kind != unstable.KeyValue {
			header = at
		}
	}
	return offset
}

func (t table) only(known ...string) {
	for _, key := range slices.Sorted(maps.Keys(t.values)) {
		if slices.Contains(known, key) {
			continue
		}
		next := text.Choose(key, known)
		if len(t.at) > 0 && slices.Contains([]string{"mode", "retention_days", "private_hosts"}, key) {
			next = "move it above the first [table]"
		}
		t.fail(key, next, "unknown key '%s'", text.Clip(key, 60))
	}
}

func (t table) child(key string) table {
	values, ok := t.values[key].(map[string]any)
	if !ok && t.values[key] != nil {
		t.fail(key, "start it with a [header] line, in single brackets", "'%s' must be a table", key)
	}
	return table{t.reader, append(slices.Clone(t.at), key), values}
}

func (t table) children(key string) (tables []table) {
	items, ok := t.values[key].([]any)
	for i, item := range items {
		values, isTable := item.(map[string]any)
		ok, tables = ok && isTable, append(tables, table{t.reader, []string{key, strconv.Itoa(i)}, values})
	}
	if !ok && t.values[key] != nil {
		t.fail(key, fmt.Sprintf("start each with [[%s]], in double brackets", key), "'%s' must be a list of tables", key)
	}
	return tables
}

// text returns "" for an absent key. An empty value is a fault, since in a rule
// it would match everything.
func (t table) text(key string) string {
	s, _ := t.values[key].(string)
	if t.values[key] != nil && (strings.TrimSpace(s) == "" || strings.ContainsAny(s, "\x00\n")) {
		t.fail(key, "give it a value in double quotes, or leave it out", "'%s' must be one line of text", key)
	}
	return s
}

// scalar is text for a key that also takes a number.
func (t table) scalar(key string) string {
	switch value := t.values[key].(type) {
	case int64, float64:
		return fmt.Sprint(value)
	}
	return t.text(key)
}

func (t table) list(key string) (list []string) {
	items, ok := t.values[key].([]any)
	for _, item := range items {
		s, _ := item.(string)
		ok, list = ok && s != "" && !strings.Contains(s, "\x00"), append(list, s)
	}
	if !ok && t.values[key] != nil {
		t.fail(key, `write it as ["first", "second"]`, "'%s' must be a list of strings", key)
	}
	return list
}

func choice[S ~string](t table, key string, options []S) S {
	typed := t.text(key)
	got := S(strings.ToLower(strings.TrimSpace(typed)))
	if got != "" && !slices.Contains(options, got) {
		t.fail(key, text.Choose(typed, options), "unknown %s '%s'", key, text.Clip(typed, 60))
	}
	return got
}

func parse[T any](t table, key, typed string, read func(string) (T, error)) (value T) {
	if typed == "" {
		return value
	}
	value, err := read(strings.TrimSpace(typed))
	if err != nil {
		t.fail(key, cmp.Or(hint.Of(err), "correct the value"), "%s: %v", key, err)
	}
	return value
}
