package approvals

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"cyberbrain/internal/action"
	"cyberbrain/internal/store"
)

// ProcessGone is the reason given for a request whose process died.
const ProcessGone = "the process that waited for it is gone"

// Process is this process as the other users of a store see it. It holds a lock
// for as long as it lives, and has a bell that a decision rings.
type Process struct {
	ID string

	db   *store.DB
	lock *flock.Flock

	listen sync.Once
	bell   io.ReadCloser
	mu     sync.Mutex
	rung   chan struct{}
}

// Join announces this process. Its requests can be decided until Leave.
func Join(db *store.DB) (*Process, error) {
	p := &Process{ID: uuid.NewString(), db: db, rung: make(chan struct{})}
	p.lock = processLock(db, p.ID)
	if err := db.MakeLockDir(); err != nil {
		return nil, err
	}
	return p, p.lock.Lock()
}

// Leave withdraws the announcement.
func (p *Process) Leave() {
	if p.bell != nil {
		p.bell.Close()
	}
	p.lock.Close()
	Forget(p.db, p.ID)
}

func processLock(db *store.DB, id string) *flock.Flock { return db.Lock("process", id) }
func bellPath(db *store.DB, id string) string          { return processLock(db, id).Path() + ".bell" }

// Alive reports whether the process with this id still runs. Unlike a PID, a
// lock cannot be mistaken after reuse, a reboot, or from another container.
func Alive(db *store.DB, id string) bool { return store.Held(processLock(db, id)) }

// Forget removes the files of a process that is gone.
func Forget(db *store.DB, id string) {
	_ = os.Remove(bellPath(db, id))
	_ = os.Remove(processLock(db, id).Path())
}

// wakeAll has every waiting request look for a grant again.
func wakeAll(db *store.DB) {
	waiting, _ := Unfinished(db) // each also looks by itself, a little later
	rung := map[string]bool{}
	for _, r := range waiting {
		if !rung[r.Process] {
			rung[r.Process] = true
			ring(db, r.Process)
		}
	}
}

// nextRing returns a channel that closes at the next ring, and how often to
// look without one: an approver can die between its commit and its ring.
func (p *Process) nextRing() (<-chan struct{}, time.Duration) {
	p.listen.Do(func() {
		if p.bell = hangBell(bellPath(p.db, p.ID)); p.bell != nil {
			go p.relay()
		}
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bell == nil {
		return p.rung, 100 * time.Millisecond
	}
	return p.rung, 2 * time.Second
}

func (p *Process) relay() {
	for rings := make([]byte, 256); ; {
		if _, err := p.bell.Read(rings); err != nil {
			return
		}
		p.mu.Lock()
		close(p.rung)
		p.rung = make(chan struct{})
		p.mu.Unlock()
	}
}

// Wait returns once the pending request r is decided, has expired or ctx has
// ended, with r updated. If grantable is set, a grant for it that is given
// meanwhile decides it too.
func (p *Process) Wait(ctx context.Context, r *Record, grantable *action.Request) error {
	for {
		rung, interval := p.nextRing()
		current, err := Get(p.db, r.ID)
		if err != nil {
			return err
		}
		if *r = current; r.Status != Pending {
			return nil
		}
		switch {
		case ctx.Err() != nil:
			r.Status, r.Reason = Cancelled, "interrupted while it waited"
		case r.overdue():
			r.Status, r.Reason = Expired, "nobody decided in time"
		case grantable != nil:
			if _, err := r.UseGrant(p.db, grantable); err != nil {
				return err
			}
		}
		if r.Status != Pending {
			return p.db.Write(r.settle)
		}
		select {
		case <-rung:
		case <-ctx.Done():
		case <-time.After(min(interval, time.Until(r.ExpiresAt.Time))):
		}
	}
}
