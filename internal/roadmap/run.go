package roadmap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/audit"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/store"
)

// Options are the choices of one run.
type Options struct {
	Scopes          policy.Scopes
	ApprovalTimeout time.Duration
	Jobs            int
	Restart         bool
}

// Reporter hears of a run as it goes, from several goroutines at once.
type Reporter interface {
	Began(*Roadmap)
	Note(step *Step, note string)
	Asked(*Step, approvals.Record)
	Started(*Step, approvals.Record)
	// Output returns where a step's output goes; Ended comes after its last write.
	Output(*Step) (stdout, stderr io.Writer)
	Ended(Outcome)
	Warn(error)
}

// Outcome is what became of one step in a run.
type Outcome struct {
	Step    *Step
	Status  Status
	Skipped bool
	// Result is nil for a step that did not reach the gate.
	Result *gate.Result
	Err    error
}

// Summary is the end of a run.
type Summary struct {
	Status Status
	// Steps are in the order of the file.
	Steps                                          []Outcome
	Executed, Skipped, Failed, Blocked, NotStarted int
}

const inFlightNote = "it was in flight when an earlier run crashed, and may have done part of its work"

// Load reads and validates one roadmap.
func Load(path, id string) (*Roadmap, error) {
	file, err := Read(path)
	if err != nil {
		return nil, err
	}
	return file.Roadmap(id)
}

// Run runs the steps that are left. An error means that none started. The summary,
// if there is one, says how far it got.
func Run(ctx context.Context, g *gate.Gate, id string, options Options, reporter Reporter) (*Summary, error) {
	// The file is read under the lock: a run that has just ended may have rewritten it.
	unlock, err := lockRun(ctx, g.DB, id)
	if err != nil {
		return nil, g.Refuse(Origin(id), err)
	}
	defer unlock()
	r, err := Load(g.Settings.RoadmapsFile(), id)
	if err != nil {
		return nil, g.Refuse(Origin(id), err)
	}
	if len(r.ordered) > 0 {
		g.Anticipate(r.Call(r.ordered[0], options.Scopes))
	}
	reporter.Began(r)
	states, err := r.prepare(g, options, reporter)
	if states == nil {
		return nil, g.Refuse(Origin(id), err)
	}
	summary := newScheduler(g, r, states, options, reporter).run(ctx)
	r.mirrorOrWarn(g.DB, states, reporter)
	return summary, g.Refuse(Origin(id), err)
}

func lockRun(ctx context.Context, db *store.DB, id string) (func(), error) {
	if err := db.MakeLockDir(); err != nil {
		return nil, err
	}
	// A status command holds the lock for an instant, so one try is not enough.
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	lock := runLock(db, id)
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, hint.With(fmt.Errorf("Roadmap '%s' is already running in another process", id), "wait for that run or stop it; it may be waiting for you: cyberbrain approvals pending")
	} else if err != nil {
		return nil, err
	}
	return func() { lock.Close() }, nil
}

// Runnable returns the states that a run would start from, or the reason why
// none would start.
func (r *Roadmap) Runnable(g *gate.Gate, restart bool) ([]State, error) {
	if r.Status == Cancelled {
		return nil, hint.With(fmt.Errorf("Roadmap '%s' is cancelled", r.ID), `to run it, set its "status" to "pending" in %s`, r.file.Path)
	}
	if len(r.Steps) == 0 {
		return nil, hint.With(fmt.Errorf("Roadmap '%s' has no steps, so nothing ran", r.ID), `list them under "steps" in %s`, r.file.Path)
	}
	if _, err := g.Policy(); err != nil {
		return nil, err
	}
	states, err := r.States(g, restart)
	if err != nil {
		return nil, r.Unavailable(err)
	}
	if overall(states) == Completed {
		return states, hint.With(fmt.Errorf("Roadmap '%s': nothing ran; all %d step(s) are already completed", r.ID, len(states)), "to run every step again, add --restart")
	}
	return states, nil
}

// Unavailable is the refusal of a run whose store cannot be used.
func (r *Roadmap) Unavailable(err error) error {
	for _, step := range r.ordered {
		if kind := step.Action(); kind != "" {
			return gate.Unavailable(kind, err)
		}
	}
	return err
}

func (r *Roadmap) prepare(g *gate.Gate, options Options, reporter Reporter) ([]State, error) {
	states, refusal := r.Runnable(g, options.Restart)
	if states == nil {
		return nil, refusal
	}
	skipped := 0
	for _, s := range states {
		switch {
		case s.Status == Completed:
			skipped++
			reporter.Note(s.Step, "skipped: "+s.Why)
		case s.InFlight:
			reporter.Note(s.Step, inFlightNote+"; a person must approve it again")
		case s.Why != "":
			reporter.Note(s.Step, "runs again: "+s.Why)
		}
	}
	err := g.DB.Write(func(tx store.Querier) error {
		if err := r.saveStates(tx, states); err != nil || refusal != nil {
			return err
		}
		return audit.Append(tx, "run.began", "", audit.Data{"origin": Origin(r.ID), "by": approvals.Person("run"), "steps": len(states), "skipped": skipped})
	})
	if err != nil {
		return nil, r.Unavailable(err)
	}
	return states, refusal
}

func (r *Roadmap) mirrorOrWarn(db *store.DB, states []State, reporter Reporter) {
	if err := r.mirror(db, states, overall(states)); err != nil {
		reporter.Warn(hint.With(fmt.Errorf("the statuses were not written to the roadmaps file: %w", err), "progress is safe in the store; see it with: cyberbrain status"))
	}
}

// call is the step as a call to the gate, given where it stands.
func (s *State) call(r *Roadmap, options Options) gate.Call {
	call := r.Call(s.Step, options.Scopes)
	call.ApprovalTimeout = options.ApprovalTimeout
	if s.InFlight {
		call.MustAsk = inFlightNote
	}
	return call
}
