package roadmap

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace"
)

// splice replaces src[start:end].
type splice struct {
	start, end int
	with       string
}

var errEditedMeanwhile = errors.New("it kept changing while cyberbrain tried to update it")

// edit applies the splices that change returns for a fresh read of the file,
// atomically and under a lock. Every other byte stays.
func edit(path string, change func(*File) ([]splice, error)) error {
	lock := flock.New(filepath.Join(filepath.Dir(path), ".roadmaps.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	err := errEditedMeanwhile
	for attempt := 0; attempt < 5 && errors.Is(err, errEditedMeanwhile); attempt++ {
		err = editOnce(path, change)
	}
	return err
}

func editOnce(path string, change func(*File) ([]splice, error)) error {
	f, err := Read(path)
	if err != nil {
		return err
	}
	splices, err := change(f)
	if err != nil || len(splices) == 0 {
		return err
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return a.start - b.start })
	var edited []byte
	if mark, ok := bytes.CutSuffix(f.raw, f.src); ok {
		edited = slices.Clone(mark)
	}
	done := 0
	for _, s := range splices {
		edited = append(append(edited, f.src[done:s.start]...), s.with...)
		done = s.end
	}
	if edited = append(edited, f.src[done:]...); len(edited) > maxFile {
		return fmt.Errorf("%s would grow past its limit of 64 MiB", path)
	}
	return f.replace(edited)
}

// replace writes through a link, so that a file kept elsewhere stays there.
func (f *File) replace(content []byte) error {
	target := workspace.Real(f.Path)
	temp, err := os.OpenFile(filepath.Join(filepath.Dir(target), "."+filepath.Base(target)+".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if old, statErr := os.Stat(target); statErr == nil && err == nil {
		err = workspace.Inherit(temp, old)
	}
	if err = cmp.Or(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	// An editor does not take our lock.
	if now, err := text.ReadFile(target, maxFile); !bytes.Equal(now, f.raw) || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errEditedMeanwhile
	}
	if err := os.Rename(temp.Name(), target); err != nil {
		return err
	}
	// The store is about to say that the file holds these statuses.
	if dir, err := os.Open(filepath.Dir(target)); err == nil {
		_ = dir.Sync() // not every system can
		dir.Close()
	}
	return nil
}
