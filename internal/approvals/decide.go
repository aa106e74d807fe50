package approvals

import (
	"cmp"
	"fmt"
	"strings"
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
	// Rest also grants what the same process goes on to ask in the same workspace.
	Rest bool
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
	if err != nil || d.For == 0 && !d.Rest {
		return nil, err
	}
	if d.Rest {
		if !r.HasRest() {
			return nil, hint.With(fmt.Errorf("--rest is for a request from run or mcp, and %s is from %s", store.ShortID(r.ID), r.Origin), "approve it without --rest")
		}
		grant := newGrant(fmt.Sprintf("the rest of what this %s asks in %s, but for hosts, secrets and may_change",
			map[bool]string{true: "mcp process", false: "run"}[r.Origin == "mcp"], cmp.Or(r.Workspace, "no workspace")), r.Origin, d.By, min(cmp.Or(d.For, MaxRest), MaxRest))
		grant.process, grant.workspace = r.Process, r.Workspace
		return grant, grant.insert(tx, nil)
	}
	covers := fmt.Sprintf("%s: %s", r.Action, r.Resource)
	if request.Agent != nil && request.Agent.Install == "" {
		covers = fmt.Sprintf("this version of %s, with any arguments", r.Step)
	}
	grant := newGrant(covers, r.Origin, d.By, d.For)
	return grant, grant.insert(tx, []Covered{{Step: r.Step, Request: request}})
}

// MaxRest is the longest that approving the rest lasts.
const MaxRest = time.Hour

// HasRest reports whether the request comes from one run or one mcp client.
func (r *Record) HasRest() bool { return r.fromRoadmap() || r.Origin == "mcp" }

func (r *Record) fromRoadmap() bool { return strings.HasPrefix(r.Origin, "roadmap:") }
