package backend

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/sandbox"
	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace"
)

// ReadScript reads a program as an editor saved it, whatever its byte-order
// mark and line ends.
func ReadScript(file io.Reader, name string) (string, error) {
	raw, err := text.ReadAll(file, name, action.MaxCode)
	if err != nil {
		return "", hint.With(err, "move data out of the code and into a file in the workspace")
	}
	code, err := text.Decode(raw, name)
	if err == nil && strings.TrimSpace(string(code)) == "" {
		err = hint.With(fmt.Errorf("%s is empty", name), "write the program first")
	}
	return strings.ReplaceAll(string(code), "\r\n", "\n"), err
}

// readCodeFile copies the file into the request, so a later edit cannot run.
func readCodeFile(r *action.Request) (err error) {
	if r.CodeFile == "" {
		return nil
	}
	if r.CodeFile, err = localPath(r, "code_file", r.CodeFile); err != nil {
		return err
	}
	return inWorkspace(r, func(dir workspace.Dir) error {
		file, err := dir.OpenRegular(r.CodeFile)
		if err != nil {
			return &action.FieldError{Key: "code_file", Err: err}
		}
		defer file.Close()
		r.Code, err = ReadScript(file, r.CodeFile)
		return err
	})
}

func preparePython(r *action.Request, m *Machine) (err error) {
	if err = readCodeFile(r); err == nil {
		r.Interpreter, err = m.FindPython(r)
	}
	return err
}

// FindPython returns the interpreter for a request, and mounts what it needs.
func (m *Machine) FindPython(r *action.Request) (python string, err error) {
	name := cmp.Or(m.Python, "python3")
	if filepath.Base(name) == name {
		python, err = m.Plan.LookPath(name, r.SearchPath)
	} else {
		python, err = filepath.Abs(name)
	}
	if err == nil {
		err = m.Plan.AddPython(python)
	}
	if err != nil {
		return "", hint.With(fmt.Errorf("there is no Python to run: %s", err.Error()),
			"install python3, or name an interpreter in CYBERBRAIN_PYTHON or in policy.toml")
	}
	return python, nil
}

// scriptPath is where a script believes that it lies, so that it finds its neighbours.
func scriptPath(r *action.Request, inline string) string {
	return path.Join(action.WorkspaceDir, cmp.Or(r.CodeFile, inline))
}

func pythonWorker(r *action.Request) sandbox.Worker {
	launcher := driver(r, "_cb_launch.py")
	return sandbox.Worker{Argv: launcher.Argv, Files: launcher.Files}
}

// driver runs one of our Python programs, isolated from the workspace's modules.
func driver(r *action.Request, name string, args ...string) sandbox.Command {
	return sandbox.Command{Argv: append([]string{r.Interpreter, "-I", "-B", "-u", sandbox.RunDir + "/" + name}, args...), Files: map[string][]byte{name: PythonFile(name)}}
}

func pythonCommand(r *action.Request) sandbox.Command {
	return sandbox.Command{Argv: []string{scriptPath(r, "__step__.py")}, Files: map[string][]byte{"__step__.py": []byte(r.Code)}}
}

func prepareShell(r *action.Request, _ *Machine) error {
	err := readCodeFile(r)
	r.Interpreter = "/bin/sh"
	if line, ok := strings.CutPrefix(r.Code, "#!"); ok {
		line, _, _ = strings.Cut(line, "\n")
		r.Interpreter = cmp.Or(text.Clip(strings.TrimSpace(line), 256), r.Interpreter)
	}
	return err
}

func shellCommand(r *action.Request) sandbox.Command {
	const approved = sandbox.RunDir + "/step.sh"
	c := sandbox.Command{Files: map[string][]byte{"step.sh": []byte(r.Code)}}
	// As the kernel reads a #! line: a program, and the rest as one argument.
	c.Argv = []string{strings.Fields(r.Interpreter)[0]}
	if argument := strings.TrimSpace(r.Interpreter[len(c.Argv[0]):]); argument != "" {
		c.Argv = append(c.Argv, argument)
	}
	switch {
	case r.Interpreter == "/bin/sh":
		c.Argv = append(c.Argv, "-c", ". "+approved, scriptPath(r, "step.sh"))
	case isUnchanged(r):
		// Bash cannot be told another BASH_SOURCE. No other action can write here now.
		c.Argv = append(c.Argv, scriptPath(r, ""))
	default:
		c.Argv = append(c.Argv, approved)
	}
	return c
}

// isUnchanged reports whether the code_file holds exactly the approved bytes.
func isUnchanged(r *action.Request) (same bool) {
	if r.CodeFile != "" {
		_ = withFile(r, r.CodeFile, func(file io.Reader) error {
			now, err := text.ReadAll(file, r.CodeFile, action.MaxCode)
			same = err == nil && string(now) == r.Code
			return nil
		})
	}
	return same
}
