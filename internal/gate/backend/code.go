package backend

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/sandbox"
	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace"
)

//go:embed launch.py
var launchPython []byte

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

func preparePython(r *action.Request, m *Machine) error {
	if err := readCodeFile(r); err != nil {
		return err
	}
	return findPython(r, m)
}

func findPython(r *action.Request, m *Machine) (err error) {
	name := cmp.Or(m.Python, "python3")
	if filepath.Base(name) == name {
		r.Interpreter, err = m.Plan.LookPath(name, r.SearchPath)
	} else {
		r.Interpreter, err = filepath.Abs(name)
	}
	if err == nil {
		err = m.Plan.AddPython(r.Interpreter)
	}
	if err != nil {
		return hint.With(fmt.Errorf("there is no Python to run: %s", err.Error()), "install python3, or set CYBERBRAIN_PYTHON to the path of an interpreter")
	}
	return nil
}

func pythonCommand(r *action.Request) sandbox.Command {
	return sandbox.Command{
		Argv:  []string{r.Interpreter, "-I", "-B", "-u", sandbox.RunDir + "/launch.py"},
		Files: map[string][]byte{"launch.py": launchPython, "step.py": []byte(r.Code)},
	}
}

func prepareShell(r *action.Request, _ *Machine) error {
	err := readCodeFile(r)
	r.Interpreter = "/bin/sh"
	if line, ok := strings.CutPrefix(r.Code, "#!"); ok {
		line, _, _ = strings.Cut(line, "\n")
		r.Interpreter = text.Clip(strings.TrimSpace(line), 256)
	}
	return err
}

func shellCommand(r *action.Request) sandbox.Command {
	argv := []string{"/bin/sh", sandbox.RunDir + "/step.sh"}
	if strings.HasPrefix(r.Code, "#!") {
		argv = argv[1:]
	}
	return sandbox.Command{Argv: argv, Files: map[string][]byte{"step.sh": []byte(r.Code)}}
}
