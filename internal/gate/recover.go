package gate

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/audit"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace"
	"cyberbrain/internal/workspace/changes"
)

// Tidy does what no daemon is there to do: it finishes what a crash left, and
// applies retention. Every command that opens the store calls it.
func (g *Gate) Tidy() error {
	if g.DB.IsAnothers() {
		return nil
	}
	return errors.Join(g.recoverWorkspaces(), g.recoverRequests(), g.applyRetention())
}

// ifFree calls fn with a context that ends as soon as fn would have to wait for a
// turn. That is no failure: whoever holds the turn is alive, and has tidied.
func ifFree(fn func(ctx context.Context, waiting func()) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if err := fn(ctx, cancel); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (g *Gate) recoverWorkspaces() error {
	watches, err := changes.Watches(g.DB)
	for _, w := range watches {
		if w.Request != "" {
			err = errors.Join(err, ifFree(func(ctx context.Context, waiting func()) error { return g.recoverWorkspace(ctx, w.Workspace, waiting) }))
		}
	}
	return err
}

// recoverWorkspace reviews the changes of an action that was never seen to end.
func (g *Gate) recoverWorkspace(ctx context.Context, path string, waiting func()) error {
	end, err := g.turns.Take(ctx, path, waiting)
	if err != nil {
		return err
	}
	defer end()
	watches, err := g.watchesOver(path)
	i := slices.IndexFunc(watches, func(w changes.Watch) bool { return w.Workspace == path && w.Request != "" })
	if err != nil || i < 0 {
		return err
	}
	// A dying process frees its locks a moment before its sandbox is killed.
	time.Sleep(100 * time.Millisecond)

	id := watches[i].Request
	record, err := approvals.Get(g.DB, id)
	if errors.Is(err, sql.ErrNoRows) {
		_, err = g.reviewAgain(path, id, everything, g.guardedValues(nil, secretNames(watches)), func(tx store.Querier, c changes.Change) error {
			return changes.End(tx, &changes.Record{ID: id, Workspace: path, Origin: undoOrigin, What: "an undo that was interrupted"}, c)
		})
		return err
	} else if err != nil {
		return err
	}
	request, err := record.Request(g.DB)
	if err != nil {
		return err
	}
	secrets := g.guardedValues(request.Secrets, secretNames(watches))
	secrets.Blind = slices.ContainsFunc(request.Secrets, func(name string) bool { return !g.isSet(name) })
	change, err := g.reviewAgain(path, id, request.MayChange, secrets, func(tx store.Querier, c changes.Change) error { return recordChange(tx, &record, c) })
	if err == nil && len(change.TakenBack) > 0 && g.Warn != nil {
		g.Warn(hint.With(fmt.Errorf("request %s was interrupted, and what it had changed that would make the host run code was taken back in %s: %s",
			store.ShortID(id), path, text.Join(change.TakenBackPaths())), "see it with: cyberbrain changes show %s", store.ShortID(id)))
	}
	return err
}

func (g *Gate) reviewAgain(path, id string, mayChange []string, secrets changes.Secrets, record func(store.Querier, changes.Change) error) (c changes.Change, err error) {
	// A workspace that is gone has nothing left to take back.
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && workspace.Real(path) == path {
		tracker, err := changes.Track(g.DB, path, secrets)
		if err == nil {
			c, err = tracker.After(id, mayChange)
			tracker.Close()
		}
		if err != nil {
			return c, fmt.Errorf("the changes that request %s left in %s could not be checked: %w", store.ShortID(id), path, err)
		}
	}
	return c, g.DB.Write(func(tx store.Querier) error { return record(tx, c) })
}

// recoverRequests closes the requests of processes that died.
func (g *Gate) recoverRequests() error {
	unfinished, err := approvals.Unfinished(g.DB)
	if err != nil {
		return err
	}
	for _, r := range unfinished {
		if approvals.Alive(g.DB, r.Process) {
			continue
		}
		if err := g.DB.Write(func(tx store.Querier) error { return abandon(tx, r.ID) }); err != nil {
			return err
		}
		approvals.Forget(g.DB, r.Process)
	}
	return nil
}

func abandon(tx store.Querier, id string) error {
	// Read again: its process may have moved it on before it ended.
	r, err := approvals.Get(tx, id)
	if err != nil {
		return err
	}
	if r.Outcome == approvals.Running {
		r.Outcome, r.Detail = approvals.Interrupted, "cyberbrain died while it ran, so it may have done part of its work"
	} else {
		r.Outcome, r.Detail = approvals.NotRun, approvals.ProcessGone
	}
	_, err = approvals.Finish(tx, &r, audit.Data{})
	return err
}
