package gate_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate"
	. "cyberbrain/internal/gate/gatetest"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/store"
)

func TestMain(m *testing.M) { Main(m) }

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

func fakeBwrap(t *testing.T, dir, script string) {
	require.NoError(t, os.MkdirAll(dir, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bwrap"), []byte("#!/bin/sh\n"+script), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func TestNoSandboxNoCode(t *testing.T) {
	for said, want := range map[string]string{
		"": "bwrap was not found",
		"bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted":      "profile bwrap /",
		"bwrap: setting up uid map: Permission denied":                      "AppArmor",
		"bwrap: Can't mount proc on /newroot/proc: Operation not permitted": "masks parts of /proc",
		"bwrap: Unknown option --disable-userns":                            "too old",
		"bwrap: something new":                                              "something new",
	} {
		t.Run(want, func(t *testing.T) {
			dir := t.TempDir()
			t.Setenv("PATH", dir)
			if said != "" {
				// It exits 0, and would run a retry without some mount if there were one.
				fakeBwrap(t, dir, `echo "`+said+`" >&2; /bin/cat <&9 >>`+dir+`/args`)
			}
			s := New(t)
			err := s.Refused(s.Call(Shell("touch ran " + s.Path("ran"))))
			assert.ErrorContains(t, err, "refusing to run code without a sandbox")
			assert.Contains(t, err.Error()+hint.Of(err), want)
			assert.NoFileExists(t, s.Path("ran"))
			if said != "" {
				args := Read(t, dir+"/args")
				assert.Contains(t, args, "--proc\x00/proc")
				assert.NotContains(t, args, "bind\x00/proc")
				assert.NotContains(t, args, "touch")
			}
		})
	}
}

func TestABwrapThatAStepCouldHaveWrittenIsNotUsed(t *testing.T) {
	s := New(t)
	fakeBwrap(t, s.Path(".venv/bin"), "echo >"+s.Path("escaped"))
	assert.Equal(t, "sandbox\n", s.Succeed(Shell("uname -n")))
	assert.NoFileExists(t, s.Path("escaped"))
}

func TestWhatWasApprovedRunsOnce(t *testing.T) {
	s := New(t)
	Write(t, s.Path("job.sh"), "echo approved")
	result := s.Ask(s.Call(Payload(action.ExecuteShell, "code_file", "job.sh")), func(r approvals.Record) {
		Write(t, s.Path("job.sh"), "echo swapped")
		s.Approve(r)
	})
	require.NoError(t, result.Err)
	assert.Equal(t, "approved\n", string(result.Stdout))

	body, err := store.Document(s.DB, result.Digest)
	require.NoError(t, err)
	assert.Contains(t, string(body), `"code":"echo approved"`)
	assert.ErrorContains(t, s.DB.Write(func(tx store.Querier) error { return approvals.Spend(tx, &result.Record, result.Digest) }), "no unspent approval")

	Write(t, s.Path("job.sh"), "echo approved")
	again := s.Do(t.Context(), s.Call(Payload(action.ExecuteShell, "code_file", "job.sh")))
	assert.Equal(t, result.Digest, again.Digest)
	assert.ErrorContains(t, again.Err, "Approval cancelled/expired for action 'execute_shell'")
}

func TestAnApprovalOfAnotherDigestRunsNothing(t *testing.T) {
	s := New(t)
	harmless := s.Run(Shell("true"))
	result := s.Ask(s.Call(Shell("touch ran")), func(r approvals.Record) {
		_, err := s.DB.Exec(`UPDATE requests SET digest = ? WHERE id = ?`, harmless.Digest, r.ID)
		assert.NoError(t, err)
		s.Approve(r)
	})
	assert.ErrorContains(t, result.Err, "no unspent approval")
	assert.NoFileExists(t, s.Path("ran"))
}

func TestAWorkspaceSwappedDuringTheWait(t *testing.T) {
	t.Run("for a link, nothing runs", func(t *testing.T) {
		s, outside := New(t), t.TempDir()
		result := s.Ask(s.Call(Shell("touch ran")), func(r approvals.Record) {
			assert.NoError(t, os.Rename(s.Workspace, s.Workspace+".old"))
			assert.NoError(t, os.Symlink(outside, s.Workspace))
			s.Approve(r)
		})
		assert.ErrorContains(t, result.Err, "outside the allowed workspaces root")
		assert.NoFileExists(t, outside+"/ran")
		assert.NoFileExists(t, s.Workspace+".old/ran")
	})
	t.Run("for a new folder, the sandbox started early is not used", func(t *testing.T) {
		s := New(t)
		result := s.Ask(s.Call(Shell("touch ran")), func(r approvals.Record) {
			assert.NoError(t, os.Rename(s.Workspace, s.Workspace+".old"))
			assert.NoError(t, os.Mkdir(s.Workspace, 0o755))
			s.Approve(r)
		})
		require.NoError(t, result.Err)
		assert.FileExists(t, s.Path("ran"))
		assert.NoFileExists(t, s.Workspace+".old/ran")
	})
}

func TestNothingRunsUnrecorded(t *testing.T) {
	s := New(t)
	other, err := store.Open(s.DB.Path)
	require.NoError(t, err)
	defer other.Close()
	var last string
	call := s.Call(Shell("echo running"))
	call.Stdout = writerFunc(func([]byte) {
		assert.NoError(t, other.QueryRow(`SELECT event FROM audit ORDER BY seq DESC`).Scan(&last))
	})
	result := s.Ask(call, s.Approve)
	assert.Equal(t, "started", last)
	assert.Equal(t, []string{"requested", "approved", "started", "finished"}, s.Events(result.ID))

	failOn := func(event string) {
		_, err := s.DB.Exec(`DROP TRIGGER IF EXISTS fail; CREATE TRIGGER fail BEFORE INSERT ON audit WHEN new.event = '` + event + `' BEGIN SELECT RAISE(ABORT, 'disk trouble'); END`)
		require.NoError(t, err)
	}
	failOn("started")
	assert.ErrorContains(t, s.Run(Shell("touch ran")).Err, "Approval unavailable for action 'execute_shell'")
	assert.NoFileExists(t, s.Path("ran"))
	failOn("finished")
	assert.ErrorContains(t, s.Run(Shell("true")).Err, "its result could not be recorded")
}

func TestOutputIsTrue(t *testing.T) {
	s := New(t)
	for code, want := range map[string]string{"exit 3": "exit code 3", "kill -9 $$": "exit code 137", "no-such-program": "exit code 127"} {
		result := s.Run(Shell(code))
		assert.EqualError(t, result.Err, want)
		assert.Equal(t, approvals.Failed, result.Outcome)
	}
	timedOut := s.Run(Shell("trap 'exit 0' TERM; sleep 60", "timeout_seconds", 0.2))
	assert.Equal(t, approvals.TimedOut, timedOut.Outcome)
	assert.ErrorContains(t, timedOut.Err, "timed out at the limit of 200ms")

	denied := s.Ask(s.Call(Shell("touch ran")), func(r approvals.Record) { s.Decide(r.ID, approvals.Decision{Reason: "no"}) })
	assert.ErrorContains(t, denied.Err, "Approval denied for action 'execute_shell'")
	assert.Equal(t, []string{"requested", "denied"}, s.Events(denied.ID))

	call := s.Call(Shell("touch ran"))
	call.ApprovalTimeout = 50 * time.Millisecond
	expired := s.Do(t.Context(), call)
	assert.ErrorContains(t, expired.Err, "Approval cancelled/expired for action 'execute_shell'")
	assert.Equal(t, []string{"requested", "expired"}, s.Events(expired.ID))

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	call.ApprovalTimeout = Patience
	assert.ErrorContains(t, s.Do(ctx, call).Err, "Approval cancelled/expired for action 'execute_shell'")
	assert.NoFileExists(t, s.Path("ran"))
}

func TestEveryActionNeedsItsOwnScope(t *testing.T) {
	s := New(t)
	scopes := map[action.Kind]policy.Scope{
		"execute_python": "python", "execute_shell": "shell", "read_file": "read_file", "write_file": "write_file",
		"delete_file": "delete_file", "access_network": "network", "access_secrets": "secrets", "execute_git": "git",
		"access_browser": "browser", "access_mcp": "mcp", "audit_log": "audit", "execute_docker": "docker",
	}
	require.Len(t, action.Kinds(), len(scopes))
	for kind, scope := range scopes {
		call := s.Call(Payload(kind))
		call.Scopes = nil
		for _, other := range scopes {
			if other != scope {
				call.Scopes = append(call.Scopes, other)
			}
		}
		assert.EqualError(t, s.Refused(call), "Agent ptah-coder lacks required scope '"+string(scope)+"'")
	}
	for key, scope := range map[string]string{"hosts": "network", "secrets": "secrets"} {
		call := s.Call(Shell("true", key, []any{"name"}))
		call.Scopes = policy.Scopes{"shell"}
		assert.ErrorContains(t, s.Refused(call), "lacks required scope '"+scope+"'")
	}
}

func TestRefusalsComeBeforeAsking(t *testing.T) {
	s := New(t)
	require.NoError(t, os.Symlink("/etc", s.Workspace+"-link"))
	for want, payload := range map[string]action.Payload{
		"declares no 'action'":                       {"code": "print(1)", "language": "python"},
		"unknown action 'execute_ruby'":              Payload("execute_ruby"),
		"code and language must be strings":          Payload(action.ExecutePython, "code", []any{"x"}),
		"'execute_python' cannot run language 'sh'":  Python("pass", "language", "sh"),
		"'read_file' does not take 'code'":           Payload(action.ReadFile, "path", "a", "code", "x"),
		"a way out of the sandbox":                   Payload(action.ExecuteDocker),
		"has no code to run":                         Shell(" "),
		"larger than the limit of 4 MiB":             Shell(strings.Repeat("#", action.MaxCode+1)),
		"both 'code' and 'code_file'":                Shell("true", "code_file", "a"),
		"'missing.sh' in workspace":                  Payload(action.ExecuteShell, "code_file", "missing.sh"),
		"workspace /etc is outside the allowed":      Shell("true", "workspace", "/etc"),
		"w-link is outside the allowed":              Shell("true", "workspace", "w-link"),
		"workspaces is outside the allowed":          Shell("true", "workspace", "w/.."),
		"nowhere does not exist":                     Shell("true", "workspace", "nowhere"),
		"'../x' is not inside the workspace":         Payload(action.WriteFile, "path", "../x", "content", ""),
		"'/etc/passwd' is not inside the workspace":  Payload(action.ReadFile, "path", "/etc/passwd"),
		"is a path in the workspace, and the payloa": Payload(action.ReadFile, "path", "a", "workspace", nil),
		"a timeout must be from":                     Shell("true", "timeout_seconds", 0),
		"512 B is less than":                         Shell("true", "memory", 512),
	} {
		assert.ErrorContains(t, s.Refused(s.Call(payload)), want)
	}
}

func TestFileActions(t *testing.T) {
	s := New(t)
	s.Succeed(Payload(action.WriteFile, "path", "/workspace/notes/a.txt", "content", "héllo"))
	read := s.Do(t.Context(), s.Call(Payload(action.ReadFile, "path", s.Path("notes/a.txt"))))
	assert.Equal(t, approvals.Allowed, read.Status)
	assert.Equal(t, "héllo", string(read.Stdout))
	assert.Equal(t, approvals.Approved, s.Run(Payload(action.DeleteFile, "path", "notes/a.txt")).Status)
	assert.NoFileExists(t, s.Path("notes/a.txt"))

	outside := filepath.Join(t.TempDir(), "secret")
	Write(t, outside, "canary")
	s.Succeed(Shell("mkfifo pipe; ln -s " + outside + " link; ln -s " + filepath.Dir(outside) + " dir"))
	for _, path := range []string{"pipe", "link", "dir/secret", "notes"} {
		assert.ErrorContains(t, s.Refused(s.Call(Payload(action.ReadFile, "path", path))), path)
		assert.ErrorContains(t, s.Refused(s.Call(Payload(action.WriteFile, "path", path, "content", "x"))), path)
		assert.ErrorContains(t, s.Refused(s.Call(Payload(action.DeleteFile, "path", path))), path)
	}
	require.NoError(t, os.Link(outside, s.Path("hard")))
	s.Succeed(Payload(action.WriteFile, "path", "hard", "content", "x"))
	assert.Equal(t, "canary", Read(t, outside))

	log := s.Do(t.Context(), s.Call(Payload(action.AuditLog, "limit", 2)))
	assert.Regexp(t, `^\{.*"event":"allowed".*\n\{.*"event":"started".*\n$`, string(log.Stdout))
}

func grant(s *Site, payload action.Payload, length time.Duration) (given *approvals.Grant) {
	result := s.Ask(s.Call(payload), func(r approvals.Record) { given = s.Decide(r.ID, approvals.Decision{Approve: true, For: length}) })
	require.NoError(s.T, result.Err)
	return given
}

func TestOneGrantCoversManyRunsUntilItEnds(t *testing.T) {
	s := New(t)
	payload := Shell("echo x >>count")
	given := grant(s, payload, time.Hour)
	for range 20 {
		result := s.Do(t.Context(), s.Call(payload))
		require.NoError(t, result.Err)
		assert.Equal(t, []string{"requested", "granted", "started", "changed", "finished"}, s.Events(result.ID))
	}
	unscoped := s.Call(payload)
	unscoped.Scopes = nil
	assert.ErrorContains(t, s.Refused(unscoped), "lacks required scope")

	_, err := approvals.Revoke(s.DB, given.ID[:6], "tester")
	require.NoError(t, err)
	assert.ErrorContains(t, s.Do(t.Context(), s.Call(payload)).Err, "was revoked by tester")

	grant(s, payload, time.Nanosecond)
	assert.ErrorContains(t, s.Do(t.Context(), s.Call(payload)).Err, "has expired")
	assert.Equal(t, strings.Repeat("x\n", 22), Read(t, s.Path("count")))
}

func TestOneChangedByteAsksAgain(t *testing.T) {
	s := New(t)
	Write(t, s.Path("job.py"), "print(1)")
	payload := Payload(action.ExecutePython, "code_file", "job.py")
	grant(s, payload, approvals.Forever)
	assert.Equal(t, approvals.Granted, s.Run(payload).Status)

	slower := s.Run(Payload(action.ExecutePython, "code_file", "job.py", "timeout_seconds", 31))
	assert.Equal(t, approvals.Approved, slower.Status)
	assert.Regexp(t, `differs from grant \w+ in: limits$`, slower.Note)

	Write(t, s.Path("job.py"), "print(2)")
	edited := s.Run(payload)
	assert.Equal(t, approvals.Approved, edited.Status)
	assert.Regexp(t, `in: code$`, edited.Note)
}

type whenReady struct {
	gate.Unobserved
	do func()
}

func (w whenReady) Ready(context.Context) error { w.do(); return nil }

func TestAGrantRevokedWhileAStepWaitsForItsTurn(t *testing.T) {
	s := New(t)
	payload := Shell("echo x >>count")
	given := grant(s, payload, time.Hour)
	call := s.Call(payload)
	call.Observer = whenReady{do: func() { _, _ = approvals.Revoke(s.DB, given.ID, "tester") }}
	assert.ErrorContains(t, s.Do(t.Context(), call).Err, "was revoked")
	assert.Equal(t, "x\n", Read(t, s.Path("count")))
}
