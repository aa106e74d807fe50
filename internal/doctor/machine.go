package doctor

import (
	"errors"
	"os"
	"runtime"

	"cyberbrain/internal/gate"
)

func platform() Check {
	if runtime.GOOS != "linux" {
		return found(Warn, "%s/%s: steps that run code are refused, since the sandbox needs Linux; all else works", runtime.GOOS, runtime.GOARCH)
	}
	return found(Pass, "%s/%s", runtime.GOOS, runtime.GOARCH)
}

func (e *exam) pythonVersion() Check {
	switch {
	case errors.Is(e.pythonErr, gate.ErrNoSandbox):
		return found(Warn, "unknown: Python is only ever started inside the sandbox")
	case e.pythonErr != nil && e.settings.Python == "":
		return faulty(Warn, e.pythonErr) // shell steps need none
	case e.pythonErr != nil:
		return faulty(Fail, e.pythonErr)
	}
	return found(Pass, "Python %s (%s) runs in the sandbox", e.python.Output, e.python.Request.Interpreter)
}

func (e *exam) bubblewrap() Check {
	if e.shellErr != nil {
		return faulty(Fail, e.shellErr)
	}
	return found(Pass, "%s started the sandbox that steps use", e.shell.Bwrap)
}

func (e *exam) sandboxLimits() Check {
	if e.shellErr != nil {
		return found(Warn, "unknown: no sandbox started")
	}
	limits, bounds := e.shell.Request.Limits, e.shell.Bounds
	memory := "memory is bounded for each process by an rlimit, not in total (no cgroup can be made here)"
	if bounds.Memory {
		memory = "a cgroup bounds memory in total"
	}
	switch {
	case bounds.Processes:
		return found(Pass, "%s; %s; a cgroup bounds processes", limits, memory)
	case os.Geteuid() == 0:
		return found(Warn, "%s; %s; the process limit does not bind root without a cgroup, so run as an ordinary user", limits, memory)
	}
	return found(Pass, "%s; %s; an rlimit bounds processes", limits, memory)
}
