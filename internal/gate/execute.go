package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/sandbox"
	"cyberbrain/internal/store"
	"cyberbrain/internal/units"
)

// execute waits for the request's turn, spends its approval and runs it.
func (t *task) execute(ctx context.Context) error {
	if err := t.awaitTurn(ctx); err != nil {
		return err
	}
	if err := t.checkAgain(); err != nil {
		return err
	}
	var box *sandbox.Box
	if t.backend.Command != nil {
		var err error
		if box, err = t.launcher.Take(sandbox.ProfileOf(t.request)); err != nil {
			return err
		}
		defer box.Close()
	}
	if err := t.spend(ctx); err != nil {
		return err
	}

	t.call.Observer.Started(t.result.Record)
	t.stdout, t.stderr = newCapture(t.call.Stdout), newCapture(t.call.Stderr)
	started := time.Now()
	defer func() { t.result.Elapsed = time.Since(started) }()
	t.result.Outcome = approvals.Failed
	if box != nil {
		return t.runInSandbox(ctx, box)
	}
	return t.backend.Run(ctx, backend.Job{Request: t.request, Stdout: t.stdout, Store: t.DB})
}

func (t *task) awaitTurn(ctx context.Context) (err error) {
	if t.request.Workspace != "" {
		t.endTurn, err = t.turns.Take(ctx, t.request.Workspace, t.call.Observer.Idle)
	}
	if err == nil {
		err = t.call.Observer.Ready(ctx)
	}
	if ctx.Err() != nil {
		return t.interruptedEarly()
	}
	return err
}

func (t *task) interruptedEarly() error {
	return hint.With(fmt.Errorf("Approval cancelled/expired for action '%s': interrupted before it started", t.request.Action), "run it again")
}

// checkAgain repeats what may have changed during the waits.
func (t *task) checkAgain() (err error) {
	if t.policy, err = t.Policy(); err != nil {
		return err
	}
	if err := t.decide(); err != nil {
		return err
	}
	if t.result.Status == approvals.Allowed && t.decision.Effect != policy.Allow {
		return errAskAgain
	}
	if approved := t.request.Workspace; approved != "" {
		now, err := t.Workspaces.Resolve(approved)
		if err == nil && now != approved {
			err = hint.With(fmt.Errorf("workspace %s now leads to %s, which was not approved", approved, now), "check the folder, then run it again")
		}
		return err
	}
	return nil
}

// spend makes the start durable. From here on the approval is used up.
func (t *task) spend(ctx context.Context) error {
	if ctx.Err() != nil {
		return t.interruptedEarly()
	}
	err := t.write(func(tx store.Querier) error {
		if err := approvals.Spend(tx, &t.result.Record, t.sealed.Digest); err != nil {
			return err
		}
		return t.call.Observer.Starting(tx, t.result.ID)
	})
	switch {
	case errors.Is(err, approvals.ErrGrantEnded):
		return errAskAgain
	case err != nil:
		return Unavailable(t.request.Action, err)
	}
	return nil
}

func (t *task) runInSandbox(ctx context.Context, box *sandbox.Box) error {
	r := t.request
	command := t.backend.Command(r)
	command.Stdout, command.Stderr, command.Timeout, command.SearchPath = t.stdout, t.stderr, r.Limits.Timeout, r.SearchPath
	exit, err := box.Run(ctx, command)
	if err != nil {
		t.result.Outcome = approvals.NotRun
		return err
	}
	t.result.LimitHit = exit.Limit
	switch {
	case exit.Killed != nil && ctx.Err() != nil:
		t.result.Outcome = approvals.Stopped
		return hint.With(errors.New("it was interrupted, and all its processes were stopped"), "check what it left half done, then run it again")
	case exit.Killed != nil:
		t.result.Outcome = approvals.TimedOut
		return hint.With(fmt.Errorf("it timed out at the limit of %s%s", units.Duration(r.Limits.Timeout), aside(exit.Limit)),
			"if it needs longer, raise timeout_seconds in its payload")
	}
	t.result.ExitCode = &exit.Code
	switch {
	case exit.Code == 0:
		return nil
	case exit.Limit != "":
		return hint.With(fmt.Errorf("exit code %d: it %s", exit.Code, exit.Limit), "make it use less; memory can be raised with 'memory' in its payload")
	}
	return fmt.Errorf("exit code %d", exit.Code)
}
