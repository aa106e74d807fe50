package workspace

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"syscall"

	"cyberbrain/internal/hint"
)

// Dir is an open workspace. No name passed to it can reach outside, through
// links or otherwise.
type Dir struct{ *os.Root }

// Open opens the workspace at a real path.
func Open(resolved string) (Dir, error) {
	root, err := os.OpenRoot(resolved)
	if err != nil {
		return Dir{}, hint.With(fmt.Errorf("cannot open the workspace: %w", err), "check that it exists and that you can read it")
	}
	if !isAt(root, resolved) {
		root.Close()
		return Dir{}, hint.With(fmt.Errorf("workspace %s was moved or replaced by a link", resolved), "check the folder, then run it again")
	}
	return Dir{root}, nil
}

// isAt catches a step in an enclosing workspace that swapped the folder for a
// link just now. Only on Linux do such steps run.
func isAt(root *os.Root, resolved string) bool {
	if runtime.GOOS != "linux" {
		return true
	}
	dir, err := root.Open(".")
	if err != nil {
		return false
	}
	defer dir.Close()
	opened, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", dir.Fd()))
	return err == nil && opened == resolved
}

// OpenRegular opens a regular file to read, following links that stay inside.
func (d Dir) OpenRegular(name string) (*os.File, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for ever.
	file, err := d.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, d.explain(name, err)
	}
	info, err := file.Stat()
	if err = cmp.Or(err, regular(name, info)); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// CheckTarget refuses a name that is anything but a regular file or, with
// mayBeNew, absent. A link is refused: the approval showed its name, not its target.
func (d Dir) CheckTarget(name string, mayBeNew bool) error {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if _, err := d.Readlink(dir); err == nil {
			return hint.With(fmt.Errorf("'%s' lies beyond the symbolic link '%s'", name, dir), "name the file by its real path inside the workspace")
		}
	}
	info, err := d.Lstat(name)
	if err == nil {
		return regular(name, info)
	}
	if mayBeNew && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return d.explain(name, err)
}

// Write replaces a regular file with what content yields, or creates it and
// its folders. On any failure the old file stays as it was.
func (d Dir) Write(name string, content io.Reader) error {
	if err := d.CheckTarget(name, true); err != nil {
		return err
	}
	if err := d.MkdirAll(path.Dir(name), 0o777); err != nil {
		return d.explain(name, err)
	}
	return d.replace(name, content)
}

// replace writes beside name and renames.
func (d Dir) replace(name string, content io.Reader) error {
	temp := path.Join(path.Dir(name), ".cyberbrain-"+rand.Text())
	file, err := d.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return d.explain(name, err)
	}
	if old, statErr := d.Lstat(name); statErr == nil && old.Mode().IsRegular() {
		err = Inherit(file, old)
	}
	if err == nil {
		_, err = io.Copy(file, content)
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = d.Rename(temp, name)
	}
	if err != nil {
		_ = d.Remove(temp)
	}
	return err
}

// Delete removes one regular file.
func (d Dir) Delete(name string) error {
	if err := d.CheckTarget(name, false); err != nil {
		return err
	}
	return d.explain(name, d.Remove(name))
}

func regular(name string, info fs.FileInfo) error {
	if info == nil || info.Mode().IsRegular() {
		return nil
	}
	kind := map[fs.FileMode]string{fs.ModeDir: "a folder", fs.ModeSymlink: "a symbolic link"}[info.Mode().Type()]
	return hint.With(fmt.Errorf("'%s' is %s, not a regular file", name, cmp.Or(kind, "a pipe, socket or device")),
		"file actions touch regular files only; for anything else use execute_shell")
}

func (d Dir) explain(name string, err error) error {
	pathErr, ok := errors.AsType[*fs.PathError](err)
	if !ok {
		return err
	}
	next := "check the path, which is relative to the workspace and may not leave it through a link"
	if errors.Is(err, fs.ErrPermission) {
		next = "check the permissions of the file and its folders"
	}
	return hint.With(fmt.Errorf("'%s' in workspace %s: %w", name, d.Name(), pathErr.Err), "%s", next)
}
