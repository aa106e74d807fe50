package backend

import (
	"bytes"
	"cmp"
	"context"

	"cyberbrain/internal/action"
	"cyberbrain/internal/audit"
)

func prepareAuditLog(r *action.Request, _ *Machine) error {
	r.Limit = cmp.Or(r.Limit, 20)
	return nil
}

func auditLog(_ context.Context, job Job) error {
	// Buffered, so that a slow reader does not hold the store's one connection.
	var entries bytes.Buffer
	if err := audit.Tail(job.Store, &entries, job.Request.Limit); err != nil {
		return err
	}
	_, err := entries.WriteTo(job.Stdout)
	return err
}
