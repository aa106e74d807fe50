package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
)

// Span is a run of changes seen as one.
type Span struct {
	// Workspace holds the workspaces of all the changes. Paths are relative to it.
	Workspace string
	Change
	// interrupted holds paths that something else edited between two of the changes.
	interrupted map[string]bool
	snapshots   map[string]*store.DB
}

// Combine opens changes in overlapping workspaces, given oldest first.
func Combine(db *store.DB, records []Record) (s *Span, err error) {
	s = &Span{Workspace: slices.MinFunc(records, func(a, b Record) int { return len(a.Workspace) - len(b.Workspace) }).Workspace,
		interrupted: map[string]bool{}, snapshots: map[string]*store.DB{}}
	net := map[string]Diff{}
	for _, r := range records {
		c, err := s.load(db, r)
		if err != nil {
			s.Close()
			return nil, err
		}
		for _, d := range c.Diffs {
			if earlier, ok := net[d.Path]; ok {
				s.interrupted[d.Path] = s.interrupted[d.Path] || earlier.After != d.Before
				d.Before = earlier.Before
			}
			net[d.Path] = d
		}
		s.TakenBack = append(s.TakenBack, c.TakenBack...)
	}
	s.Diffs = slices.DeleteFunc(slices.Collect(maps.Values(net)), func(d Diff) bool { return d.Before == d.After })
	sortDiffs(s.Diffs)
	return s, nil
}

func (s *Span) load(db *store.DB, r Record) (c Change, err error) {
	gone := hint.With(fmt.Errorf("the files of change %s are no longer kept", store.ShortID(r.ID)), "retention_days in policy.toml says how long they are")
	if !r.Kept {
		return c, gone
	}
	if s.snapshots[r.Workspace] == nil {
		snapshot, err := snapshotFormat.Open(snapshotPath(db, r.Workspace))
		if err != nil {
			return c, err
		}
		s.snapshots[r.Workspace] = snapshot
	}
	c, found, err := loadChange(s.snapshots[r.Workspace], r.ID)
	if err != nil || !found {
		return c, cmp.Or(err, gone)
	}
	if store.Digest(encodeChange(c)) != r.Digest {
		return c, fmt.Errorf("change %s does not match its record: %w", store.ShortID(r.ID), errDamaged)
	}
	prefix, err := filepath.Rel(s.Workspace, r.Workspace)
	for _, diffs := range [][]Diff{c.Diffs, c.TakenBack} {
		for i := range diffs {
			diffs[i].Path = path.Join(filepath.ToSlash(prefix), diffs[i].Path)
		}
	}
	return c, err
}

// Close releases the snapshots.
func (s *Span) Close() {
	for _, snapshot := range s.snapshots {
		snapshot.Close()
	}
}

func (s *Span) recall(name string, state State) (content []byte, err error) {
	for _, snapshot := range s.snapshots {
		if content, err = loadObject(snapshot, name, state); err == nil {
			break
		}
	}
	return content, err
}

// keeps is false for content that was kept, and dropped once it was known to hold a secret.
func (s *Span) keeps(state State) bool {
	for _, snapshot := range s.snapshots {
		if snapshot.QueryRow(`SELECT 1 FROM objects WHERE sum = ?`, state.Sum[:]).Scan(new(int)) == nil {
			return true
		}
	}
	return false
}

// Undo is the work that reverses a span.
type Undo struct {
	// Spared lists added folders that stay, because they now hold other files.
	Spared []string
	// Final lists the files that it removes and that are not kept, so it cannot be redone.
	Final []string

	span *Span
	work []Diff
}

// PlanUndo checks a span against the workspace as Before found it. It refuses
// if any path, but those in skip, cannot be put back without losing something.
func (t *Tracker) PlanUndo(s *Span, skip []string) (*Undo, error) {
	for _, name := range skip {
		if !slices.ContainsFunc(s.Diffs, func(d Diff) bool { return within(d.Path, name) }) {
			return nil, hint.With(fmt.Errorf("--skip '%s' names nothing in the change", name), "write the path as 'changes show' does")
		}
	}
	u := &Undo{span: s}
	var conflicts []conflict
	target := map[string]State{}
	lost := slices.IndexFunc(s.Diffs, func(d Diff) bool { return d.Before.isUnkeptFile() && !d.After.isUnkeptFile() })
	// Innermost first, so that a folder knows whether it will be empty.
	for _, d := range slices.Backward(s.Diffs) {
		now := t.seen.at(d.Path)
		stays := now.Kind == Folder && d.Before.Kind != Folder && slices.ContainsFunc(t.seen.under(d.Path)[1:], func(e entry) bool {
			after, restored := target[e.path]
			return !restored || after.Kind != Absent
		})
		switch {
		case withinAny(d.Path, skip) || now == d.Before:
		case stays && d.Before.Kind == Absent && d.After.Kind == Folder:
			u.Spared = append(u.Spared, d.Path)
		case now != d.After || s.interrupted[d.Path] || stays || now.Kind == Folder && now.Keeping != Kept:
			conflicts = append(conflicts, conflict{d.Path, "was edited since"})
		case d.Before.Keeping != Kept:
			conflicts = append(conflicts, conflict{d.Path, fmt.Sprintf("was not kept (%s)", d.Before.Keeping)})
		case needsContent(Diff{d.Path, now, d.Before}) && !s.keeps(d.Before):
			conflicts = append(conflicts, conflict{d.Path, fmt.Sprintf("was not kept (%s)", HoldsSecret)})
		case now.isUnkeptFile() && lost >= 0:
			conflicts = append(conflicts, conflict{d.Path, fmt.Sprintf("is not kept, and may be the only copy of '%s'", s.Diffs[lost].Path)})
		default:
			if now.isUnkeptFile() {
				u.Final = append(u.Final, d.Path)
			}
			target[d.Path], u.work = d.Before, append(u.work, Diff{d.Path, now, d.Before})
		}
	}
	slices.Reverse(u.work)
	for _, d := range u.work {
		parent, restored := target[path.Dir(d.Path)]
		if !restored {
			parent = t.seen.at(path.Dir(d.Path))
		}
		if d.After.Kind != Absent && (parent.Kind != Folder || parent.Keeping != Kept) {
			conflicts = append(conflicts, conflict{d.Path, "has lost its folder"})
		}
	}
	if len(conflicts) > 0 {
		return nil, refuse(conflicts)
	}
	if len(u.work) == 0 {
		return nil, errors.New("nothing to undo: those files are already as they were, or are skipped")
	}
	return u, nil
}

type conflict struct{ path, why string }

func refuse(conflicts []conflict) error {
	slices.SortFunc(conflicts, func(a, b conflict) int { return comparePaths(a.path, b.path) })
	var named, skips []string
	for _, c := range conflicts[:min(len(conflicts), 10)] {
		named, skips = append(named, fmt.Sprintf("'%s' %s", c.path, c.why)), append(skips, "--skip", c.path)
	}
	if more := len(conflicts) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return hint.With(fmt.Errorf("nothing was undone: %s", strings.Join(named, "; ")), "to undo the rest, add %s", text.Command(skips...))
}

// Apply carries out an undo. If it fails halfway, it puts back what it had done.
func (t *Tracker) Apply(id string, u *Undo) error {
	failure := t.restore(id, t.seen, u.work, u.span.recall)
	if failure == nil {
		return nil
	}
	err := t.snapshot.Write(func(tx store.Querier) error {
		now, err := t.read(context.Background(), tx, t.seen, t.secrets.Known)
		if err != nil {
			return err
		}
		ours := map[string]bool{}
		for _, d := range u.work {
			ours[d.Path] = true
		}
		back := slices.DeleteFunc(compare(now, t.seen), func(d Diff) bool { return !ours[d.Path] })
		if len(back) == 0 {
			return nil
		}
		return t.restore(id, now, back, func(name string, s State) ([]byte, error) { return t.recall(tx, name, s) })
	})
	if err != nil {
		return hint.With(fmt.Errorf("the undo stopped halfway: %w", errors.Join(failure, err)), "mend the cause, then run the same undo again")
	}
	return fmt.Errorf("nothing was undone: %w", failure)
}
