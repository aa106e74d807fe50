// Package policy decides whether an action is allowed, refused or put to a
// person. The decision is a pure function, and always carries its cause.
package policy

import (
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

// Policy is the rules in force.
type Policy struct {
	Mode string
}

// Default is the policy when there is no policy file.
func Default() *Policy { return &Policy{Mode: "safe"} }

// Query is what the policy looks at in a request.
type Query struct {
	Identity  string
	Actions   []action.Kind
	Workspace string
	Hosts     []string
}

// QueryOf picks out of a request what the policy looks at.
func QueryOf(r *action.Request) Query {
	return Query{Identity: r.Identity, Actions: r.Needs(), Workspace: r.Workspace, Hosts: r.Hosts}
}

// Decision is an answer and the reason for it.
type Decision struct {
	Effect Effect `json:"effect"`
	Cause  string `json:"cause"`
}

// Decide judges each action that the query needs; the strictest answer wins.
func (p *Policy) Decide(q Query) Decision {
	var strictest Decision
	for _, kind := range q.Actions {
		if d := p.byMode(kind); d.Effect > strictest.Effect {
			strictest = d
		}
	}
	return strictest
}

func (p *Policy) byMode(kind action.Kind) Decision {
	switch {
	case kind == action.ExecuteDocker:
		return Decision{Deny, "a Docker socket is a way out of the sandbox, so execute_docker is always refused"}
	case p.Mode == "safe" && (kind == action.ReadFile || kind == action.AuditLog):
		return Decision{Allow, fmt.Sprintf("safe mode allows %s", kind)}
	}
	return Decision{Ask, fmt.Sprintf("%s mode asks before %s", p.Mode, kind)}
}
