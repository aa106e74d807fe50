// Package gatetest gives tests a real gate, store and sandbox in a folder of their own.
package gatetest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/audit"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/sandbox"
	"cyberbrain/internal/settings"
	"cyberbrain/internal/store"
)

// Patience bounds a wait for something that should happen at once.
const Patience = 30 * time.Second

// Main is the TestMain of a package whose tests give a sandbox hosts.
func Main(m *testing.M) {
	sandbox.BeHelperIfAsked()
	// The tests choose their own roots, proxies and accounts.
	for _, name := range []string{"SSL_CERT_FILE", "http_proxy", "https_proxy", "all_proxy", "no_proxy", "GITHUB_TOKEN", "GITHUB_MODEL", "PIP_INDEX_URL"} {
		_, _ = os.Unsetenv(name), os.Unsetenv(strings.ToUpper(name))
	}
	m.Run()
}

// Site is a data directory with a workspace named "w".
type Site struct {
	*gate.Gate
	T testing.TB
	// Workspace is the real path of "w".
	Workspace string
}

// New makes a site. env holds NAME=value lines, which only its gate sees.
func New(t testing.TB, env ...string) *Site {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	envFile := filepath.Join(t.TempDir(), "env")
	Write(t, envFile, strings.Join(env, "\n"))
	s, err := settings.Load(settings.Flags{DataDir: dir, DB: filepath.Join(dir, "cyberbrain.db"), EnvFile: envFile})
	require.NoError(t, err)
	s.WorkspacesRoot = filepath.Join(dir, "workspaces")
	db, err := store.Create(s.DB)
	require.NoError(t, err)
	site := &Site{Gate: gate.New(s, db), T: t, Workspace: filepath.Join(s.WorkspacesRoot, "w")}
	require.NoError(t, os.MkdirAll(site.Workspace, 0o755))
	t.Cleanup(func() {
		site.Close()
		_, err := audit.Verify(db, "")
		assert.NoError(t, err)
		db.Close()
	})
	return site
}

// Write creates a file and its folders.
func Write(t testing.TB, path, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

// Read returns a file's text.
func Read(t testing.TB, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// Path is the host path of a file in the workspace.
func (s *Site) Path(name string) string { return filepath.Join(s.Workspace, name) }

// Shell is the payload of shell code in the workspace, with more keys and values.
func Shell(code string, more ...any) action.Payload {
	return Payload(action.ExecuteShell, append(more, "code", code)...)
}

// Python is Shell for Python code.
func Python(code string, more ...any) action.Payload {
	return Payload(action.ExecutePython, append(more, "code", code)...)
}

// Payload is the payload of an action in the workspace, from keys and values.
func Payload(kind action.Kind, pairs ...any) action.Payload {
	p := action.Payload{"action": string(kind), "workspace": "w"}
	for i := 0; i < len(pairs); i += 2 {
		if p[pairs[i].(string)] = pairs[i+1]; pairs[i+1] == nil {
			delete(p, pairs[i].(string))
		}
	}
	return p
}

// Call is a call with every scope that refuses whatever would ask.
func (s *Site) Call(p action.Payload) gate.Call {
	return gate.Call{Identity: "ptah-coder", Scopes: policy.AllScopes(), Payload: p, Origin: "roadmap:test", Step: "s1"}
}

type person struct {
	gate.Unobserved
	asked func(approvals.Record)
}

func (p person) Asked(r approvals.Record) { p.asked(r) }

// Ask makes a call, and calls asked once it waits for a person.
func (s *Site) Ask(call gate.Call, asked func(approvals.Record)) gate.Result {
	call.ApprovalTimeout, call.Observer = Patience, person{asked: asked}
	return s.Do(s.T.Context(), call)
}

// Decide answers a request as a person.
func (s *Site) Decide(id string, d approvals.Decision) *approvals.Grant {
	d.By = "tester via terminal"
	grant, err := approvals.Decide(s.DB, id, d)
	assert.NoError(s.T, err)
	return grant
}

// Approve approves a request once.
func (s *Site) Approve(r approvals.Record) { s.Decide(r.ID, approvals.Decision{Approve: true}) }

// Run makes a call, and approves it if it asks.
func (s *Site) Run(p action.Payload) gate.Result { return s.Ask(s.Call(p), s.Approve) }

// Succeed is Run for a call that must succeed, and returns its stdout.
func (s *Site) Succeed(p action.Payload) string {
	s.T.Helper()
	result := s.Run(p)
	require.NoError(s.T, result.Err, "stdout: %s\nstderr: %s", result.Stdout, result.Stderr)
	return string(result.Stdout)
}

// Refused makes a call that must be refused with nobody asked, and returns why.
func (s *Site) Refused(call gate.Call) error {
	s.T.Helper()
	result := s.Ask(call, func(r approvals.Record) {
		assert.Fail(s.T, "a person was asked")
		s.Decide(r.ID, approvals.Decision{})
	})
	require.Error(s.T, result.Err)
	assert.Equal(s.T, []string{"requested", "refused"}, s.Events(result.ID))
	return result.Err
}

// Entry is an audit entry.
type Entry struct {
	Event, Request string
	Data           map[string]any
}

// Audit returns the whole audit.
func (s *Site) Audit() (entries []Entry) {
	var exported bytes.Buffer
	_, err := audit.Export(s.DB, &exported, store.Period{})
	assert.NoError(s.T, err)
	for line := range bytes.Lines(exported.Bytes()) {
		var e Entry
		assert.NoError(s.T, json.Unmarshal(line, &e))
		entries = append(entries, e)
	}
	return entries
}

// Events lists the audited events of one request.
func (s *Site) Events(id string) (events []string) {
	for _, e := range s.Audit() {
		if e.Request == id {
			events = append(events, e.Event)
		}
	}
	return events
}

// Processes lists the live processes whose command line holds marker.
func Processes(marker string) (found []string) {
	names, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, name := range names {
		if line, _ := os.ReadFile(name); bytes.Contains(line, []byte(marker)) {
			found = append(found, name)
		}
	}
	return found
}
