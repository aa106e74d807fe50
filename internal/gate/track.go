package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cyberbrain/internal/secrets"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace/changes"
)

// turn is the right to work in a workspace.
type turn struct {
	end func()
	// secretNames are those that were passed to it, or to one that overlaps it.
	secretNames []string
}

// takeTurn waits for a workspace, and first finishes what a crash left in it.
func (g *Gate) takeTurn(ctx context.Context, workspace string, waiting func()) (*turn, error) {
	for {
		end, err := g.turns.Take(ctx, workspace, waiting)
		if err != nil {
			return nil, err
		}
		watches, err := g.watchesOver(workspace)
		// Whoever was writing here would hold the turn, were they alive.
		left := slices.IndexFunc(watches, func(w changes.Watch) bool { return w.Request != "" })
		if err == nil && left < 0 {
			return &turn{end, secretNames(watches)}, nil
		}
		if end(); err == nil {
			err = g.recoverWorkspace(ctx, watches[left].Workspace, waiting)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (g *Gate) watchesOver(workspace string) ([]changes.Watch, error) {
	watches, err := changes.Watches(g.DB)
	return slices.DeleteFunc(watches, func(w changes.Watch) bool { return !action.Overlap(w.Workspace, workspace) }), err
}

func secretNames(watches []changes.Watch, more ...string) []string {
	names := slices.Clone(more)
	for _, w := range watches {
		names = append(names, w.SecretNames()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// snapshot brings the workspace's snapshot up to date, if the action can write.
func (t *task) snapshot(ctx context.Context) (err error) {
	if !t.request.Writes() {
		return nil
	}
	if t.tracker, err = changes.Track(t.DB, t.request.Workspace, t.secrets); err == nil {
		err = t.tracker.Before(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("the workspace could not be snapshotted: %w", err)
	}
	return nil
}

// review finds what the action changed, whether or not it succeeded.
func (t *task) review(failure error) error {
	if t.tracker == nil {
		return failure
	}
	change, err := t.tracker.After(t.result.ID, t.request.MayChange)
	if err != nil {
		return hint.With(fmt.Errorf("its changes could not be checked: %w", err), "mend that; the next command tries again, and nothing else runs there until it works")
	}
	if t.result.Change = &change; len(change.TakenBack) == 0 {
		return failure
	}
	paths := text.Join(change.TakenBackPaths())
	cause, next := "it changed what would make the host run code", "if that is meant, list the path in may_change (for exec, --may-change)"
	if strings.Contains(paths, secrets.Mask) {
		cause, next = "it named a file with a secret", "use another name"
	}
	err = fmt.Errorf("%s, and that was taken back: %s", cause, paths)
	if failure != nil {
		err = fmt.Errorf("%w; %w", failure, err)
	}
	return hint.With(err, "%s; see it with: cyberbrain changes show %s", next, store.ShortID(t.result.ID))
}

// recordChange stores what a request changed, and ends the grants that trusted
// the workspace as it was.
func recordChange(tx store.Querier, r *approvals.Record, c changes.Change) error {
	row := &changes.Record{ID: r.ID, Workspace: r.Workspace, Origin: r.Origin, Step: r.Step, What: fmt.Sprintf("%s: %s", r.Action, r.Resource)}
	if err := changes.End(tx, row, c); err != nil || len(c.Diffs) == 0 {
		return err
	}
	return approvals.Lapse(tx, r)
}
