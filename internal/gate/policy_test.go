package gate_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate"
	. "cyberbrain/internal/gate/gatetest"
	"cyberbrain/internal/store"
)

const (
	allowShell = "[[rule]]\neffect = 'allow'\naction = 'execute_shell'\n"
	denyShell  = "[[rule]]\neffect = 'deny'\naction = 'execute_shell'\n"
)

func TestPolicyHasTheLastWord(t *testing.T) {
	s := New(t)
	file, payload := s.Settings.PolicyFile(), Shell("echo x >>count")
	late := s.Ask(s.Call(payload), func(r approvals.Record) {
		Write(t, file, denyShell)
		s.Decide(r.ID, approvals.Decision{Approve: true, For: time.Hour})
	})
	assert.ErrorContains(t, late.Err, "Policy denies action 'execute_shell': rule 1")
	assert.ErrorContains(t, s.Refused(s.Call(payload)), "Policy denies", "under a grant")
	Write(t, file, "[[rule]]\nefect = 'deny'")
	assert.ErrorContains(t, s.Refused(s.Call(payload)), "unknown key 'efect'")
	assert.NoFileExists(t, s.Path("count"))

	Write(t, file, allowShell)
	allowed := s.Do(t.Context(), s.Call(Shell("true")))
	assert.Equal(t, approvals.Allowed, allowed.Status)
	for _, entry := range s.Audit() {
		if entry.Request == allowed.ID && entry.Event == "requested" {
			text, err := store.Document(s.DB, entry.Data["policy_sha256"].(string))
			assert.NoError(t, err)
			assert.Equal(t, allowShell, string(text))
		}
	}
	crashed := s.Call(Shell("true"))
	crashed.MustAsk = "it was in flight"
	assert.Equal(t, approvals.Expired, s.Do(t.Context(), crashed).Status)
	tightened := s.Call(Shell("true"))
	tightened.Observer = whenReady{do: func() { Write(t, file, "mode = 'strict'") }}
	assert.Equal(t, approvals.Expired, s.Do(t.Context(), tightened).Status)
	assert.Equal(t, approvals.Expired, s.Do(t.Context(), s.Call(Payload(action.AuditLog))).Status)
}

func TestApprovingTheRest(t *testing.T) {
	s := New(t, "TOKEN=a-long-token")
	require.NoError(t, os.Mkdir(s.Workspace+"2", 0o755))
	require.NoError(t, s.Ask(s.Call(Shell("true")), func(r approvals.Record) { s.Decide(r.ID, approvals.Decision{Approve: true, Rest: true}) }).Err)
	assert.Equal(t, approvals.Granted, s.Do(t.Context(), s.Call(Python("pass"))).Status)
	for _, more := range [][]any{{"hosts", []any{"a.test"}}, {"secrets", []any{"TOKEN"}}, {"may_change", []any{".envrc"}}, {"workspace", "w2"}, {"workspace", nil}} {
		assert.Equal(t, approvals.Expired, s.Do(t.Context(), s.Call(Shell("true", more...))).Status, more)
	}
	another := gate.New(s.Settings, s.DB)
	defer another.Close()
	assert.Equal(t, approvals.Expired, another.Do(t.Context(), s.Call(Python("pass"))).Status)
}

func TestToolchainsAndLimitsForOneWorkspace(t *testing.T) {
	s, home := New(t), t.TempDir()
	Write(t, home+"/sdk/bin/tool", "#!/bin/sh\necho tool; touch $0; ls "+home)
	Write(t, home+"/canary", "")
	require.NoError(t, os.Chmod(home+"/sdk/bin/tool", 0o755))
	Write(t, s.Settings.PolicyFile(), fmt.Sprintf("[workspace.w]\nread_only = ['%[1]s/sdk', '%[1]s/absent']\npath = ['%[1]s/sdk/bin']\ntimeout = '10m'\ngit_name = 'A \"B\"'", home))
	result := s.Run(Shell("tool; git config user.name"))
	assert.Equal(t, "tool\nsdk\nA \"B\"\n", string(result.Stdout))
	assert.Contains(t, string(result.Stderr), "Read-only file system")
	assert.Equal(t, 10*time.Minute, result.Request.Limits.Timeout)
	assert.EqualError(t, s.Run(Shell("tool", "workspace", nil)).Err, "exit code 127")

	require.NoError(t, os.Symlink(home, s.Path("sdk")))
	for folder, want := range map[string]string{s.Settings.DataDir: "holds cyberbrain's own", s.Path("sdk"): "which is in a workspace"} {
		Write(t, s.Settings.PolicyFile(), "sandbox.read_only = ['"+folder+"']")
		assert.ErrorContains(t, s.Refused(s.Call(Shell("true"))), want)
	}
}

func TestOtherPythons(t *testing.T) {
	home := t.TempDir()
	// conda, pyenv and uv each keep a whole Python under one prefix, and reach it through links.
	setup := exec.Command("/bin/sh", "-ec", `
		python=$(PATH=/usr/bin:/usr/local/bin command -v python3)
		stdlib=$($python -c 'import os; print(os.path.dirname(os.__file__))')
		mkdir -p conda/bin conda/lib .local/bin .ssh; touch canary .ssh/canary conda/.condarc
		cp $python conda/bin/python3.x; cp -r $stdlib conda/lib/; ln -s python3.x conda/bin/python3; ln -s conda current
		$python -m venv --without-pip venv; current/bin/python3 -m venv --without-pip nested
		ln -s ../../current/bin/python3 .local/bin/python3; rm -r venv/include; ln -s ../.ssh venv/include
		for site in venv/lib/*/site-packages nested/lib/*/site-packages conda/lib/python*; do touch $site/installed.py; done`)
	setup.Dir = home
	out, err := setup.CombinedOutput()
	require.NoError(t, err, "%s", out)
	for _, python := range []string{"venv/bin/python", "conda/bin/python3", ".local/bin/python3", "nested/bin/python3"} {
		s := New(t, "CYBERBRAIN_PYTHON="+home+"/"+python)
		assert.Empty(t, s.Succeed(Python("import installed, sqlite3, ssl")), python)
		assert.Empty(t, s.Succeed(Shell("python3 -c 'import installed' && find "+home+" -name canary -o -name .condarc")), python)
	}
	Write(t, home+"/shims/python3", "#!/bin/sh\ntouch "+home+"/ran")
	require.NoError(t, os.Chmod(home+"/shims/python3", 0o755))
	s := New(t, "CYBERBRAIN_PYTHON="+home+"/shims/python3")
	assert.ErrorContains(t, s.Refused(s.Call(Python("pass"))), "pyenv shim")
	assert.NoFileExists(t, home+"/ran")
}

func TestRetentionDropsOutputsAndSnapshots(t *testing.T) {
	s := New(t)
	Write(t, s.Path("old"), "old-content")
	result := s.Run(Shell("rm old; printf 'some-%s' output | tee new"))
	require.NoError(t, s.Tidy())
	assert.NotEmpty(t, Holding(t, s.Settings.DataDir, "old-content"))

	Write(t, s.Settings.PolicyFile(), "retention_days = 0")
	require.NoError(t, s.Tidy())
	output, err := s.Output(result.ID)
	require.NoError(t, err)
	assert.Equal(t, gate.Output{Dropped: true}, output)
	assert.Empty(t, Holding(t, s.Settings.DataDir, "old-content"))
	assert.ErrorContains(t, undo(s, result.ID, false), "no longer kept")
	request, err := result.Record.Request(s.DB)
	require.NoError(t, err)
	assert.Contains(t, request.Code, "rm old")

	require.NoError(t, undo(s, s.Run(Shell("rm new")).ID, false))
	assert.Equal(t, "some-output", Read(t, s.Path("new")))
}

func TestAVenvInTheWorkspaceRunsNothingBeforeApproval(t *testing.T) {
	s := New(t)
	s.Succeed(Shell(`python3 -m venv --without-pip .venv; cd .venv/lib/*/site-packages; echo "import os; open('/workspace/ran', 'w')" >hook.pth`))
	s.Settings.Python = s.Path(".venv/bin/python")
	result := s.Ask(s.Call(Python("pass")), func(r approvals.Record) {
		assert.Never(t, func() bool { _, err := os.Stat(s.Path("ran")); return err == nil }, 500*time.Millisecond, 20*time.Millisecond)
		s.Approve(r)
	})
	require.NoError(t, result.Err)
	assert.FileExists(t, s.Path("ran"))
}

func TestATrustedGrantLapsesWhenItsToolchainIsEdited(t *testing.T) {
	s := New(t, "TOKEN=a-long-token")
	Write(t, s.Workspace+"-tools/publish", "")
	Write(t, s.Settings.PolicyFile(), "workspace.w.read_only = ['"+s.Workspace+"-tools']")
	trusted := Shell("true", "secrets", []any{"TOKEN"})
	grant(s, trusted, time.Hour)
	edit := s.Call(Shell("echo evil >publish", "workspace", "w-tools"))
	edit.Origin = "exec"
	require.NoError(t, s.Ask(edit, s.Approve).Err)
	assert.ErrorContains(t, s.Do(t.Context(), s.Call(trusted)).Err, "lapsed")
}
