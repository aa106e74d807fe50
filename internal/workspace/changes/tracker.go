package changes

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"cyberbrain/internal/secrets"
	"cyberbrain/internal/store"
	"cyberbrain/internal/workspace"
)

// Tracker follows one workspace through one action. Its user must hold the
// workspace's turn from Track to Close.
type Tracker struct {
	workspace string
	dir       workspace.Dir
	snapshot  *store.DB
	secrets   Secrets
	// seen is the workspace as last read.
	seen   tree
	lifted lifted
	// held has, in memory only, the guarded files that hold a secret.
	held map[[32]byte][]byte
}

// Change is what one action did.
type Change struct {
	Diffs []Diff
	// TakenBack is what it also did, and was reversed at once.
	TakenBack []Diff
}

// Track opens the snapshot of the workspace at a real path.
func Track(db *store.DB, path string, s Secrets) (t *Tracker, err error) {
	t = &Tracker{workspace: path, secrets: s, lifted: lifted{modes: map[string]fs.FileMode{}}, held: map[[32]byte][]byte{}}
	if info, err := os.Lstat(path); err == nil && info.IsDir() && workspace.Real(path) == path {
		t.lift(".", info.Mode()&modeBits, 0o500)
	}
	t.dir, err = workspace.Open(path)
	if err = cmp.Or(err, t.lower()); err != nil {
		return nil, err
	}
	if t.snapshot, err = snapshotFormat.Create(snapshotPath(db, path)); err != nil {
		t.dir.Close()
		return nil, err
	}
	if t.seen, err = loadTree(t.snapshot); err != nil {
		t.Close()
		return nil, fmt.Errorf("%s: %w", t.snapshot.Path, err)
	}
	return t, nil
}

// Close releases the workspace and its snapshot.
func (t *Tracker) Close() {
	t.snapshot.Close()
	t.dir.Close()
}

// Before brings the snapshot up to date, durably, ahead of an action.
func (t *Tracker) Before(ctx context.Context) error {
	return t.snapshot.Write(func(tx store.Querier) error {
		if err := t.screen(tx); err != nil {
			return err
		}
		now, err := t.read(ctx, tx, t.seen, t.secrets.Known)
		if err != nil {
			return err
		}
		return t.remember(tx, now)
	})
}

// After records what changed since Before under id, having taken back the
// guarded changes that mayChange does not list. It can be repeated after a crash.
func (t *Tracker) After(id string, mayChange []string) (c Change, err error) {
	err = t.snapshot.Write(func(tx store.Querier) error {
		var done bool
		if c, done, err = loadChange(tx, id); done || err != nil {
			return err
		}
		if err := t.dir.RemoveAll(stagingDir(id)); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
		forbidden := slices.Concat(t.secrets.Known, t.secrets.Given)
		now, err := t.read(context.Background(), tx, t.seen, forbidden)
		if err != nil {
			return err
		}
		c.Diffs = compare(t.seen, now)
		if reverse := t.guard(tx, now, c.Diffs, mayChange); len(reverse) > 0 {
			offending := now
			if err = t.takeBack(tx, id, offending, reverse); err != nil {
				return err
			}
			if now, err = t.read(context.Background(), tx, offending, forbidden); err != nil {
				return err
			}
			c.TakenBack = t.takenBack(reverse, offending, now)
			c.Diffs = compare(t.seen, now)
		}
		if !c.Empty() {
			if err := saveList(tx, id, encodeChange(c)); err != nil {
				return err
			}
		}
		return t.remember(tx, now)
	})
	return c, err
}

// Empty reports whether the action left no trace.
func (c Change) Empty() bool { return len(c.Diffs)+len(c.TakenBack) == 0 }

func (t *Tracker) remember(tx store.Querier, now tree) error {
	if slices.Equal(now, t.seen) {
		return nil
	}
	t.seen = now
	return saveList(tx, treeID, encodeTree(now))
}

// read scans the workspace, and keeps the content of the files that are not as in old.
func (t *Tracker) read(ctx context.Context, tx store.Querier, old tree, forbidden secrets.Set) (now tree, err error) {
	defer func() { err = cmp.Or(err, t.lower()) }()
	started := time.Now()
	if now, err = t.scan(ctx); err != nil {
		return nil, err
	}
	renamed := sync.OnceValue(func() map[stamp]bool { return secretStamps(old) })
	rest := old
	for i := range now {
		e := &now[i]
		for len(rest) > 0 && rest[0].path != e.path && comparePaths(rest[0].path, e.path) < 0 {
			rest = rest[1:]
		}
		var was entry
		if len(rest) > 0 && rest[0].path == e.path {
			was, rest = rest[0], rest[1:]
		}
		same := was.stamp == e.stamp && was.Kind == e.Kind && was.Size == e.Size && was.Mode == e.Mode
		switch {
		case e.Kind != File && e.Kind != Link:
		case same && was.Keeping == HoldsSecret:
			*e = was
			t.hold(*e)
		case same && !was.unsure:
			*e = was
		case ctx.Err() != nil:
			return nil, ctx.Err()
		default:
			suspect := t.secrets.Blind || t.secrets.Partial && (was.Keeping == HoldsSecret || renamed()[stamp{mtime: e.mtime, inode: e.inode}])
			if err := t.keep(tx, e, was, forbidden, suspect); err != nil {
				return nil, err
			}
			e.unsure = e.Keeping == Kept && e.ctime > started.Add(-tick(e.ctime)).UnixNano()
		}
	}
	return now, nil
}

// tick is longer than the step of the file system's clock. Whole seconds suggest a coarse one.
func tick(ctime int64) time.Duration {
	if ctime%int64(time.Second) == 0 {
		return 2100 * time.Millisecond
	}
	return 20 * time.Millisecond
}

// keep stores an entry's content, or notes why not.
func (t *Tracker) keep(tx store.Querier, e *entry, was entry, forbidden secrets.Set, suspect bool) error {
	var content []byte
	var err error
	if e.Size <= MaxKept {
		content, err = t.content(e)
	}
	sum := sha256.Sum256(content)
	switch {
	case e.Size > MaxKept || len(content) > MaxKept:
		e.Keeping = TooLarge
	case err != nil:
		e.Keeping = Unreadable
	case was.hasObject() && was.Sum == sum:
		e.Sum = sum
		return nil
	case suspect || holdsSecret(forbidden, content):
		e.Keeping = HoldsSecret
	default:
		e.Sum, e.Size = sum, int64(len(content))
		return saveObject(tx, sum, content)
	}
	e.Sum = sha256.Sum256(appendStamp(nil, e.stamp))
	t.hold(*e)
	return nil
}

// hold keeps a guarded file that holds a secret in memory, so that it can still be put back.
func (t *Tracker) hold(e entry) {
	if e.Keeping == HoldsSecret && e.Size < 1<<20 && t.held[e.Sum] == nil && mayBeGuarded(e.path) {
		if content, err := t.content(&e); err == nil {
			t.held[e.Sum] = content
		}
	}
}

// content reads a file, or the target of a link.
func (t *Tracker) content(e *entry) ([]byte, error) {
	if e.Kind == Link {
		target, err := t.dir.Readlink(e.path)
		return []byte(target), err
	}
	if e.Mode&0o400 == 0 && t.dir.Chmod(e.path, e.Mode|0o400) == nil {
		defer func() {
			_ = t.dir.Chmod(e.path, e.Mode)
			if info, err := t.dir.Lstat(e.path); err == nil {
				e.stamp = stampOf(info)
			}
		}()
	}
	file, err := t.dir.OpenRegular(e.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := bytes.NewBuffer(make([]byte, 0, e.Size+bytes.MinRead))
	_, err = content.ReadFrom(io.LimitReader(file, MaxKept+1))
	return content.Bytes(), err
}

// recall returns content that was kept or is held.
func (t *Tracker) recall(q store.Querier, name string, s State) ([]byte, error) {
	if content, ok := t.held[s.Sum]; ok {
		return content, nil
	}
	return loadObject(q, name, s)
}

// Mark tells, without reading a file, whether it may have changed.
type Mark struct {
	stamp
	size   int64
	unsure bool
}

// MarkOf marks a file that is about to be read.
func MarkOf(info fs.FileInfo) Mark {
	s := stampOf(info)
	return Mark{s, info.Size(), s.ctime > time.Now().Add(-tick(s.ctime)).UnixNano()}
}

// Holds reports whether the file that had this mark is certainly the same under a later one.
func (m Mark) Holds(later Mark) bool {
	return !m.unsure && m.stamp == later.stamp && m.size == later.size
}
