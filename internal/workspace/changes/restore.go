package changes

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"

	"cyberbrain/internal/workspace"
)

// recaller returns the content that a path had in some state.
type recaller func(name string, s State) ([]byte, error)

func stagingDir(id string) string { return ".cyberbrain-" + id }

// restore takes each path from its Before, which is how now has it, to its
// After. All content is written aside first, so a full disk or a damaged
// snapshot stops it before any file is touched.
func (t *Tracker) restore(id string, now tree, work []Diff, recall recaller) (err error) {
	defer func() { err = cmp.Or(err, t.lower()) }()
	t.openUp(now, stagingDir(id))
	if err := t.dir.Mkdir(stagingDir(id), 0o700); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, t.dir.RemoveAll(stagingDir(id))) }()
	staged := func(i int) string { return path.Join(stagingDir(id), strconv.Itoa(i)) }
	for i, d := range work {
		if t.openUp(now, d.Path); needsContent(d) {
			if err := t.stage(staged(i), d, recall); err != nil {
				return fmt.Errorf("'%s': %w", d.Path, err)
			}
		}
	}
	for _, d := range slices.Backward(work) {
		if d.Before.Kind != Absent && d.Before.Kind != d.After.Kind {
			if err := t.remove(now, d.Path); err != nil {
				return err
			}
		}
	}
	for i, d := range work {
		if err := t.place(staged(i), d); err != nil {
			return err
		}
	}
	return nil
}

func needsContent(d Diff) bool {
	return (d.After.Kind == File || d.After.Kind == Link) && (d.Before.Kind != d.After.Kind || d.Before.Sum != d.After.Sum)
}

// openUp makes the folders above name writable, until lower.
func (t *Tracker) openUp(now tree, name string) {
	if name == "." {
		return
	}
	dir := path.Dir(name)
	t.openUp(now, dir)
	if _, done := t.lifted.modes[dir]; !done && now.at(dir).Kind == Folder {
		t.lift(dir, now.at(dir).Mode, 0o700)
	}
}

func (t *Tracker) stage(temp string, d Diff, recall recaller) error {
	content, err := recall(d.Path, d.After)
	if err != nil {
		return err
	}
	if d.After.Kind == Link {
		return t.dir.Symlink(string(content), temp)
	}
	file, err := t.dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if old, statErr := t.dir.Lstat(d.Path); err == nil && statErr == nil && d.Before.Kind == File {
		err = workspace.Inherit(file, old)
	}
	return cmp.Or(err, file.Chmod(d.After.Mode), file.Close())
}

func (t *Tracker) remove(now tree, name string) error {
	for _, e := range now.under(name) {
		if _, done := t.lifted.modes[e.path]; e.Kind == Folder && !done {
			t.lift(e.path, e.Mode, 0o700)
		}
	}
	err := t.dir.RemoveAll(name)
	for _, e := range now.under(name) {
		delete(t.lifted.modes, e.path)
	}
	return err
}

func (t *Tracker) place(temp string, d Diff) error {
	switch {
	case d.After.Kind == Folder:
		// Its mode comes last, with the lifted ones: it may forbid writing.
		t.lifted.modes[d.Path] = d.After.Mode
		if err := t.dir.Mkdir(d.Path, 0o700); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return t.chmod(d.Path, d.After.Mode|0o700)
	case needsContent(d):
		if err := t.dir.MkdirAll(path.Dir(d.Path), 0o777); err != nil {
			return err
		}
		return t.dir.Rename(temp, d.Path)
	case d.After.Kind == File:
		return t.dir.Chmod(d.Path, d.After.Mode)
	}
	return nil
}
