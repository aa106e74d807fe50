package workspace

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"cyberbrain/internal/store"
)

// Turns makes actions whose workspaces overlap wait for each other, across
// processes too. An action locks its own folder alone and shares the locks of
// the folders above it, always from the top, so no two can deadlock.
type Turns struct {
	db *store.DB
	// queues keep this process's own actions in order, without polling.
	queues sync.Map
}

// NewTurns returns the turns of one store.
func NewTurns(db *store.DB) *Turns { return &Turns{db: db} }

// Take waits for the workspace at a real path. It calls waiting, once, if the
// turn does not come at once.
func (t *Turns) Take(ctx context.Context, path string, waiting func()) (release func(), err error) {
	waiting = sync.OnceFunc(waiting)
	entry, _ := t.queues.LoadOrStore(path, make(chan struct{}, 1))
	queue := entry.(chan struct{})
	select {
	case queue <- struct{}{}:
	default:
		waiting()
		select {
		case queue <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	var held []*flock.Flock
	release = func() {
		for _, lock := range held {
			lock.Close()
		}
		<-queue
	}
	if err = t.db.MakeLockDir(); err != nil {
		release()
		return nil, err
	}
	var dirs []string
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	for _, dir := range slices.Backward(dirs) {
		lock := t.db.Lock("workspace", dir)
		held = append(held, lock)
		try := lock.TryRLock
		if dir == path {
			try = lock.TryLock
		}
		if err = poll(ctx, try, waiting); err != nil {
			release()
			return nil, err
		}
	}
	return release, nil
}

func poll(ctx context.Context, try func() (bool, error), waiting func()) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if got, err := try(); got || err != nil {
			return err
		}
		waiting()
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
