package gate

import (
	"context"
	"errors"
	"time"

	"cyberbrain/internal/audit"
	"cyberbrain/internal/store"
	"cyberbrain/internal/workspace/changes"
)

// applyRetention drops old outputs and snapshots. Requests and the audit stay.
func (g *Gate) applyRetention() error {
	p, err := g.Policy()
	if err != nil {
		return nil // a broken policy must not fall back to deleting; its users report it
	}
	cutoff := store.Time{Time: time.Now().Add(-p.Retention)}
	// Waiting a little lets one sweep drop a batch, instead of each command dropping one row.
	overdue := store.Time{Time: cutoff.Add(-min(time.Hour, p.Retention/100))}
	if err := g.dropOutputs(overdue, cutoff); err != nil {
		return err
	}
	stale, err := changes.Stale(g.DB, overdue)
	for _, workspace := range stale {
		err = errors.Join(err, ifFree(func(ctx context.Context, waiting func()) error {
			end, err := g.turns.Take(ctx, workspace, waiting)
			if err != nil {
				return err
			}
			defer end()
			return changes.Expire(g.DB, workspace, cutoff)
		}))
	}
	return err
}

func (g *Gate) dropOutputs(overdue, cutoff store.Time) error {
	// Rows are in order of age, so the first tells whether there is anything to do.
	oldest, err := store.All(g.DB, store.Column[store.Time], `SELECT created_at FROM outputs ORDER BY rowid LIMIT 1`)
	if err != nil || len(oldest) == 0 || !oldest[0].Before(overdue.Time) {
		return err
	}
	return g.DB.Write(func(tx store.Querier) error {
		_, err := tx.Exec(`UPDATE requests SET output_dropped = 1 WHERE id IN (SELECT request_id FROM outputs WHERE created_at < ?1);
			DELETE FROM outputs WHERE created_at < ?1`, cutoff)
		if err != nil {
			return err
		}
		return audit.Append(tx, "retention", "", audit.Data{"dropped": "outputs", "before": cutoff})
	})
}
