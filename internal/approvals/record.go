// Package approvals keeps the life of each request: who decided it and how it
// ended. A decision names one digest, is made once and is spent once; every
// change here is audited in the transaction that makes it.
package approvals

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"time"

	"cyberbrain/internal/action"
	"cyberbrain/internal/audit"
	"cyberbrain/internal/store"
)

// Status is the decision on a request.
type Status string

// The decisions. The first three let the action start.
const (
	Approved  Status = "approved" // by a person
	Granted   Status = "granted"  // by a grant
	Allowed   Status = "allowed"  // by the policy
	Pending   Status = "pending"
	Denied    Status = "denied"
	Expired   Status = "expired"
	Cancelled Status = "cancelled"
	Refused   Status = "refused" // by the gate, with nobody asked
)

// Permits reports whether the action may start.
func (s Status) Permits() bool { return s == Approved || s == Granted || s == Allowed }

// Outcome is what became of the action.
type Outcome string

// The outcomes. Only Succeeded is a success.
const (
	Running     Outcome = "running"
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"
	TimedOut    Outcome = "timed out"
	Stopped     Outcome = "stopped"     // on a signal, or because the caller left
	Interrupted Outcome = "interrupted" // its process died, so the result is unknown
	NotRun      Outcome = "not run"
)

// Record is one request.
type Record struct {
	ID         string      `json:"id"`
	Action     action.Kind `json:"action"`
	Identity   string      `json:"identity"`
	Resource   string      `json:"resource"`
	Digest     string      `json:"digest"`
	Status     Status      `json:"status"`
	CreatedAt  store.Time  `json:"created_at"`
	ExpiresAt  store.Time  `json:"expires_at"`
	Workspace  string      `json:"workspace,omitempty"`
	Origin     string      `json:"origin,omitempty"`
	Step       string      `json:"step,omitempty"`
	Note       string      `json:"note,omitempty"`
	DecidedAt  store.Time  `json:"decided_at,omitzero"`
	DecidedBy  string      `json:"decided_by,omitempty"`
	Reason     string      `json:"reason,omitempty"`
	GrantID    string      `json:"grant_id,omitempty"`
	Outcome    Outcome     `json:"result,omitempty"`
	ExitCode   *int        `json:"exit_code,omitempty"`
	Detail     string      `json:"detail,omitempty"`
	FinishedAt store.Time  `json:"finished_at,omitzero"`
	Grantable  string      `json:"-"`
	Process    string      `json:"-"`
}

const recordColumns = `id, action, identity, resource, digest, status, created_at, expires_at, workspace, origin, step, note,
	decided_at, decided_by, reason, grant_id, outcome, exit_code, detail, finished_at, grantable, process`

func (r *Record) fields() []any {
	return []any{&r.ID, &r.Action, &r.Identity, &r.Resource, &r.Digest, &r.Status, &r.CreatedAt, &r.ExpiresAt, &r.Workspace, &r.Origin, &r.Step, &r.Note,
		&r.DecidedAt, &r.DecidedBy, &r.Reason, &r.GrantID, &r.Outcome, &r.ExitCode, &r.Detail, &r.FinishedAt, &r.Grantable, &r.Process}
}

func records(q store.Querier, where string, args ...any) ([]Record, error) {
	return store.All(q, (*Record).fields, `SELECT `+recordColumns+` FROM requests `+where, args...)
}

// Get returns the request with exactly this id.
func Get(q store.Querier, id string) (Record, error) {
	var r Record
	err := q.QueryRow(`SELECT `+recordColumns+` FROM requests WHERE id = ?`, id).Scan(r.fields()...)
	return r, err
}

// Find returns the one request whose id starts with prefix.
func Find(q store.Querier, prefix string) (Record, error) {
	id, err := store.FullID(q, "requests", prefix, "request", "approvals history")
	if err != nil {
		return Record{}, err
	}
	return Get(q, id)
}

// Request returns all that was asked, checked against the digest.
func (r *Record) Request(q store.Querier) (*action.Request, error) {
	body, err := store.Document(q, r.Digest)
	if err != nil {
		return nil, err
	}
	return action.Unseal(body)
}

// History lists the requests and refusals of a period, oldest first.
func History(q store.Querier, period store.Period) ([]Record, error) {
	return records(q, `WHERE created_at BETWEEN ? AND ? ORDER BY rowid`, period.Bounds()...)
}

// Unfinished lists the requests that wait or run, or did when their process died.
func Unfinished(q store.Querier) ([]Record, error) {
	all, err := records(q, `INDEXED BY requests_open WHERE finished_at = ''`)
	slices.SortFunc(all, func(a, b Record) int { return a.CreatedAt.Compare(b.CreatedAt.Time) })
	return all, err
}

// Waiting lists the requests that can be decided now, oldest first.
func Waiting(db *store.DB) ([]Record, error) {
	all, err := Unfinished(db)
	return slices.DeleteFunc(all, func(r Record) bool { return r.Decidable(db) != nil }), err
}

// Create stores a new request with its canonical body. judged is what the gate
// found, for the audit. A request that is already decided has that audited too.
func Create(tx store.Querier, r *Record, body []byte, judged audit.Data) error {
	if err := store.PutDocument(tx, r.Digest, body); err != nil {
		return err
	}
	if r.Status != Pending {
		r.DecidedAt = store.Now()
	}
	if _, err := tx.Exec(`INSERT INTO requests (`+recordColumns+`) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)`, r.fields()...); err != nil {
		return err
	}
	judged["identity"], judged["action"], judged["digest"] = r.Identity, r.Action, r.Digest
	judged["workspace"], judged["origin"], judged["step"] = r.Workspace, r.Origin, r.Step
	if err := audit.Append(tx, "requested", r.ID, judged); err != nil || r.Status == Pending {
		return err
	}
	return r.auditDecision(tx)
}

func (r *Record) auditDecision(tx store.Querier) error {
	return audit.Append(tx, string(r.Status), r.ID, audit.Data{"digest": r.Digest, "by": r.DecidedBy, "reason": r.Reason, "grant": r.GrantID})
}

// settle stores the decision in r, unless another got there first; then r
// becomes that one.
func (r *Record) settle(tx store.Querier) error {
	r.DecidedAt = store.Now()
	won, err := changed(tx, `UPDATE requests SET status = ?, decided_at = ?, decided_by = ?, reason = ?, grant_id = ? WHERE id = ? AND status = 'pending'`,
		r.Status, r.DecidedAt, r.DecidedBy, r.Reason, r.GrantID, r.ID)
	if err != nil {
		return err
	}
	if !won {
		*r, err = Get(tx, r.ID)
		return err
	}
	return r.auditDecision(tx)
}

// ErrGrantEnded means that a grant was revoked, lapsed or expired between
// covering a request and the start of its action.
var ErrGrantEnded = errors.New("its grant ended before it started")

// Spend uses up the permission for the request with this id and digest, and
// audits the start. It succeeds once.
func Spend(tx store.Querier, r *Record, digest string) error {
	spent, err := changed(tx, `UPDATE requests SET outcome = 'running'
		WHERE id = ? AND digest = ? AND status IN ('approved', 'granted', 'allowed') AND outcome = ''`, r.ID, digest)
	if err != nil {
		return err
	}
	if !spent {
		return fmt.Errorf("request %s holds no unspent approval for this digest", store.ShortID(r.ID))
	}
	if r.Status == Granted {
		live, err := changed(tx, `UPDATE grants SET uses = uses + 1 WHERE id = ?2 AND `+liveGrant, store.Now(), r.GrantID)
		if err != nil || !live {
			return cmp.Or(err, ErrGrantEnded)
		}
	}
	return audit.Append(tx, "started", r.ID, audit.Data{"digest": digest})
}

// Finish closes a request with the outcome, exit code and detail in r, and
// audits them together with result. It reports false if it was closed already.
func Finish(tx store.Querier, r *Record, result audit.Data) (bool, error) {
	r.FinishedAt = store.Now()
	open, err := changed(tx, `UPDATE requests SET outcome = ?, exit_code = ?, detail = ?, finished_at = ? WHERE id = ? AND finished_at = ''`,
		r.Outcome, r.ExitCode, r.Detail, r.FinishedAt, r.ID)
	if err != nil || !open {
		return false, err
	}
	switch {
	case r.Status == Pending:
		r.Status, r.Reason = Cancelled, r.Detail
		return true, r.settle(tx)
	case !r.Status.Permits():
		return true, nil // the decision was its last event
	}
	result["outcome"], result["detail"] = r.Outcome, r.Detail
	if r.ExitCode != nil {
		result["exit_code"] = *r.ExitCode
	}
	return true, audit.Append(tx, "finished", r.ID, result)
}

func changed(tx store.Querier, statement string, args ...any) (bool, error) {
	result, err := tx.Exec(statement, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// Person names the OS user of this process and the channel they acted through.
func Person(channel string) string {
	name := "uid " + strconv.Itoa(os.Getuid())
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	return name + " via " + channel
}

func (r *Record) overdue() bool { return !time.Now().Round(0).Before(r.ExpiresAt.Time) }
