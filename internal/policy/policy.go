// Package policy decides whether an action is allowed, refused or put to a
// person. The decision is a pure function, and always carries its cause.
package policy

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"cyberbrain/internal/action"
	"cyberbrain/internal/units"
)

// Policy is the rules in force.
type Policy struct {
	// Source is the text of the policy file; nil if there is none.
	Source       []byte
	Mode         string
	Retention    time.Duration
	PrivateHosts []action.Host
	Sandbox      Sandbox
	Workspaces   []WorkspaceSandbox
	Rules        []Rule
}

// Default is the policy when there is no policy file.
func Default() *Policy { return &Policy{Mode: "safe", Retention: 30 * units.Day} }

// Sandbox adjusts what programs get. A zero field leaves the default.
type Sandbox struct {
	ReadOnly, Path    []string
	Memory            int64
	Timeout           time.Duration
	Python            string
	GitName, GitEmail string
}

// Workspace is a workspace as the file names it, and its real path.
type Workspace struct{ Name, Path string }

// WorkspaceSandbox applies in one workspace and the folders in it.
type WorkspaceSandbox struct {
	Workspace Workspace
	Sandbox
}

// SandboxFor returns the settings for a workspace. Lists add up; for the rest
// the innermost table wins, then python (the variable), then [sandbox].
func (p *Policy) SandboxFor(workspace, python string) Sandbox {
	s := p.Sandbox
	s.Python = cmp.Or(python, s.Python)
	for _, w := range p.Workspaces { // outermost first
		if action.Within(workspace, w.Workspace.Path) {
			s = Sandbox{slices.Concat(s.ReadOnly, w.ReadOnly), slices.Concat(w.Path, s.Path), cmp.Or(w.Memory, s.Memory), cmp.Or(w.Timeout, s.Timeout),
				cmp.Or(w.Python, s.Python), cmp.Or(w.GitName, s.GitName), cmp.Or(w.GitEmail, s.GitEmail)}
		}
	}
	return s
}

// Roles are the roles of roadmap steps; each acts as "ptah-" and its name.
func Roles() []string {
	return []string{"planner", "coder", "evaluator", "security", "research", "browser"}
}

// Identities lists everyone who can ask.
func Identities() []string {
	var all []string
	for _, role := range Roles() {
		all = append(all, "ptah-"+role)
	}
	return append(all, "exec", "brainstem", "mcp")
}

// Fallback says what the mode does with a request that no rule matches.
func (p *Policy) Fallback() string {
	if p.Mode == "strict" {
		return "everything asks"
	}
	return "read_file and audit_log are allowed and all else asks"
}

// Doubts lists what is valid but probably not meant: folders that are not there.
func (p *Policy) Doubts() (doubts []string) {
	check := func(who, path string) {
		if _, err := os.Stat(path); path != "" && err != nil {
			doubts = append(doubts, fmt.Sprintf("%s names %s, which does not exist", who, path))
		}
	}
	for i, rule := range p.Rules {
		check(fmt.Sprint("rule ", i+1), rule.Workspace.Path)
	}
	for _, w := range append([]WorkspaceSandbox{{Sandbox: p.Sandbox}}, p.Workspaces...) {
		check("[workspace."+w.Workspace.Name+"]", w.Workspace.Path)
		for _, folder := range w.ReadOnly {
			check("read_only", folder)
		}
	}
	return doubts
}
