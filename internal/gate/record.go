package gate

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/audit"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
)

// record closes the request, whichever stage it reached. A success that cannot
// be recorded is not reported as one.
func (t *task) record(err error) Result {
	if t.turn != nil {
		defer t.turn.end()
	}
	if t.tracker != nil {
		defer t.tracker.Close()
	}
	r := &t.result
	r.Err, r.Outcome = err, cmp.Or(r.Outcome, approvals.NotRun)
	if err == nil {
		r.Outcome = approvals.Succeeded
	} else {
		r.Detail = text.Clip(t.hide(err.Error()), 1000)
	}
	if !t.stored && r.Status != approvals.Expired {
		if t.leaks() {
			*t.request = action.Request{Identity: r.Identity, Action: t.request.Action, Secrets: t.request.Secrets}
		}
		_ = t.seal() // the record of a refusal holds as much of the request as was read
		r.Status, r.DecidedBy, r.Reason, r.GrantID = approvals.Refused, "the gate", r.Detail, ""
	}
	if t.stdout != nil {
		r.Stdout, r.Stderr = t.stdout.kept(), t.stderr.kept()
		r.Clipped = t.stdout.total > int64(2*t.stdout.half)
	}
	switch failure := t.write(t.finish); {
	case failure == nil:
	case r.Ran():
		r.Err = hint.With(fmt.Errorf("it ran (%s), but its result could not be recorded: %w", r.Outcome, failure), "%s", hint.Of(failure))
		r.Outcome = approvals.Interrupted
	case errors.Is(err, errAskAgain):
		r.Err = Unavailable(r.Action, failure)
	default:
		r.Err = fmt.Errorf("%w; this refusal could not be recorded: %w", err, failure)
	}
	return *r
}

func (t *task) finish(tx store.Querier) error {
	r := &t.result
	result := audit.Data{"limit": r.LimitHit}
	if r.Ran() {
		result["stdout_bytes"], result["stdout_sha256"] = t.stdout.total, store.Digest(r.Stdout)
		result["stderr_bytes"], result["stderr_sha256"] = t.stderr.total, store.Digest(r.Stderr)
	}
	if r.Change != nil {
		if err := recordChange(tx, &r.Record, *r.Change); err != nil {
			return err
		}
	}
	if _, err := approvals.Finish(tx, &r.Record, result); err != nil {
		return err
	}
	if err := keepOutput(tx, r.ID, r.Stdout, r.Stderr); err != nil {
		return err
	}
	return t.call.Observer.Ended(tx, *r)
}

// Refuse records a refusal that a door made before it had an action to ask for,
// and returns it. nil is no refusal.
func (g *Gate) Refuse(origin string, refusal error) error {
	if g.DB == nil || refusal == nil {
		return refusal
	}
	if err := g.DB.Write(func(tx store.Querier) error { return AuditRefusal(tx, origin, "", refusal) }); err != nil {
		return fmt.Errorf("%w; this refusal could not be recorded: %w", refusal, err)
	}
	return refusal
}

// AuditRefusal is Refuse inside the caller's transaction.
func AuditRefusal(tx store.Querier, origin, step string, refusal error) error {
	sealed, err := new(action.Request).Seal()
	if err != nil {
		return err
	}
	now := store.Now()
	return approvals.Create(tx, &approvals.Record{ID: uuid.NewString(), Digest: sealed.Digest, Origin: text.Clip(origin, 200), Step: step, CreatedAt: now, FinishedAt: now,
		Status: approvals.Refused, DecidedBy: "the gate", Reason: text.Clip(refusal.Error(), 1000), Outcome: approvals.NotRun}, sealed.Body, audit.Data{})
}
