package backend

import (
	"embed"
	"encoding/json"
	"path/filepath"
	"sync"

	"cyberbrain/internal/action"
	"cyberbrain/internal/sandbox"
	"cyberbrain/internal/secrets"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
)

//go:embed python/*.py
var pythonFiles embed.FS

// PythonFile returns one of the embedded Python files.
func PythonFile(name string) []byte {
	content, _ := pythonFiles.ReadFile("python/" + name) // the names are our own
	return content
}

var hostFiles = sync.OnceValue(func() map[string][]byte {
	files := map[string][]byte{}
	for _, name := range []string{"_cb_launch.py", "_cb_host.py", "_cb_storage.py", "_cb_describe.py", "basic_agent.py"} {
		files[name] = PythonFile(name)
	}
	return files
})

// HostVersion changes whenever the agent host does.
var HostVersion = sync.OnceValue(func() string {
	encoded, _ := json.Marshal(hostFiles())
	return store.Digest(encoded)
})

// Purpose is what the agent host does with a file.
type Purpose string

// The purposes. Only Call is an action; the others are sealed runs.
const (
	Call     Purpose = "call"
	Describe Purpose = "describe"
	Context  Purpose = "context"
)

const (
	storageDir  = sandbox.RunDir + "/.brainstem_data"
	packagesDir = sandbox.RunDir + "/packages"
)

// Agent is the back end of a request that has an Agent. The classes are those to use.
func Agent(purpose Purpose, classes ...string) Backend {
	return Backend{
		Prepare: preparePython,
		Worker: func(r *action.Request) sandbox.Worker {
			return sandbox.Worker{Argv: []string{r.Interpreter, "-I", "-B", "-u", sandbox.RunDir + "/_cb_host.py"}, Files: hostFiles()}
		},
		Binds: func(r *action.Request) []sandbox.Bind {
			binds := []sandbox.Bind{{Host: r.Agent.Storage, Inside: storageDir, Writable: purpose == Call}}
			if r.Agent.Packages != "" {
				binds = append(binds, sandbox.Bind{Host: r.Agent.Packages, Inside: packagesDir})
			}
			return binds
		},
		Command: func(r *action.Request) sandbox.Command {
			name := filepath.Base(r.Agent.File)
			files := map[string][]byte{"agents/" + name: []byte(r.Code), "arguments.json": r.Arguments}
			for _, sibling := range r.Agent.Siblings {
				files["agents/"+sibling.Name] = []byte(sibling.Code)
			}
			if r.Agent.Storage != "" {
				files["has-storage"] = nil
			}
			var env []string
			if r.Agent.TimeZone != "" {
				env = append(env, "TZ="+r.Agent.TimeZone)
			}
			return sandbox.Command{Argv: append([]string{string(purpose), name}, classes...), Env: env, Files: files, KeepWritable: true, MaxAnswer: 64 << 20}
		},
	}
}

// Install is the back end of a request whose Agent has Install.
func Install() Backend {
	return Backend{
		Prepare: preparePython, Worker: pythonWorker,
		Binds: func(r *action.Request) []sandbox.Bind {
			return []sandbox.Bind{{Host: r.Agent.Packages, Inside: packagesDir, Writable: true}}
		},
		Command: func(r *action.Request) sandbox.Command {
			command := pythonCommand(r)
			command.Argv = append(command.Argv, r.Agent.Install, r.Agent.Index)
			return command
		},
	}
}

// Answer is what the agent host says. The agent shares its process, so none of it is trusted.
type Answer struct {
	Text string
	// Error is the message of an exception of this Kind, raised at Line of the file.
	Error, Kind string
	Line        int
	// Missing is a module that could not be imported.
	Missing string
	Notes   []string
	// Files are those that the agent wrote to places that were thrown away.
	Files       map[string][]byte
	Description json.RawMessage
}

// ReadAnswer decodes an answer and masks its text. It returns nil if there is none.
func ReadAnswer(raw []byte, mask secrets.Set) *Answer {
	a := new(Answer)
	if json.Unmarshal(raw, a) != nil {
		return nil
	}
	a.Notes = a.Notes[:min(len(a.Notes), 20)]
	for i := range a.Notes {
		a.Notes[i] = text.Clip(mask.Hide(a.Notes[i]), 500)
	}
	const maxText = 1<<20 + 100
	a.Text, a.Error, a.Missing = text.Clip(mask.Hide(a.Text), maxText), text.Clip(mask.Hide(a.Error), maxText), mask.Hide(a.Missing)
	files := map[string][]byte{}
	for name, content := range a.Files {
		if len(files) < 200 {
			files[mask.Hide(name)] = content
		}
	}
	a.Files = files
	return a
}
