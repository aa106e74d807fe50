// Package backend knows how each action is carried out. It decides nothing:
// the gate calls it, and hands it no more than an approved request shows.
package backend

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/sandbox"
	"cyberbrain/internal/store"
)

// Backend is one action. It has either Command or Run.
type Backend struct {
	// Prepare completes the request before it is hashed and shown.
	Prepare func(*action.Request, *Machine) error
	// Check refuses, before anyone is asked, what would fail as things are now.
	Check func(*action.Request) error
	// Recheck refuses, just before the start, what is no longer as it was approved.
	Recheck func(*action.Request) error
	// Worker, if set, is the program that takes the Command.
	Worker func(*action.Request) sandbox.Worker
	// Binds, if set, lists more folders for its sandbox.
	Binds func(*action.Request) []sandbox.Bind
	// Command is what a sandbox runs for the request.
	Command func(*action.Request) sandbox.Command
	// Run carries out an action that runs no program.
	Run func(context.Context, Job) error
}

// Machine is what Prepare may know about the host.
type Machine struct {
	// Python is the interpreter that the user chose, or "" for the system's.
	Python string
	// Plan takes the mounts that the request needs.
	Plan sandbox.Plan
}

// Job is an approved request and the means to carry it out.
type Job struct {
	Request *action.Request
	Stdout  io.Writer
	Store   store.Querier
	// Network reaches the request's hosts only.
	Network http.RoundTripper
	// IsSet tells whether a secret has a value.
	IsSet func(name string) bool
}

// For returns the back end of an action.
func For(kind action.Kind) (Backend, error) {
	switch kind {
	case action.ExecutePython:
		return Backend{Prepare: preparePython, Worker: pythonWorker, Command: pythonCommand}, nil
	case action.ExecuteShell:
		return Backend{Prepare: prepareShell, Command: shellCommand}, nil
	case action.ReadFile:
		return Backend{Prepare: preparePath, Check: checkRead, Run: readFile}, nil
	case action.WriteFile:
		return Backend{Prepare: preparePath, Check: checkTarget, Run: writeFile}, nil
	case action.DeleteFile:
		return Backend{Prepare: preparePath, Check: checkTarget, Run: deleteFile}, nil
	case action.AuditLog:
		return Backend{Prepare: prepareAuditLog, Run: auditLog}, nil
	case action.AccessNetwork:
		return Backend{Prepare: prepareURL, Check: checkOptionalTarget, Run: download}, nil
	case action.AccessSecrets:
		return Backend{Run: reportSecrets}, nil
	case action.ExecuteGit:
		return Backend{Prepare: prepareGit, Command: gitCommand}, nil
	case action.AccessBrowser:
		return Backend{Prepare: prepareBrowser, Check: checkOptionalTarget, Command: browserCommand}, nil
	case action.AccessMCP:
		return Backend{Prepare: prepareMCP, Recheck: recheckNamedFiles, Command: mcpCommand}, nil
	}
	return Backend{}, hint.With(fmt.Errorf("action '%s' is sensitive and always refused: a Docker socket is a way out of the sandbox", kind),
		"run the program itself with execute_shell")
}
