package backend

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/settings"
	"cyberbrain/internal/units"
	"cyberbrain/internal/workspace"
)

const maxRead = 64 << 20

// localPath reads a path of the payload, which may also be the file's host path.
func localPath(r *action.Request, key, name string) (string, error) {
	if r.Workspace == "" {
		return "", &action.FieldError{Key: key, Err: hint.With(fmt.Errorf("'%s' is a path in the workspace, and the payload names none", key),
			`add "workspace": "NAME" to the payload`)}
	}
	if strings.HasSuffix(name, "/") {
		return "", &action.FieldError{Key: key, Err: hint.With(fmt.Errorf("'%s' names a folder", name), "name a file")}
	}
	if host := filepath.Clean(settings.ExpandHome(name)); filepath.IsAbs(host) {
		if host = filepath.Join(workspace.Real(filepath.Dir(host)), filepath.Base(host)); action.Within(host, r.Workspace) {
			name, _ = filepath.Rel(r.Workspace, host)
		}
	}
	local, err := action.LocalPath(name)
	if err != nil {
		return "", &action.FieldError{Key: key, Err: err}
	}
	return local, nil
}

func inWorkspace(r *action.Request, fn func(workspace.Dir) error) error {
	dir, err := workspace.Open(r.Workspace)
	if err != nil {
		return err
	}
	defer dir.Close()
	return fn(dir)
}

func preparePath(r *action.Request, _ *Machine) error {
	local, err := localPath(r, "path", r.Path)
	if err == nil {
		r.Path = local
	}
	return err
}

func checkRead(r *action.Request) error {
	return withFile(r, r.Path, func(io.Reader) error { return nil })
}

func readFile(_ context.Context, job Job) error {
	return withFile(job.Request, job.Request.Path, func(file io.Reader) error {
		_, err := io.Copy(job.Stdout, file)
		return err
	})
}

func withFile(r *action.Request, name string, fn func(io.Reader) error) error {
	return inWorkspace(r, func(dir workspace.Dir) error {
		file, err := dir.OpenRegular(name)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if info.Size() > maxRead {
			return hint.With(fmt.Errorf("'%s' is larger than the limit of %s for read_file", name, units.Size(maxRead)), "read part of it with execute_shell")
		}
		return fn(io.LimitReader(file, info.Size()))
	})
}

func checkTarget(r *action.Request) error {
	return inWorkspace(r, func(dir workspace.Dir) error { return dir.CheckTarget(r.Path, r.Action != action.DeleteFile) })
}

func writeFile(_ context.Context, job Job) error {
	r := job.Request
	return inWorkspace(r, func(dir workspace.Dir) error { return dir.Write(r.Path, strings.NewReader(r.Content)) })
}

func deleteFile(_ context.Context, job Job) error {
	return inWorkspace(job.Request, func(dir workspace.Dir) error { return dir.Delete(job.Request.Path) })
}
