// Package workspace owns the folders that actions may change: which ones are
// allowed, whose turn it is, and the file actions, which never leave them.
package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/settings"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
)

// Rule says which folders may be a workspace: those strictly inside the
// workspaces root, and the projects that a person has added.
type Rule struct {
	// Root is the workspaces root as configured.
	Root string

	db      *store.DB
	assumed []Project
	own     func() []ownPath
}

// ownPath is something of cyberbrain's that no action may reach.
type ownPath struct {
	path, what string
	// sealed forbids workspaces beneath it as well as around it.
	sealed bool
}

// NewRule returns the rule for these settings. db is nil if there is no store yet.
func NewRule(s *settings.Settings, db *store.DB) *Rule {
	return &Rule{Root: s.WorkspacesRoot, db: db, own: sync.OnceValue(func() []ownPath {
		paths := []ownPath{
			{s.DB, "database", false}, {Real(s.DB) + "-locks", "locks", true}, {Real(s.DB) + "-snapshots", "snapshots", true},
			{s.PolicyFile(), "policy", false}, {s.RoadmapsFile(), "roadmaps", false}, {filepath.Join(s.DataDir, "brainstem"), "agents", true},
			{s.PackagesDir(), "packages", true}, {s.ApproverKeyFile(), "key", false},
		}
		if program, err := os.Executable(); err == nil {
			paths = append(paths, ownPath{program, "program", false})
		}
		// A link on the way to one of them counts too: a step could point it elsewhere.
		for _, own := range paths {
			paths = append(paths, ownPath{Real(own.path), own.what, own.sealed})
			for dir := own.path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
				if _, err := os.Readlink(dir); err == nil {
					paths = append(paths, ownPath{filepath.Join(Real(filepath.Dir(dir)), filepath.Base(dir)), own.what, false})
				}
			}
		}
		return paths
	})}
}

// Real resolves the links in an absolute path, as far as it exists.
func Real(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Real(parent), filepath.Base(path))
	}
	return path
}

// Locate returns the real path that a name stands for, allowed or not.
func (r *Rule) Locate(name string) (string, error) {
	projects, err := r.Projects()
	if err != nil {
		return "", err
	}
	path, err := r.locate(name, projects)
	if err != nil {
		return "", err
	}
	return Real(path), nil
}

func (r *Rule) locate(name string, projects []Project) (string, error) {
	if name = filepath.Clean(settings.ExpandHome(name)); filepath.IsAbs(name) {
		return name, nil
	}
	first, rest, _ := strings.Cut(name, string(filepath.Separator))
	for _, project := range projects {
		if project.Name != first {
			continue
		}
		if twin := filepath.Join(r.Root, first); exists(twin) && Real(twin) != project.Path {
			return "", hint.With(fmt.Errorf("workspace '%s' could mean %s or %s", first, project.Path, twin), "write the absolute path")
		}
		return filepath.Join(project.Path, rest), nil
	}
	return filepath.Join(r.Root, name), nil
}

// Resolve returns the real path of a workspace, or refuses it.
func (r *Rule) Resolve(name string) (string, error) {
	projects, err := r.Projects()
	if err != nil {
		return "", err
	}
	path, err := r.locate(name, projects)
	if err != nil {
		return "", err
	}
	resolved := Real(path)
	if !r.allows(resolved, projects) {
		next := "use a folder inside that root, or allow this one with: cyberbrain workspace add " + text.Quote(resolved)
		if resolved == Real(r.Root) {
			next = "the root itself is no workspace: use a folder inside it"
		} else if isSystem(resolved) {
			next = "use a folder inside that root, or a project: your home and the system's folders are never workspaces"
		}
		if resolved != path && resolved != Real(r.Root) {
			next = fmt.Sprintf("it leads to %s; %s", resolved, next)
		}
		return "", hint.With(fmt.Errorf("workspace %s is outside the allowed workspaces root %s", path, r.Root), "%s", next)
	}
	return resolved, r.usable(resolved)
}

func (r *Rule) allows(resolved string, projects []Project) bool {
	root := Real(r.Root)
	return resolved != root && action.Within(resolved, root) ||
		slices.ContainsFunc(projects, func(p Project) bool { return action.Within(resolved, p.Path) })
}

// Writable reports whether an action could write to a real path. In doubt, it could.
func (r *Rule) Writable(resolved string) bool {
	projects, err := r.Projects()
	return err != nil || r.allows(filepath.Dir(resolved), projects)
}

// Private lists the real paths that no sandbox may see.
func (r *Rule) Private() []string {
	var paths []string
	for _, own := range r.guarded() {
		if own.what != "program" {
			paths = append(paths, own.path)
		}
	}
	return paths
}

// ErrMissing is in the chain of the refusal of an allowed folder that is not there.
var ErrMissing = errors.New("does not exist")

// guarded is own, and every folder that has been served.
func (r *Rule) guarded() []ownPath {
	var served []string
	if r.db != nil {
		served, _ = store.All(r.db, store.Column[string], `SELECT path FROM homes UNION SELECT agents_dir FROM homes`) // a broken store runs nothing
	}
	paths := slices.Clip(r.own())
	for _, path := range served {
		if exists(path) {
			paths = append(paths, ownPath{path, "agents", true})
		}
	}
	return paths
}

// CheckOutside refuses a real path for the chat server's use if actions could write to it.
func (r *Rule) CheckOutside(resolved string) error {
	if r.Writable(filepath.Join(resolved, "file")) {
		return hint.With(fmt.Errorf("%s is in a workspace, where a step could change the agents or read their tokens", resolved),
			"move it, or stop using that project as a workspace with: cyberbrain workspace remove NAME")
	}
	return nil
}

func (r *Rule) usable(resolved string) error {
	for _, own := range r.guarded() {
		if action.Within(own.path, resolved) || own.sealed && action.Within(resolved, own.path) {
			return hint.With(fmt.Errorf("workspace %s holds cyberbrain's own %s (%s), which no action may change", resolved, own.what, own.path),
				"use a narrower folder, or move that out of it")
		}
	}
	info, err := os.Lstat(resolved)
	switch {
	case isSystem(resolved):
		return hint.With(fmt.Errorf("%s holds a home or the system's own files, so code there could take over the account", resolved), "use the folder of one project")
	case slices.Contains(strings.Split(filepath.ToSlash(resolved), "/"), ".git"):
		return hint.With(fmt.Errorf("%s is part of a repository's .git folder, where git would run what a step wrote", resolved), "use the folder of the project")
	case errors.Is(err, fs.ErrNotExist):
		return hint.With(fmt.Errorf("workspace %s %w", resolved, ErrMissing), "create it with: mkdir -p %s", text.Quote(resolved))
	case err != nil:
		return hint.With(fmt.Errorf("cannot use the workspace: %w", err), "check the path and its permissions")
	case !info.IsDir():
		return hint.With(fmt.Errorf("workspace %s is not a folder", resolved), "name the folder that holds the files")
	}
	return nil
}

// isSystem reports whether a real path holds a home, or the system's own files.
func isSystem(path string) bool {
	home, _ := os.UserHomeDir()
	holds := func(dir string) bool { return action.Within(dir, path) }
	inside := func(dir string) bool { return action.Within(path, dir) && path != dir }
	if home != "" && holds(Real(home)) || filepath.Dir(path) == "/home" ||
		slices.ContainsFunc([]string{"/home", "/root", "/tmp", "/opt", "/var/lib", "/var/log", "/var/tmp"}, holds) {
		return true
	}
	return !slices.ContainsFunc([]string{"/usr/src", "/usr/local/src", "/run/media", "/dev/shm"}, inside) &&
		slices.ContainsFunc([]string{"/etc", "/proc", "/sys", "/dev", "/run", "/boot", "/bin", "/sbin", "/lib", "/lib64", "/usr", "/nix", "/var/spool"},
			func(dir string) bool { return action.Overlap(path, dir) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// LookPath finds a program on PATH that no action could have written; "" if there is none.
func (r *Rule) LookPath(program string) string {
	path, err := exec.LookPath(program)
	if err != nil || r.Writable(Real(path)) || r.Writable(filepath.Join(Real(filepath.Dir(path)), program)) {
		return ""
	}
	return path
}
