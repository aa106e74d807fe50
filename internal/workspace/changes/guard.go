package changes

import (
	"cmp"
	"crypto/sha256"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace"
)

var (
	gitConfigs = []string{"config", "config.worktree"}
	// gitMarkers make a folder of any name a git folder, or the common part of one.
	gitMarkers = []string{"objects", "refs", "commondir"}
	// clientConfigs, by their folder, name the hooks and servers that an agent's own program starts.
	clientConfigs = map[string][]string{".claude": {"settings.json", "settings.local.json"}, ".codex": {"config.toml", "hooks.json"}, ".vscode": {"mcp.json"}}
)

func mayBeGuarded(name string) bool {
	return slices.Contains(gitConfigs, path.Base(name)) || isEntryFile(name) || strings.Contains(name, "hooks/")
}

// guard finds the changes that would make the host run code.
type guard struct {
	*Tracker
	q           store.Querier
	before, now tree
	// guarded holds paths at and beneath which nothing may change.
	guarded map[string]bool
}

// guard returns the state to which each offending path must return.
func (t *Tracker) guard(q store.Querier, now tree, diffs []Diff, mayChange []string) map[string]State {
	if len(diffs) == 0 {
		return nil
	}
	g := &guard{t, q, t.seen, now, map[string]bool{}}
	for _, e := range now {
		if e.Kind == Folder && isGitDir(now, e.path) {
			g.guardRepository(e.path)
		}
	}
	for _, e := range t.seen {
		if isRunOnEntry(e.path) {
			g.add(e.path)
		}
		if e.Kind == Link {
			for _, name := range clientConfigs[path.Base(e.path)] {
				g.add(path.Join(e.path, name))
			}
		}
	}
	g.guardFromAbove()
	reverse := map[string]State{}
	for _, d := range diffs {
		switch {
		case t.secrets.Given.In([]byte(d.Path)) && d.Before.Kind == Absent && t.secrets.Known.In([]byte(d.Path)):
			reverse[d.Path] = d.Before // a name cannot be tracked without being kept
		case withinAny(d.Path, mayChange):
		case g.offends(d) && !g.onlyMoved(d, diffs):
			reverse[d.Path] = g.remedy(d)
		case d.After.Kind == File && d.After.Mode&runsAsOwner != 0:
			d.After.Mode &^= runsAsOwner
			reverse[d.Path] = d.After
		}
	}
	return reverse
}

// isRunOnEntry reports whether a tool runs this file, or those in this folder, unasked.
func isRunOnEntry(name string) bool { return isEntryFile(name) || path.Base(name) == ".husky" }

func isEntryFile(name string) bool {
	base := path.Base(name)
	return strings.EqualFold(base, ".envrc") || base == ".mcp.json" || slices.Contains(clientConfigs[path.Base(path.Dir(name))], base)
}

func isGitDir(t tree, dir string) bool {
	has := func(name string) bool { return t.at(path.Join(dir, name)).Kind != Absent }
	return t.at(dir).Kind == Folder && (strings.EqualFold(path.Base(dir), ".git") || has("objects") && has("refs") || has("commondir"))
}

func (g *guard) offends(d Diff) bool {
	switch {
	case d.After.Kind == Folder && d.After.Keeping == Unreadable && d.Before.Kind == Absent:
		return true // too deep to look into
	case d.After.Kind == Absent && g.now.at(g.ownerOf(d.Path)).Kind != Folder:
		return false // it went with its whole project
	case d.After.Kind == Folder && (d.Before.Kind == Absent || d.Before.Kind == Folder):
		return g.isGuarded(d.Path) && slices.Contains(gitMarkers, path.Base(d.Path))
	case isEntryFile(d.Path), d.After.Kind == Link && clientConfigs[path.Base(d.Path)] != nil:
		return true
	}
	isSample := strings.HasSuffix(d.Path, ".sample") && path.Base(path.Dir(d.Path)) == "hooks"
	return g.guarded[d.Path] || !isSample && g.isGuarded(d.Path)
}

// onlyMoved reports whether a hook, config or .envrc that was live before has
// only moved with its project.
func (g *guard) onlyMoved(d Diff, diffs []Diff) bool {
	if d.Before.Kind != Absent || d.After.Kind != File {
		return false
	}
	// What such a setting points at could have been edited in the same move.
	if risky, _ := g.settings(d.Path, d.After); slices.ContainsFunc(risky, setting.namesFiles) {
		return false
	}
	return slices.ContainsFunc(diffs, func(old Diff) bool {
		if old.Before != d.After || old.After.Kind != Absent || path.Base(old.Path) != path.Base(d.Path) {
			return false
		}
		dir := path.Dir(old.Path)
		return isRunOnEntry(old.Path) || g.now.at(dir).Kind == Absent &&
			(slices.Contains(gitConfigs, path.Base(d.Path)) && isGitDir(g.before, dir) || path.Base(dir) == "hooks" && isGitDir(g.before, path.Dir(dir)))
	})
}

// remedy is the old state, except that a new repository keeps the harmless part of its config.
func (g *guard) remedy(d Diff) State {
	if d.Before.Kind != Absent || d.After.Kind != File || path.Base(d.Path) != "config" || !isGitDir(g.now, path.Dir(d.Path)) || g.isGuarded(path.Dir(d.Path)) {
		return d.Before
	}
	content, err := g.recall(g.q, d.Path, d.After)
	if err != nil {
		return d.Before
	}
	clean := harmlessConfig(content, path.Dir(d.Path))
	state := State{Kind: File, Mode: d.After.Mode &^ runsAsOwner, Size: int64(len(clean)), Sum: sha256.Sum256(clean)}
	g.held[state.Sum] = clean
	return state
}

// guardFromAbove guards what the repositories around the workspace run from inside it.
func (g *guard) guardFromAbove() {
	for top := g.workspace; top != filepath.Dir(top); {
		top = filepath.Dir(top)
		dir := filepath.Join(top, ".git")
		if info, err := os.Stat(filepath.Join(dir, "config")); err != nil || !info.Mode().IsRegular() {
			continue
		}
		config, _ := text.ReadFile(filepath.Join(dir, "config"), 1<<20)
		targets := []string{filepath.Join(dir, "hooks"), filepath.Join(top, ".husky")}
		for _, s := range parseGitConfig(config) {
			if s.namesFiles() {
				targets = append(targets, s.target(dir))
			}
		}
		for _, target := range targets {
			hooks, _ := os.ReadDir(target)
			for _, hook := range hooks {
				g.add(g.locate(workspace.Real(filepath.Join(target, hook.Name()))))
			}
			g.guarded["."] = g.guarded["."] || action.Within(g.workspace, workspace.Real(target))
			g.add(g.locate(workspace.Real(target)))
		}
	}
}

func (g *guard) isGuarded(name string) bool { return g.guarded["."] || g.guardedAncestor(name) != "" }

// guardedAncestor returns the outermost guarded path at or above name, or "".
func (g *guard) guardedAncestor(name string) (found string) {
	for ; name != "."; name = path.Dir(name) {
		if g.guarded[name] {
			found = name
		}
	}
	return found
}

// ownerOf is the folder whose deletion excuses that of a guarded path.
func (g *guard) ownerOf(name string) string { return path.Dir(cmp.Or(g.guardedAncestor(name), name)) }

// add guards a path and, where it is reached through links or holds some, what those lead to.
func (g *guard) add(name string) {
	if !filepath.IsLocal(name) || name == "." || g.guarded[name] || len(name) > maxPath {
		return
	}
	g.guarded[name] = true
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if g.before.at(dir).Kind == Link || g.now.at(dir).Kind == Link {
			g.add(dir)
		}
	}
	for _, e := range g.before.under(name) {
		if e.Kind != Link {
			continue
		}
		if target, err := g.recall(g.q, e.path, e.State); err == nil {
			g.add(g.locate(join(path.Dir(e.path), string(target))))
		}
	}
}

// join is the path that a file in dir means by name.
func join(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}

// locate turns a path that may be the host's into one in the workspace.
func (g *guard) locate(name string) string {
	if path.IsAbs(name) {
		name, _ = filepath.Rel(g.workspace, name)
	}
	return name
}

func (g *guard) guardRepository(dir string) {
	hooks := path.Join(dir, "hooks")
	g.add(hooks)
	// Hooks and settings that lay here unchanged come alive if the folder became a repository.
	dormant := slices.ContainsFunc(g.before.under(hooks), func(e entry) bool { return e.Kind != Folder && !strings.HasSuffix(e.path, ".sample") })
	for _, base := range gitConfigs {
		name := path.Join(dir, base)
		before, now := g.before.at(name), g.now.at(name)
		was, known := g.settings(name, before)
		is, readable := g.settings(name, now)
		if harmless := before == now || known && readable && slices.Equal(was, is); !harmless || before.Kind == Link {
			g.add(name)
		}
		dormant = dormant || !known || len(was) > 0
		for _, s := range was {
			if s.namesFiles() {
				g.add(g.locate(s.target(dir)))
			}
		}
	}
	for _, marker := range gitMarkers {
		if name := path.Join(dir, marker); dormant && !isGitDir(g.before, dir) && g.before.at(name).Kind == Absent {
			g.add(name)
		}
	}
}

// settings returns the risky settings in one state of a config, if it can be read.
func (g *guard) settings(name string, s State) (risky []setting, known bool) {
	if s.Kind == Absent || s.Kind == Folder {
		return nil, true
	}
	content, err := g.recall(g.q, name, s)
	return riskySettings(content, path.Dir(name)), err == nil && s.Kind == File
}
