package workspace

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/settings"
	"cyberbrain/internal/store"
)

func newRule(t *testing.T, dirs ...string) (*Rule, string) {
	top := Real(t.TempDir())
	t.Setenv("HOME", top+"/home")
	for _, dir := range append(dirs, "data/workspaces", "home") {
		require.NoError(t, os.MkdirAll(filepath.Join(top, dir), 0o755))
	}
	s := &settings.Settings{DataDir: top + "/data", DB: top + "/data/db", WorkspacesRoot: top + "/data/workspaces"}
	db, err := store.Create(s.DB)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return NewRule(s, db), top
}

func TestTheWorkspaceRule(t *testing.T) {
	rule, top := newRule(t, "data/workspaces/a/b", "data/workspaces-twin", "home/app/src", "home/application", "home/dotfiles")
	require.NoError(t, os.Symlink(top+"/home/application", top+"/home/app/out"))
	require.NoError(t, os.Symlink("a/b", rule.Root+"/alias"))
	_, err := rule.Resolve("~/app")
	assert.ErrorContains(t, err, "workspace "+top+"/home/app is outside the allowed workspaces root "+rule.Root)
	_, err = rule.Add("~/app", "", "tester")
	require.NoError(t, err)

	for name, want := range map[string]string{"a": "/data/workspaces/a", "alias/": "/data/workspaces/a/b", "app/src": "/home/app/src", "~/app": "/home/app"} {
		got, err := rule.Resolve(name)
		assert.NoError(t, err)
		assert.Equal(t, top+want, got)
	}
	for _, name := range []string{".", "..", "../workspaces-twin", "~/application", "app/out", "/"} {
		_, err := rule.Resolve(name)
		assert.ErrorContains(t, err, "is outside the allowed", name)
	}
	_, err = rule.Remove("app", "tester")
	require.NoError(t, err)
	_, err = rule.Resolve("~/app")
	assert.ErrorContains(t, err, "is outside the allowed")
}

func TestWhatCannotBeAdded(t *testing.T) {
	rule, top := newRule(t, "data/workspaces/a", "data/brainstem/agents", "home/dotfiles", "home/a")
	require.NoError(t, os.WriteFile(top+"/home/dotfiles/policy.toml", nil, 0o644))
	require.NoError(t, os.Symlink(top+"/home/dotfiles/policy.toml", top+"/data/policy.toml"))
	for path, want := range map[string]string{
		top + "/data": "own database", top + "/data/brainstem/agents": "own agents", "~/dotfiles": "own policy",
		"~": "holds", "/etc": "system's own files", "/usr/share": "system's own files", "/var": "holds", "~/a/.git/hooks": ".git folder", "~/missing": "does not exist", "~/a": "'a' is already", rule.Root + "/a": "allowed already",
	} {
		_, err := rule.Add(path, "", "tester")
		assert.ErrorContains(t, err, want, path)
	}
}
