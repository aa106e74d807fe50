package policy

import (
	"cmp"
	"fmt"

	"cyberbrain/internal/action"
)

// Effect is an answer; a larger one is stricter.
type Effect int

// The three answers.
const (
	Allow Effect = iota + 1
	Ask
	Deny
)

func (e Effect) String() string { return [...]string{"", "allow", "ask", "deny"}[e] }

// MarshalText implements encoding.TextMarshaler.
func (e Effect) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// Rule gives its effect to whatever matches all its non-zero fields.
type Rule struct {
	Effect    Effect
	Action    action.Kind
	Identity  string
	Workspace Workspace
	Host      action.Host
	Reason    string
}

// Query is what the policy looks at in a request.
type Query struct {
	Identity string
	Actions  []action.Kind
	// Workspace is a real path, or "".
	Workspace string
	Hosts     []action.Host
	MayChange bool
	// Saves is set when an action other than write_file stores a file at a path.
	Saves bool
}

// QueryOf picks out of a request what the policy looks at.
func QueryOf(r *action.Request) Query {
	return Query{r.Identity, r.Needs(), r.Workspace, r.HostPatterns(), len(r.MayChange) > 0, r.URL != "" && r.Path != ""}
}

// Decision is an answer and the reason for it.
type Decision struct {
	Effect Effect `json:"effect"`
	Cause  string `json:"cause"`
}

// Decide judges each action that the query needs, once for each of its hosts.
// The strictest answer wins.
func (p *Policy) Decide(q Query) Decision {
	hosts := q.Hosts
	if len(hosts) == 0 {
		hosts = []action.Host{{}}
	}
	var strictest Decision
	for _, kind := range q.Actions {
		for _, host := range hosts {
			if d := p.judge(q, kind, host); d.Effect > strictest.Effect {
				strictest = d
			}
		}
	}
	// It needs no right to write_file, but a rule against that must not be side-stepped.
	if d := p.byRules(q, action.WriteFile, action.Host{}); q.Saves && d.Effect > strictest.Effect {
		strictest = d
	}
	// Or code under an allow rule could list a git hook for itself.
	if q.MayChange && strictest.Effect == Allow {
		return Decision{Ask, "may_change always asks"}
	}
	return strictest
}

func (p *Policy) judge(q Query, kind action.Kind, host action.Host) Decision {
	if kind == action.ExecuteDocker {
		return Decision{Deny, "a Docker socket is a way out of the sandbox, so execute_docker is always refused"}
	}
	d := p.byRules(q, kind, host)
	if d.Effect == 0 && p.Mode == "safe" && (kind == action.ReadFile || kind == action.AuditLog) {
		return Decision{Allow, fmt.Sprintf("safe mode allows %s", kind)}
	}
	return cmp.Or(d, Decision{Ask, fmt.Sprintf("%s mode asks before %s", p.Mode, kind)})
}

// byRules returns the strictest rule that matches, or the zero Decision.
func (p *Policy) byRules(q Query, kind action.Kind, host action.Host) (d Decision) {
	for i, rule := range p.Rules {
		if rule.Effect > d.Effect && rule.matches(q, kind, host) {
			d = Decision{rule.Effect, fmt.Sprintf("rule %d %s %s", i+1, [...]string{"", "allows", "asks before", "denies"}[rule.Effect], kind)}
			if rule.Host.Name != "" {
				d.Cause += " with " + host.String()
			}
			if rule.Reason != "" {
				d.Cause += ": " + rule.Reason
			}
		}
	}
	return d
}

// matches is narrow for an allow rule, which must cover all that is asked, and
// wide for the others, which need only touch it.
func (r Rule) matches(q Query, kind action.Kind, host action.Host) bool {
	if r.Action != "" && r.Action != kind || r.Identity != "" && r.Identity != q.Identity {
		return false
	}
	anyWorkspace, anyHost := r.Workspace.Path == "", r.Host.Name == ""
	if r.Effect != Allow {
		return (anyWorkspace || action.Overlap(q.Workspace, r.Workspace.Path)) && (anyHost || r.Host.Touches(host))
	}
	// Allowing a host must not allow whatever code lists that host.
	if !anyHost && r.Action == "" && kind != action.AccessNetwork {
		return false
	}
	return (anyWorkspace || action.Within(q.Workspace, r.Workspace.Path)) && (anyHost || r.Host.Covers(host))
}
