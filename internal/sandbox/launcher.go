package sandbox

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cyberbrain/internal/action"
)

const (
	maxSpares = 4
	// staleAfter is when a spare that nobody took gives way to a new one.
	staleAfter = 5 * time.Second
)

// Launcher starts sandboxes, ahead of time where it can.
type Launcher struct {
	// System returns the mounts that every sandbox has.
	System func() Plan

	bwrap    func() (string, error)
	proven   atomic.Bool
	warden   warden
	mu       sync.Mutex
	spares   []*spare
	closed   bool
	retiring sync.WaitGroup
}

type spare struct {
	profile Profile
	since   time.Time
	ready   chan struct{}
	box     *Box
	err     error
}

// NewLauncher returns a launcher. writable tells which real paths sandboxed
// code can write to: a bwrap found there, say in a project's venv, is passed over.
func NewLauncher(writable func(path string) bool) *Launcher {
	return &Launcher{System: sync.OnceValue(SystemPlan), bwrap: sync.OnceValues(func() (string, error) { return findBwrap(writable) })}
}

func findBwrap(writable func(string) bool) (string, error) {
	if runtime.GOOS != "linux" {
		return "", unavailable("run it on Linux, in a virtual machine or in WSL2", "Bubblewrap exists only on Linux, and this is %s", runtime.GOOS)
	}
	plan := Plan{root: "/"}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		target, links, err := plan.follow(filepath.Join(dir, "bwrap"))
		if err != nil || !filepath.IsAbs(dir) || !plan.isProgram(target) || writable(target) {
			continue
		}
		if !slices.ContainsFunc(links, func(link action.Mount) bool { return writable(link.Path) }) {
			return target, nil
		}
	}
	return "", unavailable("install the bubblewrap package, for example: sudo apt install bubblewrap", "bwrap was not found on PATH")
}

// Bwrap returns the path of the program that makes the sandboxes.
func (l *Launcher) Bwrap() (string, error) { return l.bwrap() }

func (l *Launcher) start(p Profile) (*Box, error) {
	bwrap, err := l.bwrap()
	if err != nil {
		return nil, err
	}
	box, err := start(&l.warden, bwrap, l.System().mounts, p)
	if err == nil {
		l.proven.Store(true)
	}
	return box, err
}

// Warm starts a sandbox for a later Take, unless one is there or too many are.
func (l *Launcher) Warm(p Profile) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.find(p) < 0 {
		l.addSpare(p)
	}
}

// Replenish is Warm for a server, after a call. It waits a moment, so that the
// start does not compete with the answer.
func (l *Launcher) Replenish(p Profile) {
	time.AfterFunc(2*time.Millisecond, func() { l.Warm(p) })
}

func (l *Launcher) addSpare(p Profile) {
	if l.closed {
		return
	}
	if len(l.spares) == maxSpares {
		if time.Since(l.spares[0].since) < staleAfter {
			return
		}
		l.retire(l.spares[0])
		l.spares = l.spares[1:]
	}
	s := &spare{profile: p, since: time.Now(), ready: make(chan struct{})}
	l.spares = append(l.spares, s)
	go func() {
		s.box, s.err = l.start(p)
		close(s.ready)
	}()
}

func (l *Launcher) find(p Profile) int {
	return slices.IndexFunc(l.spares, func(s *spare) bool { return reflect.DeepEqual(s.profile, p) })
}

// Check fails if sandboxes do not start on this machine, so that nobody is
// asked to approve what cannot run.
func (l *Launcher) Check(p Profile) error {
	if l.proven.Load() {
		return nil
	}
	box, err := l.Take(p)
	if err != nil {
		return err
	}
	s := &spare{profile: p, since: time.Now(), ready: make(chan struct{}), box: box}
	close(s.ready)
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.spares) < maxSpares {
		l.spares = append(l.spares, s)
	} else {
		l.retire(s)
	}
	return nil
}

// Take returns an unused sandbox whose profile and folders are those of p now.
func (l *Launcher) Take(p Profile) (*Box, error) {
	l.mu.Lock()
	var s *spare
	if i := l.find(p); i >= 0 {
		s = l.spares[i]
		l.spares = slices.Delete(l.spares, i, i+1)
	}
	l.mu.Unlock()
	if s != nil {
		if <-s.ready; s.err == nil && s.box.verify() == nil {
			return s.box, nil
		}
		l.retire(s)
	}
	box, err := l.start(p)
	if err != nil {
		return nil, err
	}
	if err := box.verify(); err != nil {
		box.Close()
		return nil, err
	}
	return box, nil
}

func (l *Launcher) retire(s *spare) {
	l.retiring.Go(func() {
		if <-s.ready; s.err == nil {
			s.box.Close()
		}
	})
}

// Close ends the sandboxes that nobody took.
func (l *Launcher) Close() {
	l.mu.Lock()
	for _, s := range l.spares {
		l.retire(s)
	}
	l.spares, l.closed = nil, true
	l.mu.Unlock()
	l.retiring.Wait()
	l.warden.dismiss()
}
