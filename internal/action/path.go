package action

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"cyberbrain/internal/hint"
)

// WorkspaceDir is where the workspace appears inside the sandbox.
const WorkspaceDir = "/workspace"

// LocalPath returns name as a clean path relative to the workspace. It may be
// written that way, or as code sees it, under /workspace.
func LocalPath(name string) (string, error) {
	local := path.Clean(filepath.ToSlash(name))
	local = strings.TrimPrefix(local, WorkspaceDir+"/")
	if !filepath.IsLocal(local) || local == "." || strings.HasPrefix(local, "~/") {
		return "", hint.With(fmt.Errorf("path '%s' is not inside the workspace", name), "write it relative to the workspace, such as notes/todo.txt")
	}
	return local, nil
}

// Within reports whether a clean absolute path is dir or lies beneath it.
func Within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && dir != "" && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(dir[len(dir)-1]))
}

// Overlap reports whether one of two clean absolute paths is within the other.
func Overlap(a, b string) bool { return Within(a, b) || Within(b, a) }
