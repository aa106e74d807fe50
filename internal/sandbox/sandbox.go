// Package sandbox runs one program inside Bubblewrap, and has no other way to
// run one. A sandbox starts empty: a shell inside says that it is ready and
// waits. Only after its limits are set and its folders are checked does it get
// any code, so a failed or interrupted set-up never runs anything. When Run
// returns, every process in the sandbox is dead.
package sandbox

import (
	"errors"
	"io"
	"time"

	"cyberbrain/internal/action"
)

// Places inside the sandbox.
const (
	// RunDir holds the files of a Command.
	RunDir = "/run/cyberbrain"
	// HomeDir is a private home that is thrown away.
	HomeDir = "/home/sandbox"
)

// ErrUnavailable is in the chain of every error that means no sandbox started.
var ErrUnavailable = errors.New("refusing to run code without a sandbox")

// Profile is all that is fixed when a sandbox starts.
type Profile struct {
	// Workspace is a real path, or "" for an empty folder that is thrown away.
	Workspace string
	// Mounts are added to the system's folders.
	Mounts []action.Mount
	Binds  []Bind
	Limits action.Limits
	// Network lets the host listen and dial on the sandbox's own loopback.
	Network bool
	// Worker, if set, is the program that takes the command in place of the shell.
	Worker *Worker
}

// Bind shows a host folder at another place. With no Host, it is an empty folder
// that is writable and thrown away.
type Bind struct {
	Host, Inside string
	Writable     bool
}

// Worker is a program of ours that is slow to start, such as Python. It reads
// from descriptor 3 a length, a newline, and that many bytes: the command's Env
// and Argv, each item ended by NUL, with an empty item between the two.
type Worker struct {
	Argv  []string
	Files map[string][]byte
	// Early starts it with the sandbox, before any approval. It must then load
	// nothing that an action could have written.
	Early bool
}

// ProfileOf returns the profile that a request shows.
func ProfileOf(r *action.Request) Profile {
	p := Profile{Workspace: r.Workspace, Mounts: r.Mounts, Limits: r.Limits, Network: r.UsesProxy()}
	p.Limits.Timeout, p.Limits.Output = 0, 0 // applied from outside, so one sandbox suits any
	return p
}

// Command is what to run in a sandbox.
type Command struct {
	Argv []string
	// Env holds NAME=value pairs to add. They travel over a pipe, never in arguments.
	Env []string
	// SearchPath goes in front of the system's PATH.
	SearchPath []string
	// Files appear in RunDir.
	Files map[string][]byte
	// KeepWritable leaves RunDir writable, for a Worker that saves what is written there.
	KeepWritable   bool
	Stdin          []byte
	Stdout, Stderr io.Writer
	Timeout        time.Duration
	// MaxAnswer is how much to keep of what a Worker writes back on descriptor 3.
	MaxAnswer int64
}

// Exit is how a command ended.
type Exit struct {
	// Code is 128 plus the signal's number if one ended the program.
	Code int
	// Killed is context.DeadlineExceeded after the timeout, or the context's error.
	Killed error
	// Limit names the limit that was hit, or probably was.
	Limit  string
	Answer []byte
}

// Bounds says which totals a cgroup bounds; rlimits bound each process regardless.
type Bounds struct {
	Memory, Processes bool
}
