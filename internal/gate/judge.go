package gate

import (
	"cmp"
	"fmt"

	"github.com/google/uuid"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/sandbox/egress"
	"cyberbrain/internal/store"
	"cyberbrain/internal/workspace/changes"
)

// task is one call on its way through the gate.
type task struct {
	*Gate
	call    Call
	result  Result
	request *action.Request
	sealed  action.Sealed
	backend backend.Backend

	policy   *policy.Policy
	decision policy.Decision
	// stored is set once the request has its row.
	stored         bool
	stdout, stderr *capture
	// These are set as the task comes to need them.
	turn    *turn
	secrets changes.Secrets
	tracker *changes.Tracker
	filter  *egress.Filter
	// placeholders are the dummy variables of a sealed run.
	placeholders []string
}

func (g *Gate) newTask(call Call) *task {
	if call.Observer == nil {
		call.Observer = Unobserved{}
	}
	t := &task{Gate: g, call: call, request: &action.Request{Identity: call.Identity, Command: call.Argv, Stdin: call.Stdin, Agent: call.Agent}}
	t.result.Request = t.request
	t.result.Record = approvals.Record{ID: cmp.Or(call.ID, uuid.NewString()), Identity: call.Identity, Origin: call.Origin, Step: call.Step, CreatedAt: store.Now()}
	return t
}

// Policy reads the policy as it is now.
func (g *Gate) Policy() (*policy.Policy, error) {
	return policy.Load(g.Settings.PolicyFile(), g.Workspaces.Locate)
}

// checkScope reads the payload, and refuses an identity that may not ask for it.
func (t *task) checkScope() (err error) {
	r := t.request
	if r.Action, err = t.call.Payload.Kind(); err != nil {
		return err
	}
	malformed := r.Read(t.call.Payload)
	if err := t.call.Scopes.Check(r.Identity, r.Needs()...); err != nil {
		return err
	}
	switch {
	case t.call.Argv != nil:
		t.backend = backend.Argv()
	case r.Agent == nil:
		t.backend, err = backend.For(r.Action)
	case r.Agent.Install != "":
		t.backend = backend.Install()
	default:
		t.backend = backend.Agent(backend.Call, r.Agent.Class)
		if t.call.Arguments != nil {
			r.Arguments, err = action.EncodeArguments(t.call.Arguments)
		}
	}
	return cmp.Or(err, malformed)
}

// checkPolicy completes the request, hashes it and puts it to the policy.
func (t *task) checkPolicy() (err error) {
	if t.policy, err = t.Policy(); err != nil {
		return err
	}
	if err := t.complete(); err != nil {
		return err
	}
	if err := t.seal(); err != nil {
		return err
	}
	return t.decide()
}

func (t *task) decide() error {
	if t.decision = t.policy.Decide(policy.QueryOf(t.request)); t.decision.Effect == policy.Deny {
		return hint.With(fmt.Errorf("Policy denies action '%s': %s", t.request.Action, t.decision.Cause), "see the rules with: cyberbrain policy show")
	}
	return nil
}

// seal hashes the request, and describes it in the record.
func (t *task) seal() (err error) {
	r, record := t.request, &t.result.Record
	t.sealed, err = r.Seal()
	record.Action, record.Resource, record.Workspace = r.Action, r.Resource(), r.Workspace
	record.Digest, record.Grantable = t.sealed.Digest, t.sealed.Digest
	if r.Agent != nil && err == nil {
		var grantable action.Sealed
		grantable, err = r.Grantable().Seal()
		record.Grantable = grantable.Digest
	}
	return err
}

// Preview is what the gate would do with a call.
type Preview struct {
	approvals.Record
	Request *action.Request
	// Refusal is nil unless Status is Refused.
	Refusal error
}

// Preview judges a call without asking, running or storing anything. Status is
// Pending if it would ask.
func (g *Gate) Preview(call Call) Preview { return g.preview(call, false) }

// Rehearse is Preview for a call about to be made: it also checks that the
// call's files are there, and that a sandbox starts.
func (g *Gate) Rehearse(call Call) Preview { return g.preview(call, true) }

func (g *Gate) preview(call Call, imminent bool) Preview {
	t := g.newTask(call)
	err := t.checkScope()
	if err == nil {
		err = t.checkPolicy()
	}
	if err == nil && t.leaks() {
		err = t.checkSecrets()
	}
	if err == nil && imminent {
		err = cmp.Or(t.checkSecrets(), t.checkFiles(), t.checkSandbox())
	}
	if err == nil {
		err = t.findPermission()
	}
	if err != nil {
		t.result.Status = approvals.Refused
	}
	return Preview{t.result.Record, t.request, err}
}

// Anticipate starts the sandbox that a call will probably need, so that it is
// ready when the call is made. It gets no code.
func (g *Gate) Anticipate(call Call) {
	if t := g.newTask(call); t.checkScope() == nil && t.backend.Command != nil && t.checkPolicy() == nil {
		g.launcher.Warm(t.profile())
	}
}
