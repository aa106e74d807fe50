package roadmap

import (
	"context"
	"fmt"
	"slices"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/store"
)

// maxIdle bounds the steps that wait at once, for a person or a workspace.
const maxIdle = 100

// scheduler starts each step when its dependencies have succeeded. A step holds
// one of the job slots except while it is idle.
type scheduler struct {
	gate     *gate.Gate
	roadmap  *Roadmap
	states   []State
	options  Options
	reporter Reporter

	slots    chan struct{}
	ready    []*Step
	waits    []int
	outcomes []Outcome
	// blocker is, for each step, a step before it that did not succeed.
	blocker []*Step
}

func newScheduler(g *gate.Gate, r *Roadmap, states []State, options Options, reporter Reporter) *scheduler {
	n := len(states)
	return &scheduler{gate: g, roadmap: r, states: states, options: options, reporter: reporter,
		slots: make(chan struct{}, options.Jobs), waits: make([]int, n), outcomes: make([]Outcome, n), blocker: make([]*Step, n)}
}

func (s *scheduler) run(ctx context.Context) *Summary {
	var roots []*Step
	for i, step := range s.roadmap.Steps {
		s.outcomes[i] = Outcome{Step: step, Status: s.states[i].Status, Skipped: s.states[i].Status == Completed}
		if !s.outcomes[i].Skipped {
			s.outcomes[i].Status = Pending
		}
		if s.waits[i] = len(step.DependsOn); s.waits[i] == 0 {
			roots = append(roots, step)
		}
	}
	s.reach(roots)

	ended := make(chan Outcome)
	for active := 0; ; {
		slots := s.slots
		if len(s.ready) == 0 || active >= s.options.Jobs+maxIdle || ctx.Err() != nil {
			slots = nil
		}
		if slots == nil && active == 0 {
			break
		}
		select {
		case slots <- struct{}{}:
			step := s.ready[0]
			s.ready, active = s.ready[1:], active+1
			var next *Step
			if len(s.ready) > 0 {
				next = s.ready[0]
			}
			go s.runStep(ctx, step, next, ended)
		case outcome := <-ended:
			active--
			s.outcomes[outcome.Step.index] = outcome
			s.reach(s.release(outcome.Step))
		}
	}
	return s.summary()
}

// reach settles steps whose dependencies have all ended: each is queued, or is
// skipped or blocked and so ends at once.
func (s *scheduler) reach(steps []*Step) {
	for i := 0; i < len(steps); i++ {
		step := steps[i]
		switch blocker := s.blocker[step.index]; {
		case s.outcomes[step.index].Skipped:
		case blocker == nil:
			s.enqueue(step)
			continue
		default:
			s.block(step, blocker)
		}
		steps = append(steps, s.release(step)...)
	}
}

// enqueue keeps the queue in the order of the file.
func (s *scheduler) enqueue(step *Step) {
	at, _ := slices.BinarySearchFunc(s.ready, step, func(a, b *Step) int { return a.index - b.index })
	s.ready = slices.Insert(s.ready, at, step)
}

func (s *scheduler) block(step, blocker *Step) {
	err := hint.With(fmt.Errorf("Step '%s' is blocked: it depends on '%s', which did not succeed", step.ID, blocker.ID), "mend that step, then run again")
	s.states[step.index].Status = Blocked
	s.outcomes[step.index] = Outcome{Step: step, Status: Blocked, Err: err}
	s.reporter.Ended(s.outcomes[step.index])
}

// release returns the dependents for which step was the last dependency to end.
func (s *scheduler) release(step *Step) (reached []*Step) {
	blocker := s.blocker[step.index] // a skipped step passes on what blocks it
	if s.outcomes[step.index].Status != Completed {
		blocker = step
	}
	for _, dependent := range step.dependents {
		if s.blocker[dependent.index] == nil {
			s.blocker[dependent.index] = blocker
		}
		if s.waits[dependent.index]--; s.waits[dependent.index] == 0 {
			reached = append(reached, dependent)
		}
	}
	return reached
}

func (s *scheduler) summary() *Summary {
	sum := &Summary{Status: Completed, Steps: s.outcomes}
	var blocked []Outcome
	for _, outcome := range s.outcomes {
		switch {
		case outcome.Skipped:
			sum.Skipped++
		case outcome.Status == Completed:
			sum.Executed++
		case outcome.Status == Failed:
			sum.Failed++
		case outcome.Status == Blocked:
			sum.Blocked++
			blocked = append(blocked, outcome)
		default:
			sum.NotStarted++
		}
	}
	if sum.Failed+sum.Blocked+sum.NotStarted > 0 {
		sum.Status = Failed
	}
	if err := s.recordBlocked(blocked); err != nil {
		s.reporter.Warn(fmt.Errorf("the blocked steps could not be recorded: %w", err))
	}
	return sum
}

func (s *scheduler) recordBlocked(blocked []Outcome) error {
	if len(blocked) == 0 {
		return nil
	}
	return s.gate.DB.Write(func(tx store.Querier) error {
		for _, outcome := range blocked {
			if err := s.states[outcome.Step.index].save(tx, s.roadmap.ID); err != nil {
				return err
			}
			if err := gate.AuditRefusal(tx, Origin(s.roadmap.ID), outcome.Step.ID, outcome.Err); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *scheduler) runStep(ctx context.Context, step, next *Step, ended chan<- Outcome) {
	state := &s.states[step.index]
	observer := &stepObserver{scheduler: s, state: state, next: next, hasSlot: true}
	call := state.call(s.roadmap, s.options)
	call.Observer = observer
	call.Stdout, call.Stderr = s.reporter.Output(step)
	result := s.gate.Do(ctx, call)

	outcome := Outcome{Step: step, Status: Completed, Result: &result}
	if result.Err != nil {
		outcome.Status, outcome.Err = Failed, s.roadmap.Explain(step, result.Err, result.Ran())
	}
	if result.Outcome == approvals.Interrupted {
		state.Status, state.InFlight = Dispatched, true // its end never reached the store
	}
	s.reporter.Ended(outcome)
	// A long run must not hold every step's output; the store has it.
	result.Stdout, result.Stderr, result.Request = nil, nil, nil
	ended <- outcome
	observer.Idle()
}

// stepObserver keeps a step's slot and progress in line with its call.
type stepObserver struct {
	*scheduler
	state   *State
	hasSlot bool
	// next, if set, is a step that waits for a slot. Its sandbox starts while this one runs.
	next *Step
}

func (o *stepObserver) Asked(r approvals.Record) { o.reporter.Asked(o.state.Step, r) }

func (o *stepObserver) Started(r approvals.Record) {
	o.reporter.Started(o.state.Step, r)
	if o.next != nil {
		o.gate.Anticipate(o.roadmap.Call(o.next, o.options.Scopes))
	}
}

func (o *stepObserver) Idle() {
	if o.hasSlot {
		o.hasSlot = false
		<-o.slots
	}
}

func (o *stepObserver) Ready(ctx context.Context) error {
	if o.hasSlot {
		return nil
	}
	select {
	case o.slots <- struct{}{}:
		o.hasSlot = true
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (o *stepObserver) Starting(tx store.Querier, id string) error {
	started := *o.state
	started.Status, started.RequestID, started.InFlight = Dispatched, id, true
	return started.save(tx, o.roadmap.ID)
}

func (o *stepObserver) Ended(tx store.Querier, result gate.Result) error {
	s := o.state
	s.Status, s.RequestID, s.InFlight = Failed, result.ID, s.InFlight && !result.Ran()
	if result.Err == nil {
		s.Status, s.fingerprint, s.codeDigest = Completed, s.Step.fingerprint(result.Request.Workspace), store.Digest([]byte(result.Request.Code))
	}
	return s.save(tx, o.roadmap.ID)
}
