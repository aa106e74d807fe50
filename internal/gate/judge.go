package gate

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/store"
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
	// endTurn is set while the task holds its workspace.
	endTurn func()
}

func (g *Gate) newTask(call Call) *task {
	if call.Observer == nil {
		call.Observer = Unobserved{}
	}
	t := &task{Gate: g, call: call, request: &action.Request{Identity: call.Identity}}
	t.result.Request = t.request
	t.result.Record = approvals.Record{ID: uuid.NewString(), Identity: call.Identity, Origin: call.Origin, Step: call.Step, CreatedAt: store.Now()}
	return t
}

// Policy reads the policy as it is now.
func (g *Gate) Policy() (*policy.Policy, error) { return policy.Default(), nil }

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
	t.backend, err = backend.For(r.Action)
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

// complete fills in all that the payload leaves to the machine, so that the
// digest covers it and the person sees it.
func (t *task) complete() error {
	r := t.request
	if r.ReachesOut() {
		return hint.With(errors.New("this version of cyberbrain gives a step no hosts or secrets"), "remove them from the payload")
	}
	if r.Workspace != "" {
		resolved, err := t.Workspaces.Resolve(r.Workspace)
		if err != nil {
			return &action.FieldError{Key: "workspace", Err: err}
		}
		r.Workspace = resolved
	}
	if !r.Action.StartsProcess() {
		return t.backend.Prepare(r, nil)
	}
	if _, err := t.launcher.Bwrap(); err != nil {
		return err
	}
	limits := action.DefaultLimits()
	limits.Timeout, limits.Memory = cmp.Or(r.Limits.Timeout, limits.Timeout), cmp.Or(r.Limits.Memory, limits.Memory)
	r.Limits = limits
	machine := &backend.Machine{Python: t.Settings.Python, Plan: t.launcher.System()}
	if err := t.backend.Prepare(r, machine); err != nil {
		return err
	}
	r.Mounts = machine.Plan.Extra()
	for _, private := range t.Workspaces.Private() {
		if folder := machine.Plan.Exposing(private); folder != "" {
			return hint.With(fmt.Errorf("the sandbox can read %s, which holds cyberbrain's own %s", folder, private), "keep the data directory somewhere else")
		}
	}
	return machine.Plan.Check()
}

// seal hashes the request, and describes it in the record.
func (t *task) seal() (err error) {
	r, record := t.request, &t.result.Record
	t.sealed, err = r.Seal()
	record.Action, record.Resource, record.Workspace = r.Action, r.Resource(), r.Workspace
	record.Digest, record.Grantable = t.sealed.Digest, t.sealed.Digest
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
	if err == nil && imminent {
		err = cmp.Or(t.checkFiles(), t.checkSandbox())
	}
	if err == nil {
		err = t.findPermission()
	}
	if err != nil {
		t.result.Status = approvals.Refused
	}
	return Preview{t.result.Record, t.request, err}
}
