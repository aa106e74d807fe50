package brainstem

import (
	"context"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/store"
)

// watcher follows one of the server's calls to the gate.
type watcher struct {
	gate.Unobserved
	server *Server
	// tell hears that a request waits, and then once how it was decided.
	tell   func(id string, status approvals.Status)
	cancel context.CancelFunc
	// waiting is the request that was told as pending, and disarm ends its tie to a shutdown.
	waiting string
	disarm  func() bool
	hasSlot bool
}

// watch returns an observer, and the context for its call.
func (s *Server) watch(ctx context.Context, tell func(string, approvals.Status)) (*watcher, context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	return &watcher{server: s, tell: tell, cancel: cancel}, ctx
}

func (w *watcher) Asked(r approvals.Record) {
	w.waiting, w.disarm = r.ID, context.AfterFunc(w.server.draining, w.cancel)
	w.server.Log.Info("approval.pending", "request", store.ShortID(r.ID), "action", r.Action, "file", r.Step)
	w.server.Asked(r)
	if w.tell != nil {
		w.tell(r.ID, approvals.Pending)
	}
}

func (w *watcher) Ready(ctx context.Context) error {
	if w.hasSlot {
		return nil
	}
	select {
	case w.server.running <- struct{}{}:
		w.hasSlot = true
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *watcher) Started(r approvals.Record) { w.settle(r) }

func (w *watcher) settle(r approvals.Record) {
	if w.waiting == "" {
		return
	}
	if w.disarm(); r.Status.Permits() {
		r.Status = approvals.Approved
	}
	if w.tell != nil {
		w.tell(w.waiting, r.Status)
	}
	w.waiting = ""
}

func (w *watcher) close() {
	if w.disarm != nil {
		w.disarm()
	}
	if w.cancel(); w.hasSlot {
		<-w.server.running
	}
}
