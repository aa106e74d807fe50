package policy

import (
	"flag"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
)

func locate(name string) (string, error) { return path.Join("/w", name), nil }

func load(t *testing.T, src string) (*Policy, error) {
	file := t.TempDir() + "/policy.toml"
	require.NoError(t, os.WriteFile(file, []byte(src), 0o600))
	return Load(file, locate)
}

func TestSafeAndStrictModes(t *testing.T) {
	for _, kind := range action.Kinds() {
		safe, strict := Ask, Ask
		switch kind {
		case action.ReadFile, action.AuditLog:
			safe = Allow
		case action.ExecuteDocker:
			safe, strict = Deny, Deny
		}
		q := Query{Actions: []action.Kind{kind}}
		assert.Equal(t, safe, Default().Decide(q).Effect, kind)
		assert.Equal(t, strict, (&Policy{Mode: "strict"}).Decide(q).Effect, kind)
	}
}

func TestRules(t *testing.T) {
	p, err := load(t, "\ufeff"+strings.ReplaceAll(`rule = [
  {effect = "Allow", action = "execute_shell", workspace = "scratch"},
  {effect = "allow", host = "*.good.test"},
  {effect = "deny", host = "bad.good.test"},
  {effect = "deny", workspace = "scratch/keep", identity = "mcp"},
  {effect = "allow", action = "execute_docker"},
  {effect = "deny", action = "write_file"},
]`, "\n", "\r\n"))
	require.NoError(t, err)
	shell := func(workspace string, hosts ...string) action.Request {
		return action.Request{Identity: "exec", Action: action.ExecuteShell, Workspace: workspace, Hosts: hosts}
	}
	for _, c := range []struct {
		request action.Request
		want    Effect
	}{
		{shell("/w/scratch/sub"), Allow}, {shell("/w/scratchy"), Ask}, {shell(""), Ask},
		{shell("/w/scratch", "a.good.test"), Allow}, {shell("/w/scratch", "a.good.test", "other.test"), Ask}, {shell("/w/scratch", "a.good.test:22"), Ask},
		{shell("/w/other", "a.good.test"), Ask}, {shell("/w/scratch", "*.good.test"), Deny}, {shell("/w/scratch", "bad.good.test:22"), Deny},
		{action.Request{Identity: "mcp", Action: action.ExecuteShell, Workspace: "/w/scratch"}, Deny},
		{action.Request{Action: action.ExecuteShell, Workspace: "/w/scratch", Secrets: []string{"A"}}, Ask},
		{action.Request{Action: action.ExecuteShell, Workspace: "/w/scratch", MayChange: []string{".envrc"}}, Ask},
		{action.Request{Action: action.ExecuteDocker}, Deny},
		{action.Request{Action: action.AccessNetwork, URL: "u", Hosts: []string{"a.good.test"}}, Allow},
		{action.Request{Action: action.AccessNetwork, URL: "u", Hosts: []string{"a.good.test"}, Path: "Makefile"}, Deny},
	} {
		assert.Equal(t, c.want, p.Decide(QueryOf(&c.request)).Effect, "%+v", c.request)
	}
}

func TestDenyBeatsAskBeatsAllowInAnyOrder(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	kinds, identities := []action.Kind{action.ReadFile, action.ExecuteShell, action.AccessSecrets}, []string{"exec", "mcp"}
	rule := rapid.Custom(func(t *rapid.T) Rule {
		return Rule{Effect: Effect(rapid.IntRange(1, 3).Draw(t, "effect")), Action: rapid.SampledFrom(append(kinds, "")).Draw(t, "action"),
			Identity: rapid.SampledFrom(append(identities, "")).Draw(t, "identity"), Workspace: Workspace{Path: rapid.SampledFrom([]string{"", "/a", "/b"}).Draw(t, "workspace")}}
	})
	rapid.Check(t, func(t *rapid.T) {
		rules := rapid.SliceOfN(rule, 0, 8).Draw(t, "rules")
		q := Query{Identity: rapid.SampledFrom(identities).Draw(t, "who"), Actions: rapid.SliceOfN(rapid.SampledFrom(kinds), 1, 3).Draw(t, "needs"), Workspace: "/a"}
		var want Effect
		for _, kind := range q.Actions {
			matched := []Effect{}
			for _, r := range rules {
				if (r.Action == "" || r.Action == kind) && (r.Identity == "" || r.Identity == q.Identity) && r.Workspace.Path != "/b" {
					matched = append(matched, r.Effect)
				}
			}
			if len(matched) == 0 {
				matched = append(matched, Default().Decide(Query{Actions: []action.Kind{kind}}).Effect)
			}
			want = max(want, slices.Max(matched))
		}
		require.Equal(t, want, (&Policy{Mode: "safe", Rules: rapid.Permutation(rules).Draw(t, "order")}).Decide(q).Effect)
	})
}

func TestAFaultIsNeverIgnored(t *testing.T) {
	const deny = "[[rule]]\neffect = 'deny'\n"
	for want, src := range map[string]string{
		"line 5, column 1: unknown key 'acton'":     deny + deny + "acton = 'execute_shell'",
		"line 3, column 3: unknown key 'Rule'":      deny + "[[Rule]]\neffect = 'allow'",
		"line 1, column 3: unknown key 'rules'":     "[[rules]]",
		"'rule' must be a list of tables":           "[rule]\neffect = 'deny'",
		"unknown effect 'block'":                    "[[rule]]\neffect = 'block'",
		"line 3, column 3: this rule has no effect": deny + "[[rule]]\naction = 'read_file'",
		"unknown action 'shell'":                    deny + "action = 'shell'",
		"unknown identity 'coder'":                  deny + "identity = 'coder'",
		"is not a host":                             deny + "host = 'https://a.test'",
		"'workspace' must be one line of text":      deny + "workspace = ''",
		"line 3, column 1: unknown key 'mode'":      deny + "mode = 'strict'",
		"unknown mode 'off'":                        "mode = 'off'",
		"line 2, column 1: unknown key 'timeot'":    "[workspace.app]\ntimeot = 5",
		"'tools' is not an absolute path":           "[sandbox]\nread_only = ['tools']",
		"must be a number of days":                  "retention_days = -1",
		"line 1, column 8: not valid TOML":          "mode = strict",
	} {
		_, err := load(t, src)
		assert.ErrorContains(t, err, want)
		assert.NotEmpty(t, hint.Of(err), want)
	}
	dangling := t.TempDir() + "/policy.toml"
	require.NoError(t, os.Symlink("gone", dangling))
	_, err := Load(dangling, locate)
	assert.ErrorContains(t, err, "cannot read the policy")
}

func TestSandboxSettingsNest(t *testing.T) {
	_, err := Load("../../examples/policy.toml", locate)
	require.NoError(t, err)
	p, err := load(t, `sandbox = {timeout = 5, path = ["/a"], python = "/p"}
workspace."app/sub".timeout = "2m"
workspace.app = {timeout = "1m", path = ["/b"], memory = "1GiB"}`)
	require.NoError(t, err)
	assert.Equal(t, Sandbox{Path: []string{"/b", "/a"}, Memory: 1 << 30, Timeout: 2 * time.Minute, Python: "/variable"}, p.SandboxFor("/w/app/sub", "/variable"))
	assert.Equal(t, Sandbox{Path: []string{"/a"}, Timeout: 5 * time.Second, Python: "/p"}, p.SandboxFor("/w/other", ""))
}
