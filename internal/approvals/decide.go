package approvals

import (
	"fmt"
	"time"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/store"
)

// Decision is a person's answer to a request.
type Decision struct {
	Approve bool
	// By is a Person.
	By     string
	Reason string
	// For also grants the same request for this long, if it is not zero.
	For time.Duration
}

// Decidable says why the request cannot be approved or denied, if it cannot.
func (r *Record) Decidable(db *store.DB) error {
	var why string
	switch {
	case r.Status == Expired, r.Status == Pending && r.overdue():
		why = "has expired"
	case r.Status == Pending && (!r.FinishedAt.IsZero() || !Alive(db, r.Process)):
		why = "was cancelled: " + ProcessGone
	case r.Status == Cancelled:
		why = "was cancelled: " + r.Reason
	case r.Status != Pending:
		return hint.With(fmt.Errorf("request %s is already decided: %s by %s", store.ShortID(r.ID), r.Status, r.DecidedBy),
			"a decision is final; see it with: cyberbrain approvals show %s", store.ShortID(r.ID))
	default:
		return nil
	}
	return hint.With(fmt.Errorf("request %s %s", store.ShortID(r.ID), why), "start the work again; it will ask anew")
}

// Decide answers the request with this id, and returns the grant that came with
// the answer, if any. Of several decisions at once, exactly one succeeds.
func Decide(db *store.DB, id string, d Decision) (*Grant, error) {
	var r Record
	var grant *Grant
	err := db.Write(func(tx store.Querier) (err error) {
		if r, err = Get(tx, id); err != nil {
			return err
		}
		if err := r.Decidable(db); err != nil {
			return err
		}
		r.Status, r.DecidedBy, r.Reason = Denied, d.By, d.Reason
		if d.Approve {
			r.Status = Approved
		}
		if err := r.settle(tx); err != nil || !d.Approve {
			return err
		}
		grant, err = r.extend(tx, d)
		return err
	})
	if err != nil {
		return nil, err
	}
	ring(db, r.Process)
	if grant != nil {
		wakeAll(db)
	}
	return grant, nil
}

// extend turns an approval into the grant that the decision asks for.
func (r *Record) extend(tx store.Querier, d Decision) (*Grant, error) {
	// An approval is only as good as the stored text that the person was shown.
	request, err := r.Request(tx)
	if err != nil || d.For == 0 {
		return nil, err
	}
	grant := newGrant(fmt.Sprintf("%s: %s", r.Action, r.Resource), r.Origin, d.By, d.For)
	return grant, grant.insert(tx, []Covered{{Step: r.Step, Request: request}})
}
