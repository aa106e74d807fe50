package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/sandbox"
	"cyberbrain/internal/text"
	"cyberbrain/internal/units"
)

// run carries out the action, in box if it has one.
func (t *task) run(ctx context.Context, box *sandbox.Box) (err error) {
	mask := slices.Concat(t.secrets.Known, t.secrets.Given)
	t.stdout, t.stderr = newCapture(t.call.Stdout), newCapture(t.call.Stderr)
	stdout, stderr := mask.Writer(t.stdout), mask.Writer(t.stderr)
	if t.stored {
		defer t.keepOutputMeanwhile()()
	}
	started := time.Now()
	t.result.Outcome = approvals.Failed
	if box != nil {
		err = t.runInSandbox(ctx, box, stdout, stderr)
	} else {
		err = t.runHere(ctx, stdout)
	}
	_, _ = stdout.Flush(), stderr.Flush()
	t.result.Elapsed = time.Since(started)
	if t.filter == nil {
		return err
	}
	for _, host := range t.filter.Blocked() {
		t.result.Blocked = append(t.result.Blocked, t.hide(host))
	}
	if err != nil && len(t.result.Blocked) > 0 {
		return hint.With(fmt.Errorf("%w; blocked: %s", err, text.Join(t.result.Blocked)), "if it should reach one, add it to the request's hosts; the audit has the reason")
	}
	return err
}

func (t *task) runHere(ctx context.Context, stdout io.Writer) (err error) {
	job := backend.Job{Request: t.request, Stdout: stdout, Store: t.DB, IsSet: t.isSet}
	limited := ctx
	if len(t.request.Hosts) > 0 {
		if job.Network, err = t.openTransport(); err != nil {
			return err
		}
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, t.request.Limits.Timeout)
		defer cancel()
	}
	if err = t.backend.Run(limited, job); err != nil && limited.Err() != nil {
		return t.cutShort(ctx)
	}
	return err
}

func (t *task) runInSandbox(ctx context.Context, box *sandbox.Box, stdout, stderr io.Writer) error {
	r := t.request
	command := t.backend.Command(r)
	command.Stdout, command.Stderr, command.Timeout, command.SearchPath = stdout, stderr, r.Limits.Timeout, r.SearchPath
	if command.Files == nil {
		command.Files = map[string][]byte{}
	}
	command.Files["gitconfig"] = backend.GitConfig(r)
	command.Env = append(command.Env, "GIT_CONFIG_SYSTEM="+sandbox.RunDir+"/gitconfig", "GIT_TERMINAL_PROMPT=0")
	for _, name := range r.Secrets {
		command.Env = append(command.Env, name+"="+t.Settings.Getenv(name))
	}
	for _, name := range t.placeholders {
		command.Env = append(command.Env, name+"=1")
	}
	if r.UsesProxy() {
		proxy, err := t.openProxy(box, &command)
		if err != nil {
			t.result.Outcome = approvals.NotRun
			return fmt.Errorf("the proxy did not start: %w", err)
		}
		defer proxy.Close()
	}
	exit, err := box.Run(ctx, command)
	if err != nil {
		t.result.Outcome = approvals.NotRun
		return err
	}
	if err = t.ending(ctx, exit); command.MaxAnswer > 0 && ctx.Err() == nil {
		return t.readAnswer(exit, err)
	}
	return err
}

// ErrAgentFault is in the chain of the failure of an agent that did not answer.
var ErrAgentFault = errors.New("the agent gave no answer")

// readAnswer keeps an agent's answer with its output, where the audit covers it.
func (t *task) readAnswer(exit sandbox.Exit, failure error) error {
	if exit.Killed == nil {
		t.result.Answer = backend.ReadAnswer(exit.Answer, slices.Concat(t.secrets.Known, t.secrets.Given))
	}
	if t.result.Answer == nil {
		return fmt.Errorf("%w: %w", ErrAgentFault, cmp.Or[error](failure, ExitError(0)))
	}
	_, _ = io.WriteString(t.stdout, t.result.Answer.Text)
	return failure
}

func (t *task) ending(ctx context.Context, exit sandbox.Exit) error {
	if t.result.LimitHit = exit.Limit; exit.Killed != nil {
		return t.cutShort(ctx)
	}
	t.result.ExitCode = &exit.Code
	switch {
	case exit.Code == 0:
		return nil
	case exit.Limit != "":
		return hint.With(fmt.Errorf("exit code %d: it %s", exit.Code, exit.Limit), "make it use less, or raise 'memory' in its payload or in policy.toml")
	}
	return ExitError(exit.Code)
}

// ExitError is a program's own failure, with nothing to add to its exit code.
type ExitError int

func (e ExitError) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// cutShort words the end of an action that we stopped.
func (t *task) cutShort(ctx context.Context) error {
	if ctx.Err() != nil {
		t.result.Outcome = approvals.Stopped
		return hint.With(errors.New("it was interrupted, and all its processes were stopped"), "check what it left half done, then run it again")
	}
	t.result.Outcome = approvals.TimedOut
	return hint.With(fmt.Errorf("it timed out at the limit of %s%s", units.Duration(t.request.Limits.Timeout), aside(t.result.LimitHit)),
		"if it needs longer, raise timeout_seconds in its payload (for exec, --timeout), or timeout in policy.toml")
}

func (t *task) hide(s string) string { return slices.Concat(t.secrets.Known, t.secrets.Given).Hide(s) }
