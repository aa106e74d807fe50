package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/audit"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/store"
	"cyberbrain/internal/units"
)

// errAskAgain means that the permission a call had was gone when its turn came.
var errAskAgain = errors.New("its permission ended before it started")

// Unavailable is the refusal for an action that needs a store and has none.
func Unavailable(kind action.Kind, err error) error {
	return fmt.Errorf("Approval unavailable for action '%s': %w", kind, err)
}

// getApproval returns nil only if the policy, a grant or a person allows the request.
func (t *task) getApproval(ctx context.Context) error {
	if err := cmp.Or(t.checkSecrets(), t.checkFiles()); err != nil {
		return err
	}
	if t.backend.Command != nil {
		t.launcher.Warm(t.profile())
	}
	process, err := t.self()
	if err == nil {
		t.result.Process = process.ID
		err = t.findPermission()
	}
	if err != nil {
		return Unavailable(t.request.Action, err)
	}
	r := &t.result.Record
	if r.Status == approvals.Pending {
		if err := t.ask(ctx, process); err != nil {
			return err
		}
	}
	switch {
	case r.Status.Permits():
		return nil
	case r.Status == approvals.Denied:
		return hint.With(fmt.Errorf("Approval denied for action '%s' by %s%s", r.Action, r.DecidedBy, aside(r.Reason)), "change the request, or run it again to ask anew")
	}
	next := "run it again and approve it within --approval-timeout"
	if t.call.MustAsk == "" {
		next += ", or grant it beforehand"
	}
	return hint.With(fmt.Errorf("Approval cancelled/expired for action '%s': %s%s", r.Action, r.Reason, aside(r.Note)), "%s", next)
}

func (t *task) checkFiles() error {
	if t.backend.Check == nil {
		return nil
	}
	if err := t.backend.Check(t.request); err != nil {
		return &action.FieldError{Key: "path", Err: err}
	}
	return nil
}

func (t *task) checkSandbox() error {
	if t.backend.Command == nil {
		return nil
	}
	return t.launcher.Check(t.profile())
}

func aside(remark string) string {
	if remark == "" {
		return ""
	}
	return " (" + remark + ")"
}

// findPermission settles the request by the policy or a grant, or leaves it pending.
func (t *task) findPermission() error {
	r := &t.result.Record
	r.Status, r.Note = approvals.Pending, t.call.MustAsk
	switch {
	case t.call.ApprovedBy != "":
		r.Status, r.DecidedBy, r.Note = approvals.Approved, t.call.ApprovedBy, ""
	case t.call.MustAsk != "":
	case t.decision.Effect == policy.Allow:
		r.Status, r.DecidedBy, r.Reason = approvals.Allowed, "policy", t.decision.Cause
	case t.DB != nil:
		granted, err := r.UseGrant(t.DB, t.request)
		if err == nil && !granted {
			r.Note, err = r.NearGrant(t.DB, t.request)
		}
		return err
	}
	return nil
}

// ask puts the request to a person, and waits.
func (t *task) ask(ctx context.Context, process *approvals.Process) error {
	r := &t.result.Record
	if err := t.checkSandbox(); err != nil {
		return err
	}
	if t.call.ApprovalTimeout == 0 {
		r.Status, r.Reason = approvals.Expired, "it needs a person, and the approval timeout is 0"
		return nil
	}
	r.ExpiresAt.Time = time.Now().Add(min(t.call.ApprovalTimeout, 365*units.Day))
	grantable := t.request
	if t.call.MustAsk != "" {
		grantable = nil
	}
	err := t.write(func(store.Querier) error { return nil })
	if err == nil {
		t.call.Observer.Asked(*r)
		t.call.Observer.Idle()
		err = process.Wait(ctx, r, grantable)
	}
	if err != nil {
		return Unavailable(r.Action, err)
	}
	return nil
}

// write runs fn in a transaction that first stores the request, if none has yet.
func (t *task) write(fn func(tx store.Querier) error) error {
	err := t.DB.Write(func(tx store.Querier) error {
		if !t.stored {
			judged, err := t.judgement(tx)
			if err == nil {
				err = approvals.Create(tx, &t.result.Record, t.sealed.Body, judged)
			}
			if err != nil {
				return err
			}
		}
		return fn(tx)
	})
	t.stored = t.stored || err == nil
	return err
}

// judgement is what the audit says of scope and policy. It names the policy's
// text by its digest, and keeps that text.
func (t *task) judgement(tx store.Querier) (audit.Data, error) {
	judged := audit.Data{"scopes": t.call.Scopes.Flag(), "policy_effect": t.decision.Effect.String(), "policy_cause": t.decision.Cause}
	if t.policy == nil || t.policy.Source == nil {
		return judged, nil
	}
	digest := store.Digest(t.policy.Source)
	judged["policy_sha256"] = digest
	return judged, store.PutDocument(tx, digest, t.policy.Source)
}
