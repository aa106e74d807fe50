package agents

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cyberbrain/internal/action"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/workspace/changes"
)

const baseFile = "basic_agent.py"

// source is a Python file in the agents folder.
type source struct {
	name, code string
	// err is why it could not be read.
	err error
	// imported holds the words on its lines that import something.
	imported []string
	mark     changes.Mark
}

func isAgentFile(name string) bool {
	return strings.HasSuffix(name, "_agent.py") && name != baseFile && !strings.HasPrefix(name, ".")
}

// readSources reads the files that are not as in old, and reports whether any differs.
func readSources(dir string, old map[string]*source) (now map[string]*source, changed bool, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, false, err
	}
	now = make(map[string]*source, len(entries))
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasSuffix(name, ".py") || strings.HasPrefix(name, "__") {
			continue
		}
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		was := old[name]
		if mark := changes.MarkOf(info); was != nil && was.mark.Holds(mark) {
			now[name] = was
		} else {
			now[name] = readSource(dir, name)
			now[name].mark, changed = mark, changed || was == nil || was.code != now[name].code
		}
	}
	return now, changed || len(now) != len(old), nil
}

func readSource(dir, name string) *source {
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return &source{name: name, err: err}
	}
	defer file.Close()
	return newSource(name, file)
}

var (
	word       = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\w+`) })
	importLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(^|[:;]\s*)(from\s+\S+\s+)?import\s|import_module\(|__import__\(`)
	})
)

func newSource(name string, content io.Reader) *source {
	s := &source{name: name}
	s.code, s.err = backend.ReadScript(content, name)
	inList := false
	for line := range strings.Lines(s.code) {
		statement := strings.TrimSpace(line)
		isImport := strings.Contains(statement, "import") && importLine().MatchString(statement)
		if isImport || inList {
			s.imported = append(s.imported, word().FindAllString(statement, -1)...)
			inList = (inList || strings.Contains(statement, "import (")) && !strings.Contains(statement, ")")
		}
	}
	return s
}

// siblings returns the files that s imports, directly or not.
func (s *source) siblings(all map[string]*source) (found []action.Source) {
	seen := map[string]bool{s.name: true, baseFile: true}
	for queue := slices.Clone(s.imported); len(queue) > 0; queue = queue[1:] {
		if sibling := all[queue[0]+".py"]; sibling != nil && sibling.err == nil && !seen[sibling.name] {
			seen[sibling.name] = true
			found, queue = append(found, action.Source{Name: sibling.name, Code: sibling.code}), append(queue, sibling.imported...)
		}
	}
	slices.SortFunc(found, func(a, b action.Source) int { return strings.Compare(a.Name, b.Name) })
	return found
}
