package gate

import (
	"context"
	"fmt"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/sandbox"
)

// ErrNoSandbox is in the chain of every refusal for want of a sandbox.
var ErrNoSandbox = sandbox.ErrUnavailable

// Probe is what a fixed program found in a real sandbox.
type Probe struct {
	Bwrap   string
	Request *action.Request
	Output  string
	Bounds  sandbox.Bounds
}

// ProbeShell starts the sandbox that a shell step gets. Like ProbePython it runs
// a fixed program, asks nobody and is not audited.
func (g *Gate) ProbeShell(ctx context.Context) (Probe, error) {
	return g.probe(ctx, action.ExecuteShell, "cat /dev/null")
}

// ProbePython starts the sandbox that a Python step gets, and prints its version.
func (g *Gate) ProbePython(ctx context.Context) (Probe, error) {
	return g.probe(ctx, action.ExecutePython, "import sys; print(sys.version.split()[0])")
}

func (g *Gate) probe(ctx context.Context, kind action.Kind, code string) (Probe, error) {
	t := g.newTask(Call{Identity: "doctor", Scopes: policy.AllScopes(), Payload: action.Payload{"action": string(kind), "code": code}})
	p := Probe{Request: t.request}
	var err error
	if t.policy, err = g.Policy(); err != nil {
		t.policy = policy.Default() // a broken policy is another check's finding
	}
	if err = t.checkScope(); err == nil {
		err = t.complete()
	}
	if err != nil {
		return p, err
	}
	box, err := g.launcher.Take(t.profile())
	if err != nil {
		return p, err
	}
	p.Bwrap, _ = g.launcher.Bwrap()
	p.Bounds = box.Bounds()
	if err := t.run(ctx, box); err != nil {
		return p, fmt.Errorf("%s failed in the sandbox: %w%s", t.request.Interpreter, err, aside(strings.TrimSpace(string(t.stderr.kept()))))
	}
	p.Output = strings.TrimSpace(string(t.stdout.kept()))
	return p, nil
}
