package gate

import (
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/audit"
	"cyberbrain/internal/store"
)

// Recover closes the requests of processes that died.
func (g *Gate) Recover() error {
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
