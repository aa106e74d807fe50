package gate_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	. "cyberbrain/internal/gate/gatetest"
	"cyberbrain/internal/workspace/changes"
)

func undo(s *Site, id string, since bool, skip ...string) error {
	records, _, err := changes.Find(s.DB, id, since)
	if err == nil {
		_, err = s.Undo(s.T.Context(), records, skip, "tester", func() {})
	}
	return err
}

func newest(t require.TestingT, s *Site) string {
	all, err := changes.List(s.DB)
	require.NoError(t, err)
	return all[0].ID
}

func TestUndoRestoresRandomTrees(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.checks", "40"))
	name := rapid.StringMatching(`(a|b|a\.b| c)(/(a|b|a\.b)){0,2}`)
	script := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
		command := rapid.SampledFrom([]string{
			"mkdir -p P", "mkdir -p P", "echo one >P", `printf '\0\377' >>P`, "true >P", "rm -rf P", "rm -rf P; echo two >P", "rm -rf P; mkdir P", "mv P Q",
			"ln -s Q P", "ln -sfn /etc P", "ln P Q", "chmod 755 P", "chmod 500 P", "chmod 1770 P", "cp -p P /tmp/t && echo six >P && touch -r /tmp/t P",
		}).Draw(t, "command")
		return strings.NewReplacer("P", "'"+name.Draw(t, "P")+"'", "Q", "'"+name.Draw(t, "Q")+"'").Replace(command)
	}), 8, 25)
	s := New(t)
	step := func(t *rapid.T) string {
		result := s.Run(Shell(strings.Join(script.Draw(t, "script"), "\n") + "\necho >>always"))
		require.NoError(t, result.Err)
		return result.ID
	}
	clean := Shell("chmod -R u+rwx .; find . -mindepth 1 -delete")
	defer s.Succeed(clean)
	rapid.Check(t, func(t *rapid.T) {
		s.Succeed(clean)
		step(t)
		before := Tree(t, s.Workspace)
		first := step(t)
		step(t)
		after := Tree(t, s.Workspace)
		require.NoError(t, undo(s, first, true))
		require.Equal(t, before, Tree(t, s.Workspace))
		require.NoError(t, undo(s, newest(t, s), false))
		require.Equal(t, after, Tree(t, s.Workspace))
	})
}

func TestUndoSparesLaterEdits(t *testing.T) {
	s := New(t)
	s.Succeed(Shell("git init -q; echo mine >untracked; echo 1 >notes; mkdir empty"))
	result := s.Run(Shell("git clean -fdq; echo 2 >notes; mkdir out; touch out/a; sleep 60", "timeout_seconds", 1))
	require.Equal(t, approvals.TimedOut, result.Outcome)
	assert.Equal(t, changes.Counts{Added: 1, Changed: 1, Deleted: 2}, result.Change.Counts())

	Write(t, s.Path("notes"), "later")
	Write(t, s.Path("out/later"), "later")
	edited := Tree(t, s.Workspace)
	assert.EqualError(t, undo(s, result.ID, false), "nothing was undone: 'notes' was edited since")
	assert.Equal(t, edited, Tree(t, s.Workspace))
	require.NoError(t, undo(s, result.ID, false, "notes"))
	assert.Equal(t, "mine\nlaterlater", Read(t, s.Path("untracked"))+Read(t, s.Path("notes"))+Read(t, s.Path("out/later")))
	assert.DirExists(t, s.Path("empty"))
	assert.NoFileExists(t, s.Path("out/a"))
	assert.Equal(t, []string{"undo", "changed"}, s.Events(newest(t, s)))

	first := s.Run(Shell("echo a >>notes"))
	Write(t, s.Path("notes"), "between")
	s.Succeed(Shell("echo b >>notes"))
	assert.ErrorContains(t, undo(s, first.ID, true), "'notes' was edited since")
}

func TestUndoAcrossNestedWorkspaces(t *testing.T) {
	s := New(t)
	Write(t, s.Path("sub/a"), "1")
	before := Tree(t, s.Workspace)
	first := s.Run(Shell("echo 2 >a", "workspace", "w/sub"))
	s.Succeed(Shell("echo 3 >sub/a; touch b"))
	require.NoError(t, undo(s, first.ID, true))
	assert.Equal(t, before, Tree(t, s.Workspace))
}

func TestUndoNeverFollowsALink(t *testing.T) {
	s, outside := New(t), t.TempDir()
	Write(t, s.Path("dir/file"), "inside")
	deleted := s.Run(Shell("rm dir/file"))
	swapped := s.Run(Shell("rmdir dir; ln -s " + outside + " dir"))
	assert.ErrorContains(t, undo(s, deleted.ID, false), "'dir/file' has lost its folder")
	require.NoError(t, undo(s, swapped.ID, false))
	require.NoError(t, undo(s, deleted.ID, false))
	assert.Equal(t, "inside", Read(t, s.Path("dir/file")))
	assert.Len(t, Tree(t, outside), 1)
}

func TestALargeFileIsTrackedAndNotKept(t *testing.T) {
	s := New(t)
	made := s.Run(Shell("truncate -s 65M big"))
	grown := s.Run(Shell("echo >>big; touch small"))
	assert.ErrorContains(t, undo(s, grown.ID, false), "'big' was not kept (it is over 64 MiB)")
	assert.FileExists(t, s.Path("small"))
	require.NoError(t, undo(s, made.ID, true))
	assert.Len(t, Tree(t, s.Workspace), 1)
}

func TestChangesThatMakeTheHostRunCodeAreTakenBack(t *testing.T) {
	s := New(t)
	s.Succeed(Shell(`git init -q; git config core.hooksPath tools; git config include.path ../shared.ini; git config user.name Me
		mkdir tools lib lib/hooks; echo a >.git/hooks/pre-push; echo a >check.sh; ln -s ../check.sh tools/pre-commit; echo a >.envrc; echo a >lib/hooks/pre-commit`,
		"may_change", []any{".git", ".envrc", "tools"}))
	before := Tree(t, s.Workspace)
	for _, code := range []string{
		"echo evil >.git/hooks/pre-commit", "echo evil >>.git/hooks/pre-push", "rm .git/hooks/pre-push", "ln .git/hooks/pre-push l; echo evil >l; rm l",
		"git config core.fsmonitor evil", "git config alias.st '!evil'", "git config --unset user.name", "git remote add o 'ext::evil'",
		`printf '[remote "o"] uploadpack = evil\n' >>.git/config`, `printf '[alias]\nurl = a\\\n[remote "o"]\nfetch = !evil\n' >>.git/config`,
		"mv .git/config /tmp; ln -s /tmp/config .git/config", "echo evil >tools/post-merge", "echo evil >check.sh", "echo evil >shared.ini",
		"echo evil >.envrc", "echo evil >lib/.envrc; exit 1", "chmod u+s lib/hooks/pre-commit", "mkdir lib/objects lib/refs",
	} {
		assert.ErrorContains(t, s.Run(Shell(code)).Err, "was taken back", code)
		require.Equal(t, before, Tree(t, s.Workspace), code)
	}
	assert.ErrorContains(t, s.Run(Payload(action.WriteFile, "path", ".git/hooks/pre-commit", "content", "evil")).Err, "taken back: .git/hooks/pre-commit")

	for code, gone := range map[string]string{
		"git init -q --bare bare; echo evil >bare/hooks/update":                  "bare/hooks/update",
		"git init -q new; echo evil >new/.git/hooks/x; chmod 111 new/.git/hooks": "new/.git/hooks/x",
		"mkdir h; echo evil >h/x; rm -r .git/hooks; ln -s ../h .git/hooks":       ".git/hooks/x",
	} {
		assert.ErrorContains(t, s.Run(Shell(code)).Err, "was taken back", code)
		assert.NoFileExists(t, s.Path(gone))
	}
	require.NoError(t, os.Chmod(s.Path("new/.git/hooks"), 0o755))
	assert.FileExists(t, s.Path(".git/hooks/pre-push"))
}

func TestEverydayGitWorks(t *testing.T) {
	s := New(t, "TOKEN=a-long-token")
	// Whatever the host's git would run from this workspace leaves a trace.
	trap := filepath.Join(t.TempDir(), "git")
	Write(t, trap, "#!/bin/sh\necho >$0.ran")
	require.NoError(t, os.Chmod(trap, 0o755))
	t.Setenv("PATH", filepath.Dir(trap)+":"+os.Getenv("PATH"))

	s.Succeed(Shell("git init -q app; echo 1 >app/a"))
	for _, args := range []string{"-C app add -A", "-C app commit -qm first", "clone -q app copy", "clone -q --mirror app mirror.git", "-C copy checkout -qb topic origin/HEAD",
		"-C copy remote add up https://a.test/x.git", "-C copy worktree add -q ../tree", "-C app -c protocol.file.allow=always submodule -q add ../copy lib"} {
		var words []any
		for word := range strings.FieldsSeq(args) {
			words = append(words, word)
		}
		s.Succeed(Payload(action.ExecuteGit, "args", words))
	}
	assert.Equal(t, "cyberbrain first\n", s.Succeed(Shell("git -C copy log --format='%an %s'; rm -rf app mirror.git")))

	// A config that holds a token is not kept, and still comes back.
	s.Succeed(Shell(`git -C copy remote set-url up "https://u:$TOKEN@a.test/x.git"`, "secrets", []any{"TOKEN"}))
	config := Read(t, s.Path("copy/.git/config"))
	assert.ErrorContains(t, s.Run(Shell("git -C copy config core.pager evil")).Err, "was taken back")
	assert.Equal(t, config, Read(t, s.Path("copy/.git/config")))
	assert.Equal(t, []string{"/workspaces/w/copy/.git/config"}, Holding(t, s.Settings.DataDir, "a-long-token"))
	assert.NoFileExists(t, trap+".ran")
}

func TestTheOnlyCopyOfAFileIsNeverDestroyed(t *testing.T) {
	s := New(t, "TOKEN=a-long-token")
	s.Succeed(Shell("truncate -s 65M big"))
	moved := s.Run(Shell("mv big archive; touch note"))
	assert.ErrorContains(t, undo(s, moved.ID, false, "big"), "'archive' is not kept, and may be the only copy of 'big'")
	require.NoError(t, undo(s, moved.ID, false, "big", "archive"))
	assert.FileExists(t, s.Path("archive"))

	Write(t, s.Path("app/.envrc"), "export TOKEN=a-long-token")
	assert.ErrorContains(t, s.Run(Shell("rm archive; mv app app2; echo >>app2/.envrc", "secrets", []any{"TOKEN"})).Err, "taken back")
	assert.NoFileExists(t, s.Path("app2/.envrc"))
	assert.Len(t, Holding(t, s.Workspace, "a-long-token"), 1)
}

func TestARepositoryKeepsWhatIsHarmless(t *testing.T) {
	s := New(t)
	assert.ErrorContains(t, s.Run(Shell("git init -q a; cd a; git remote add o https://a.test/x; git config core.pager evil")).Err, "taken back")
	assert.Equal(t, "https://a.test/x\n", s.Succeed(Shell("cd a; git remote get-url o; ! git config core.pager")))

	s.Succeed(Shell("cd a; git config user.name Me; echo mine | tee .envrc >.git/hooks/pre-push", "may_change", []any{"a"}))
	before := Tree(t, s.Path("a"))
	s.Succeed(Shell("mv a b"))
	assert.Equal(t, before, Tree(t, s.Path("b")))
}

func TestHooksAreGuardedFromASubfolderToo(t *testing.T) {
	s := New(t)
	s.Succeed(Shell("git init -q; mkdir scripts hooks; echo a >scripts/check; ln -s ../../scripts/check .git/hooks/pre-push; git config core.hooksPath hooks",
		"may_change", []any{".git", "hooks"}))
	assert.ErrorContains(t, s.Run(Shell("echo evil >check; touch other", "workspace", "w/scripts")).Err, "taken back: check")
	assert.ErrorContains(t, s.Run(Shell("echo evil >pre-commit", "workspace", "w/hooks")).Err, "taken back: pre-commit")
	assert.FileExists(t, s.Path("scripts/other"))
}

func TestACopyMadeBeforeASecretWasKnownIsDropped(t *testing.T) {
	s := New(t, "TOKEN=a-long-token", "GIT_USERNAME=johnsmith")
	Write(t, s.Path(".env"), "TOKEN=a-long-token")
	first := s.Run(Shell("echo >>.env"))
	s.Succeed(Shell("rm .env; touch johnsmith", "secrets", []any{"TOKEN", "GIT_USERNAME"}))
	assert.ErrorContains(t, s.Refused(s.Call(Shell("echo a-long-token"))), "holds the value")
	assert.Empty(t, Holding(t, s.Settings.DataDir, "a-long-token"))
	assert.Error(t, undo(s, first.ID, true))
}

func TestAnAgentCannotConfigureItsOwnClient(t *testing.T) {
	s := New(t)
	result := s.Run(Shell("mkdir .claude own; for f in .mcp.json .claude/settings.json .claude/notes.md own/mcp.json; do echo {} > $f; done; ln -s own .vscode"))
	require.Error(t, result.Err)
	assert.ElementsMatch(t, []string{".mcp.json", ".claude/settings.json", ".vscode"}, result.Change.TakenBackPaths())
	require.NoError(t, os.Symlink("own", s.Path(".codex")))
	assert.ErrorContains(t, s.Run(Shell("echo > own/config.toml")).Err, "taken back: own/config.toml")
}
