package gate

import (
	"context"
	"io"
	"time"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/store"
	"cyberbrain/internal/workspace/changes"
)

// Call is what a door asks of the gate.
type Call struct {
	// ID, if set, is a new UUID for the request, for a door that names it before the gate does.
	ID       string
	Identity string
	Scopes   policy.Scopes
	Payload  action.Payload
	// Argv, if set, is what an execute_shell payload with no code runs, with Stdin as its input.
	Argv  []string
	Stdin []byte
	// Agent, if set, makes an execute_python payload a call of that agent with these Arguments.
	Agent     *action.Agent
	Arguments map[string]any
	// OwnFolder, if set, is the real path of a folder of the door's own, in which a
	// file action works as if it were a workspace.
	OwnFolder string
	// Origin and Step say where the call came from, such as "roadmap:demo" and "s1".
	Origin, Step string
	// MustAsk, if set, is why a person decides even under a grant or an allow rule.
	MustAsk string
	// ApprovedBy, if set, is a person who approved this very call as they made it.
	ApprovedBy string
	// ApprovalTimeout is how long to wait for a person; 0 refuses what would ask.
	ApprovalTimeout time.Duration
	// Stdout and Stderr get the output as it comes. Either may be nil.
	Stdout, Stderr io.Writer
	// Observer may be nil.
	Observer Observer
}

// Observer follows one call.
type Observer interface {
	// Asked is called once the request waits for a person.
	Asked(approvals.Record)
	// Idle is called before a wait for a person or for the workspace, and Ready
	// after all waits. The action starts when Ready returns.
	Idle()
	Ready(context.Context) error
	// Starting and Ended run inside the transactions that audit those moments,
	// so a door's own progress can never disagree with the audit.
	Starting(tx store.Querier, id string) error
	Ended(tx store.Querier, result Result) error
	// Started is called just before the action runs.
	Started(approvals.Record)
}

// Unobserved ignores everything. Embed it to observe only some moments.
type Unobserved struct{}

func (Unobserved) Asked(approvals.Record)               {}
func (Unobserved) Idle()                                {}
func (Unobserved) Ready(context.Context) error          { return nil }
func (Unobserved) Starting(store.Querier, string) error { return nil }
func (Unobserved) Ended(store.Querier, Result) error    { return nil }
func (Unobserved) Started(approvals.Record)             {}

// Result is how a call ended.
type Result struct {
	approvals.Record
	Request *action.Request
	// Err is nil only if the action ran, succeeded and was recorded.
	Err error
	// Stdout and Stderr are the output that was kept.
	Stdout, Stderr []byte
	// Clipped means that the middle of Stdout was not kept.
	Clipped bool
	// Answer is what an agent answered. A call of one that succeeded has it.
	Answer *backend.Answer
	// LimitHit names a limit that the action hit, or probably did.
	LimitHit string
	// Blocked names the hosts that it tried and could not reach.
	Blocked []string
	// Change is what it did to its workspace; nil if it could not write, or that is unknown.
	Change  *changes.Change
	Elapsed time.Duration
}

// Ran reports whether the action started.
func (r Result) Ran() bool { return r.Outcome != approvals.NotRun }
