package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/text"
)

// Exit codes of exec for what is not the child's own, as timeout(1) has them.
const (
	exitTimedOut = 124
	exitRefused  = 125
)

const maxStdin = 16 << 20

type execOptions struct {
	call                      gate.Call
	workspace, memory         string
	hosts, secrets, mayChange []string
	timeout                   time.Duration
	stdin, noWorkspace        bool
}

func newExec(a *app) *cobra.Command {
	o := execOptions{call: gate.Call{Identity: "exec", Origin: "exec"}}
	cmd := a.command(&cobra.Command{
		Use:   "exec --scopes shell [flags] -- COMMAND...",
		Short: "Run one command through the gate",
		Long: `Run one command in the sandbox, with the current folder as its workspace.

The words are run as they are, with no shell. The command's exit code passes
through; a refusal exits 125 and a timeout 124.`,
		Example: `  cyberbrain exec --scopes shell -- make test
  cyberbrain exec --scopes shell,network --host pypi.org --host files.pythonhosted.org --timeout 5m -- pip download requests
  sort names.txt | cyberbrain exec --scopes shell --no-workspace --stdin -- uniq -c`,
		Args: arguments,
	}, func(argv []string) error { return o.run(a, argv) })
	cmd.PreRun = func(*cobra.Command, []string) { a.failureCode = exitRefused }
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	scopesFlag(cmd, &o.call.Scopes)
	approvalTimeoutFlag(cmd, &o.call.ApprovalTimeout)
	flags.StringVar(&o.workspace, "workspace", "", "the `folder` to work in (default the current one)")
	flags.BoolVar(&o.noWorkspace, "no-workspace", false, "work in an empty folder that is thrown away")
	flags.StringSliceVar(&o.hosts, "host", nil, "a `host` that it may reach: name, *.name or name:port; needs the scope network")
	flags.StringSliceVar(&o.secrets, "secret", nil, "the `name` of a variable to pass; needs the scope secrets")
	flags.StringArrayVar(&o.mayChange, "may-change", nil, "a guarded `path`, such as a git hook, that it may change")
	durationFlag(cmd, &o.timeout, "timeout", "", "how long it may run (default 30s, or the policy's)", action.ParseTimeout)
	flags.StringVar(&o.memory, "memory", "", "how much memory it may use, as a `size` (default 2GiB, or the policy's)")
	flags.BoolVar(&o.stdin, "stdin", false, "read standard input whole, up to 16 MiB, into the request")
	cmd.MarkFlagsMutuallyExclusive("workspace", "no-workspace")
	completeFlag(cmd, "workspace", a.completer(a.workspaceNames))
	return cmd
}

func (o *execOptions) payload() (p action.Payload, err error) {
	p = action.Payload{"action": string(action.ExecuteShell)}
	if !o.noWorkspace {
		if p["workspace"], err = fromHere(cmp.Or(o.workspace, ".")); err != nil {
			return nil, err
		}
	}
	for key, values := range map[string][]string{"hosts": o.hosts, "secrets": o.secrets, "may_change": o.mayChange} {
		for _, value := range values {
			list, _ := p[key].([]any)
			p[key] = append(list, value)
		}
	}
	if o.timeout != 0 {
		p["timeout_seconds"] = o.timeout.String()
	}
	if o.memory != "" {
		p["memory"] = o.memory
	}
	return p, nil
}

func (o *execOptions) run(a *app, argv []string) (err error) {
	call := o.call
	if call.Payload, err = o.payload(); err != nil {
		return err
	}
	if o.stdin {
		if call.Stdin, err = text.ReadAll(a.stdin, "standard input", maxStdin); err != nil {
			return hint.With(err, "put the data in a file in the workspace")
		}
	}
	if err := a.create(); err != nil {
		return gate.Unavailable(action.ExecuteShell, err)
	}
	ctx, stop := a.interruptible()
	defer stop()
	view := &execView{app: a}
	call.Argv, call.Observer, call.Stdout, call.Stderr = argv, view, view.output(ctx, a.stdout), view.output(ctx, a.stderr)
	result := a.gate.Do(ctx, call)
	for _, stream := range view.streams {
		stream.flush()
	}
	if !view.console.finish(ctx) {
		return exitCode(exitInterrupted)
	}
	return o.conclude(a, result)
}

func (o *execOptions) conclude(a *app, r gate.Result) error {
	if r.Change != nil && r.Change.Empty() {
		r.Change = nil
	}
	if parts := aftermath(&r); parts != "" {
		a.remark("cyberbrain: %s", strings.TrimPrefix(parts, "; "))
	}
	if r.Err == nil {
		return nil
	}
	if code, plain := r.Err.(gate.ExitError); plain { //nolint:errorlint // wrapped, it has more to say
		return exitCode(code)
	}
	if fault, ok := errors.AsType[*action.FieldError](r.Err); ok && fault.Key == "workspace" && o.workspace == "" {
		r.Err = hint.With(r.Err, "pass --no-workspace or --workspace, or %s", hint.Of(r.Err))
	}
	a.report(r.Err)
	switch {
	case r.Outcome == approvals.TimedOut:
		return exitCode(exitTimedOut)
	case a.interrupted():
		return exitCode(exitInterrupted)
	case r.ExitCode != nil && *r.ExitCode != 0:
		return exitCode(*r.ExitCode)
	}
	return exitCode(exitRefused)
}

// execView keeps stdout for the command alone.
type execView struct {
	gate.Unobserved
	*app
	console console
	streams []*stream
}

func (v *execView) Asked(r approvals.Record) { v.console.print(v.stderr, v.asking("cyberbrain: ", r)) }

// output makes text inert on a terminal, and passes bytes to a pipe as they are.
func (v *execView) output(interrupted context.Context, to io.Writer) io.Writer {
	if _, ok := terminal(to); !ok {
		return &pipe{interrupted: interrupted, spool: &v.console.spool, to: &checkedWriter{w: to}}
	}
	v.streams = append(v.streams, v.console.stream(to, ""))
	return v.streams[len(v.streams)-1]
}

// pipe loses nothing: it waits for its reader, and fails once that has gone.
type pipe struct {
	interrupted context.Context
	spool       *spool
	to          *checkedWriter
}

func (p *pipe) Write(data []byte) (int, error) {
	if !p.spool.shrinkTo(p.interrupted, spoolSize) {
		return 0, io.ErrClosedPipe
	}
	p.spool.add(p.to, string(data))
	return len(data), p.to.failure()
}
