package backend

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/sandbox"
	"cyberbrain/internal/workspace"
)

// Argv is the back end of an execute_shell request that has a command and no code.
func Argv() Backend {
	return Backend{
		Prepare: func(r *action.Request, _ *Machine) (err error) {
			r.Files, err = hashNamedFiles(r)
			return err
		},
		Recheck: recheckNamedFiles,
		Command: func(r *action.Request) sandbox.Command { return sandbox.Command{Argv: r.Command, Stdin: r.Stdin} },
	}
}

// hashNamedFiles hashes the workspace files that the command names, as a word or
// as the value in --option=FILE.
func hashNamedFiles(r *action.Request) (files []action.File, err error) {
	if r.Workspace == "" {
		return nil, nil
	}
	var names []string
	for _, word := range r.Command {
		_, value, _ := strings.Cut(word, "=")
		for _, candidate := range []string{word, value} {
			if name, err := action.LocalPath(candidate); err == nil {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	err = inWorkspace(r, func(dir workspace.Dir) error {
		for _, name := range slices.Compact(names) {
			file, err := dir.OpenRegular(followInside(dir, name))
			if err != nil {
				continue // most words are not files
			}
			sum := sha256.New()
			_, err = io.Copy(sum, file)
			if file.Close(); err != nil {
				return err
			}
			files = append(files, action.File{Path: name, SHA256: hex.EncodeToString(sum.Sum(nil))})
		}
		return nil
	})
	return files, err
}

// followInside resolves links to /workspace/..., which lead somewhere only in the sandbox.
func followInside(dir workspace.Dir, name string) string {
	done := "."
	for rest, hops := strings.Split(name, "/"), 0; len(rest) > 0 && hops < 40; {
		next := path.Join(done, rest[0])
		target, err := dir.Readlink(next)
		if rest = rest[1:]; err != nil {
			done = next
			continue
		}
		if inside, ok := strings.CutPrefix(target+"/", action.WorkspaceDir+"/"); ok {
			done, target = ".", inside
		} else if path.IsAbs(target) {
			return name
		}
		rest, hops = append(strings.Split(target, "/"), rest...), hops+1
	}
	return done
}

func recheckNamedFiles(r *action.Request) error {
	now, err := hashNamedFiles(r)
	if err != nil {
		return err
	}
	for _, file := range slices.Concat(r.Files, now) {
		if !slices.Contains(r.Files, file) || !slices.Contains(now, file) {
			return hint.With(fmt.Errorf("'%s' changed after the request was made, so it is not what was approved", file.Path), "run the command again")
		}
	}
	return nil
}
