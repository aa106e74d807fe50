package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/sandbox"
	"cyberbrain/internal/store"
	"cyberbrain/internal/workspace/changes"
)

// execute waits for the request's turn, spends its approval and runs it.
func (t *task) execute(ctx context.Context) error {
	if err := t.awaitTurn(ctx); err != nil {
		return err
	}
	if err := t.checkAgain(); err != nil {
		return err
	}
	if err := t.snapshot(ctx); err != nil {
		return err
	}
	var box *sandbox.Box
	if t.backend.Command != nil {
		var err error
		if box, err = t.launcher.Take(t.profile()); err != nil {
			return err
		}
		defer box.Close()
		if t.Serving {
			defer t.launcher.Replenish(t.profile())
		}
	}
	if err := t.spend(ctx); err != nil {
		return err
	}
	t.call.Observer.Started(t.result.Record)
	return t.review(t.run(ctx, box))
}

func (t *task) awaitTurn(ctx context.Context) (err error) {
	t.turn = &turn{end: func() {}}
	if t.request.Workspace != "" {
		t.turn, err = t.takeTurn(ctx, t.request.Workspace, t.call.Observer.Idle)
	}
	if err == nil {
		t.secrets = t.guardedValues(t.confidential(), t.turn.secretNames)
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
	if approved := t.request.Workspace; approved != "" && t.call.OwnFolder == "" {
		now, err := t.Workspaces.Resolve(approved)
		if err == nil && now != approved {
			err = hint.With(fmt.Errorf("workspace %s now leads to %s, which was not approved", approved, now), "check the folder, then run it again")
		}
		if err != nil {
			return err
		}
	}
	if t.backend.Recheck != nil {
		return t.backend.Recheck(t.request)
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
		if t.tracker != nil {
			if err := changes.Begin(tx, t.request.Workspace, t.result.ID, secretNames(nil, slices.Concat(t.turn.secretNames, t.request.Secrets)...)); err != nil {
				return err
			}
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
