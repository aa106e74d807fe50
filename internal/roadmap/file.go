package roadmap

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/tailscale/hujson"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/text"
)

// Limits on the file. The last two keep the parser's stack and memory small.
const (
	maxFile   = 64 << 20
	maxSteps  = 100_000
	maxDepth  = 100
	maxValues = 4_000_000
)

// File is roadmaps.json as parsed, with the place of everything in it.
type File struct {
	Path string

	// raw is the file's bytes, and src its text.
	raw, src []byte
	root     hujson.Value
}

// Read parses the file. One that is missing or blank holds no roadmaps.
func Read(path string) (*File, error) {
	raw, err := text.ReadFile(path, maxFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, hint.With(fmt.Errorf("cannot read the roadmaps: %w", err), "check the file; large data belongs in the workspace")
	}
	return parse(path, raw)
}

func parse(path string, raw []byte) (*File, error) {
	f := &File{Path: path, raw: raw}
	var err error
	if f.src, err = text.Decode(raw, path); err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(f.src)) == 0 {
		f.src = []byte("{}\n")
	}
	if err := f.checkSize(); err != nil {
		return nil, err
	}
	// The parser wants a line comment to end in a newline.
	if f.root, err = hujson.Parse(append(f.src[:len(f.src):len(f.src)], '\n')); err != nil {
		return nil, f.syntaxError(err)
	}
	if f.root.Value.Kind() != '{' {
		return nil, f.fault(&f.root, `write it as {"demo": {"id": "demo", "name": "demo", "steps": [...]}}`, "the top level must be an object of roadmaps by id")
	}
	return f, f.checkRepeats(&f.root)
}

// checkSize counts brackets and commas outside strings and comments.
func (f *File) checkSize() error {
	depth, values := 0, 0
	for i := 0; i < len(f.src); i++ {
		switch f.src[i] {
		case '"':
			for i++; i < len(f.src) && f.src[i] != '"'; i++ {
				if f.src[i] == '\\' {
					i++
				}
			}
		case '/':
			end := "\n"
			if bytes.HasPrefix(f.src[i:], []byte("/*")) {
				end, i = "*/", i+2
			}
			skip := bytes.Index(f.src[i:], []byte(end))
			if skip < 0 {
				return nil
			}
			i += skip + len(end) - 1
		case '{', '[':
			if depth++; depth > maxDepth {
				return f.faultAt(i, "flatten it", "brackets are nested deeper than the limit of %d", maxDepth)
			}
		case '}', ']':
			depth--
		case ',':
			if values++; values > maxValues {
				return f.faultAt(i, "split the work, or move data to the workspace", "the file has more than the limit of %d values", maxValues)
			}
		}
	}
	return nil
}

func (f *File) syntaxError(err error) error {
	var line, column int
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
	offset := 0
	for range line - 1 {
		offset += bytes.IndexByte(f.src[offset:], '\n') + 1
	}
	if offset += max(column-1, 0); line > 1+bytes.Count(f.src, []byte("\n")) || offset > len(f.src) {
		offset = len(f.src)
	}
	cause, next := errors.Unwrap(err).Error(), "correct the JSON there; comments and trailing commas are fine"
	switch rest := string(f.src[offset:min(offset+4, len(f.src))]); {
	case strings.HasPrefix(cause, `invalid literal: "`):
		cause, next = "this string holds a line break, a tab or a bad backslash escape", `write \n, \t and \\, or keep the code in a file and use "code_file"`
	case strings.IndexAny(rest, "'“”„‘’") == 0:
		next = `JSON needs straight double quotes (")`
	case strings.HasPrefix(rest, "#"):
		next = "start a comment with //"
	case strings.Contains(cause, "unexpected EOF"):
		next = "the file ends too soon: close the open quote or bracket"
	}
	return f.faultAt(offset, next, "not valid JSON: %s", text.Clip(cause, 120))
}

// IDs lists the roadmaps in the order of the file.
func (f *File) IDs() []string {
	var ids []string
	for _, m := range members(&f.root) {
		if id := key(&m); !isNote(id) && id != "$schema" {
			ids = append(ids, id)
		}
	}
	return ids
}

// text is a value as it is written; nil for none.
func (f *File) text(v *hujson.Value) []byte {
	if v == nil {
		return nil
	}
	return f.src[v.StartOffset:v.EndOffset]
}

func (f *File) fault(at *hujson.Value, next, format string, args ...any) error {
	return f.faultAt(at.StartOffset, next, format, args...)
}

func (f *File) faultAt(offset int, next, format string, args ...any) error {
	return hint.With(fmt.Errorf("%s: %s", text.Place(f.Path, f.src, offset), fmt.Sprintf(format, args...)), "%s", next)
}

func (f *File) checkRepeats(object *hujson.Value) error {
	all := members(object)
	seen := make(map[string]bool, len(all))
	for i := range all {
		name := key(&all[i])
		if seen[name] && !isNote(name) {
			return f.fault(&all[i].Name, "keep one of them", "the key '%s' is repeated", text.Clip(name, 60))
		}
		seen[name] = true
	}
	return nil
}

func isNote(key string) bool { return strings.HasPrefix(key, "_") }

func members(v *hujson.Value) []hujson.ObjectMember {
	if v != nil {
		if object, ok := v.Value.(*hujson.Object); ok {
			return object.Members
		}
	}
	return nil
}

func elements(v *hujson.Value) []hujson.Value {
	if v != nil {
		if array, ok := v.Value.(*hujson.Array); ok {
			return array.Elements
		}
	}
	return nil
}

func key(m *hujson.ObjectMember) string {
	name, _ := stringOf(&m.Name)
	return name
}

func member(object *hujson.Value, name string) *hujson.ObjectMember {
	all := members(object)
	for i := range all {
		if key(&all[i]) == name {
			return &all[i]
		}
	}
	return nil
}

// field returns the value of a key, or nil.
func field(object *hujson.Value, name string) *hujson.Value {
	if m := member(object, name); m != nil {
		return &m.Value
	}
	return nil
}

func stringOf(v *hujson.Value) (string, bool) {
	if v == nil || v.Value.Kind() != '"' {
		return "", false
	}
	literal := v.Value.(hujson.Literal)
	if !bytes.Contains(literal, []byte(`\`)) {
		return string(literal[1 : len(literal)-1]), true
	}
	return literal.String(), true
}

// plain converts a value to what encoding/json would give, refusing repeated keys.
func (f *File) plain(v *hujson.Value) (any, error) {
	switch value := v.Value.(type) {
	case *hujson.Object:
		object := make(map[string]any, len(value.Members))
		for i := range value.Members {
			item, err := f.plain(&value.Members[i].Value)
			if err != nil {
				return nil, err
			}
			object[key(&value.Members[i])] = item
		}
		if len(object) < len(value.Members) {
			return object, f.checkRepeats(v)
		}
		return object, nil
	case *hujson.Array:
		list := make([]any, len(value.Elements))
		for i := range list {
			var err error
			if list[i], err = f.plain(&value.Elements[i]); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	switch literal := v.Value.(hujson.Literal); literal.Kind() {
	case '"':
		s, _ := stringOf(v)
		return s, nil
	case '0':
		return json.Number(literal), nil
	case 'n':
		return nil, nil
	default:
		return literal.Bool(), nil
	}
}
