package changes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"cyberbrain/internal/hint"
)

const (
	maxEntries = 2_000_000
	maxPath    = 4096
)

// lifted remembers the modes of folders that we opened up to work in. Otherwise
// a step could hide a file by taking its owner's right to list the folder.
type lifted struct {
	mu    sync.Mutex
	modes map[string]fs.FileMode
}

// lift gives the owner some rights on a folder, until lower.
func (t *Tracker) lift(name string, mode, rights fs.FileMode) {
	if mode&rights == rights || t.chmod(name, mode|rights) != nil {
		return
	}
	t.lifted.mu.Lock()
	defer t.lifted.mu.Unlock()
	if _, known := t.lifted.modes[name]; !known {
		t.lifted.modes[name] = mode
	}
}

func (t *Tracker) chmod(name string, mode fs.FileMode) error {
	if name == "." {
		return os.Chmod(t.workspace, mode) // "." cannot be looked up in a closed folder
	}
	return t.dir.Chmod(name, mode)
}

// lower gives the lifted folders their modes, innermost first.
func (t *Tracker) lower() (err error) {
	for _, name := range slices.Backward(slices.SortedFunc(maps.Keys(t.lifted.modes), comparePaths)) {
		err = errors.Join(err, t.chmod(name, t.lifted.modes[name]))
	}
	clear(t.lifted.modes)
	return err
}

// scanner lists a tree without reading any file.
type scanner struct {
	*Tracker
	ctx     context.Context
	workers chan struct{}
	entries atomic.Int64
}

// listing is a folder's entries, and the listings of those that are folders.
type listing struct {
	entries  []entry
	children map[int]*listing
	failed   bool
}

func (t *Tracker) scan(ctx context.Context) (tree, error) {
	info, err := os.Lstat(t.workspace)
	if err != nil {
		return nil, err
	}
	s := &scanner{Tracker: t, ctx: ctx, workers: make(chan struct{}, runtime.GOMAXPROCS(0))}
	top := &listing{entries: []entry{entryOf(".", info)}}
	s.descend(t.dir.Root, top)
	if s.entries.Load() > maxEntries {
		return nil, hint.With(fmt.Errorf("%s has more than the limit of %d files", t.workspace, maxEntries), "use a narrower workspace")
	}
	if ctx.Err() == nil && top.children[0].failed {
		return nil, hint.With(fmt.Errorf("%s cannot be listed", t.workspace), "check its permissions")
	}
	return top.flatten(make(tree, 0, s.entries.Load()+1)), ctx.Err()
}

// descend lists the folders among l's entries, on other cores where one is free.
func (s *scanner) descend(dir *os.Root, l *listing) {
	var others sync.WaitGroup
	defer others.Wait()
	for i, e := range l.entries {
		if e.Kind != Folder {
			continue
		}
		if l.children == nil {
			l.children = map[int]*listing{}
		}
		child := new(listing)
		l.children[i] = child
		select {
		case s.workers <- struct{}{}:
			others.Go(func() {
				s.list(dir, e, child)
				<-s.workers
			})
		default:
			s.list(dir, e, child)
		}
	}
}

func (s *scanner) list(parent *os.Root, folder entry, l *listing) {
	if l.failed = true; len(folder.path) > maxPath || s.ctx.Err() != nil || s.entries.Load() > maxEntries {
		return
	}
	s.lift(folder.path, folder.Mode, 0o500)
	dir, err := parent.OpenRoot(path.Base(folder.path))
	if err != nil {
		return
	}
	defer dir.Close()
	file, err := dir.Open(".")
	if err != nil {
		return
	}
	infos, err := file.Readdir(0)
	if file.Close(); err != nil {
		return
	}
	prefix := strings.TrimPrefix(folder.path+"/", "./")
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	l.entries, l.failed = make([]entry, len(infos)), false
	for i, info := range infos {
		l.entries[i] = entryOf(prefix+info.Name(), info)
	}
	s.entries.Add(int64(len(infos)))
	s.descend(dir, l)
}

func (l *listing) flatten(into tree) tree {
	for i, e := range l.entries {
		if into = append(into, e); e.Kind != Folder {
			continue
		}
		if l.children[i].failed {
			into[len(into)-1].Keeping = Unreadable
		}
		into = l.children[i].flatten(into)
	}
	return into
}

func entryOf(name string, info fs.FileInfo) entry {
	e := entry{path: name, State: State{Mode: info.Mode() & modeBits}}
	switch {
	case info.IsDir():
		e.Kind = Folder
	case info.Mode().IsRegular():
		e.Kind, e.Size, e.stamp = File, info.Size(), stampOf(info)
	case info.Mode()&fs.ModeSymlink != 0:
		e.Kind, e.Mode, e.Size, e.stamp = Link, 0, info.Size(), stampOf(info)
	default:
		e.Kind, e.Keeping = Special, NoContent
	}
	return e
}
