package gate

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"cyberbrain/internal/audit"
	"cyberbrain/internal/store"
	"cyberbrain/internal/workspace/changes"
)

const undoOrigin = "undo"

// everything is the may_change of an undo, which only puts back what was there.
var everything = []string{"."}

// Undone is what an undo did. Undoing its ID in turn redoes the changes.
type Undone struct {
	changes.Record
	*changes.Undo
}

// Undo reverses changes, given oldest first, on a person's word. It does all of
// it or nothing, and leaves out the paths in skip.
func (g *Gate) Undo(ctx context.Context, records []changes.Record, skip []string, by string, waiting func()) (*Undone, error) {
	done, err := g.undo(ctx, records, skip, by, waiting)
	return done, g.Refuse(undoOrigin, err)
}

func (g *Gate) undo(ctx context.Context, records []changes.Record, skip []string, by string, waiting func()) (*Undone, error) {
	span, err := changes.Combine(g.DB, records)
	if err != nil {
		return nil, err
	}
	defer span.Close()
	turn, err := g.takeTurn(ctx, span.Workspace, waiting)
	if err != nil {
		return nil, err
	}
	defer turn.end()
	tracker, err := changes.Track(g.DB, span.Workspace, g.guardedValues(nil, turn.secretNames))
	if err != nil {
		return nil, err
	}
	defer tracker.Close()
	if err := tracker.Before(ctx); err != nil {
		return nil, err
	}
	plan, err := tracker.PlanUndo(span, skip)
	if err != nil {
		return nil, err
	}

	done := &Undone{changes.Record{ID: uuid.NewString(), Workspace: span.Workspace, Origin: undoOrigin, What: "undo of " + store.ShortID(records[0].ID)}, plan}
	if len(records) > 1 {
		done.What += fmt.Sprintf(" and %d later", len(records)-1)
	}
	var ids []string
	for _, r := range records {
		ids = append(ids, r.ID)
	}
	err = g.DB.Write(func(tx store.Querier) error {
		if err := changes.Begin(tx, span.Workspace, done.ID, turn.secretNames); err != nil {
			return err
		}
		return audit.Append(tx, "undo", done.ID, audit.Data{"by": by, "changes": ids, "skipped": append([]string{}, skip...)})
	})
	if err != nil {
		return nil, err
	}
	failure := tracker.Apply(done.ID, plan)
	change, err := tracker.After(done.ID, everything)
	if err == nil {
		err = g.DB.Write(func(tx store.Querier) error { return changes.End(tx, &done.Record, change) })
	}
	if err != nil && failure == nil {
		return nil, fmt.Errorf("the files were put back, but that could not be recorded: %w", err)
	}
	return done, failure
}

// Patches describes a span with the secrets of their workspace masked.
func (g *Gate) Patches(span *changes.Span, detail bool, yield func(changes.Patch)) error {
	watches, err := g.watchesOver(span.Workspace)
	if err != nil {
		return err
	}
	known := g.guardedValues(nil, secretNames(watches)).Known
	return span.Patches(detail, func(p changes.Patch) {
		p.Path, p.Note, p.Diff = known.Hide(p.Path), known.Hide(p.Note), known.Hide(p.Diff)
		yield(p)
	})
}
