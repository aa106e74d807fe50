package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/roadmap"
	"cyberbrain/internal/workspace/changes"
)

type runOptions struct {
	roadmap.Options
	id             string
	dryRun, asJSON bool
}

func newRun(a *app) *cobra.Command {
	var o runOptions
	cmd := a.command(&cobra.Command{
		Use:   "run --id ID --scopes SCOPES",
		Short: "Run a roadmap's steps through the gate",
		Long: `Run the steps of a roadmap in roadmaps.json, each when its dependencies have succeeded.

run never approves anything. A step that needs you prints the command that
approves it, for a second terminal. Completed steps are skipped unless they or a
dependency have changed.`,
		Example: `  cyberbrain run --id demo --scopes python
  cyberbrain run --id demo --scopes python,shell --dry-run
  cyberbrain run --id nightly --scopes shell --restart --approval-timeout 0   # from cron, under a grant`,
	}, func([]string) error { return o.run(a) })
	cmd.Flags().StringVar(&o.id, "id", "", "the `roadmap` to run")
	scopesFlag(cmd, &o.Scopes)
	approvalTimeoutFlag(cmd, &o.ApprovalTimeout)
	cmd.Flags().IntVar(&o.Jobs, "jobs", max(4, runtime.NumCPU()), "how many steps may run at once")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what each step would do; ask, run and store nothing")
	cmd.Flags().BoolVar(&o.Restart, "restart", false, "run completed steps again")
	jsonFlag(cmd, &o.asJSON)
	require(cmd, "id")
	completeFlag(cmd, "id", a.completer(a.roadmapIDs))
	return cmd
}

func (o *runOptions) run(a *app) error {
	if o.Jobs < 1 || o.Jobs > 1024 {
		return usage("--jobs must be from 1 to 1024")
	}
	if o.dryRun {
		return o.forecast(a)
	}
	ctx, stop := a.interruptible()
	defer stop()
	view := newRunView(a, o)
	err := o.openStore(a)
	var summary *roadmap.Summary
	if err == nil {
		summary, err = roadmap.Run(ctx, a.gate, o.id, o.Options, view)
	}
	if err == nil {
		err = o.conclude(view, summary, ctx.Err() != nil)
	}
	if !view.console.finish(ctx) {
		return exitCode(exitInterrupted)
	}
	if o.asJSON {
		if err := a.printJSON(runReport(o.id, summary, err)); err != nil {
			return err
		}
	}
	return err
}

func (o *runOptions) openStore(a *app) error {
	path := a.settings.RoadmapsFile()
	_, noRoadmaps := os.Stat(path)
	_, noStore := os.Stat(a.settings.DB)
	// A mistyped --data-dir should not leave a new store behind.
	err := noRoadmaps
	if noRoadmaps == nil || noStore == nil {
		if err = a.create(); err == nil {
			return nil
		}
	}
	r, invalid := roadmap.Load(path, o.id)
	if invalid != nil {
		return invalid
	}
	return r.Unavailable(err)
}

func (o *runOptions) conclude(view *runView, s *roadmap.Summary, interrupted bool) error {
	if s.Status == roadmap.Completed {
		view.line("Roadmap '%s' completed: %d step(s) executed and authorized. No model was called; only declared actions ran.", o.id, s.Executed)
		return nil
	}
	tally := fmt.Sprintf("%d of %d step(s) done", s.Executed+s.Skipped, len(s.Steps))
	for _, count := range []struct {
		n    int
		what string
	}{{s.Failed, "refused or failed"}, {s.Blocked, "blocked"}, {s.NotStarted, "not started"}} {
		if count.n > 0 {
			tally += fmt.Sprintf(", %d %s", count.n, count.what)
		}
	}
	ending := "failed"
	if interrupted {
		ending = "was interrupted"
	}
	return hint.With(fmt.Errorf("Roadmap '%s' %s: %s", o.id, ending, tally), "the next run takes up the steps that are left")
}

type stepReport struct {
	ID        string            `json:"id"`
	Status    roadmap.Status    `json:"status"`
	Skipped   bool              `json:"skipped"`
	RequestID string            `json:"request_id,omitempty"`
	Result    approvals.Outcome `json:"result,omitempty"`
	ExitCode  *int              `json:"exit_code,omitempty"`
	Seconds   float64           `json:"seconds,omitempty"`
	Files     *changes.Counts   `json:"files,omitempty"`
	Blocked   []string          `json:"blocked_hosts,omitempty"`
	Error     string            `json:"error,omitempty"`
}

func runReport(id string, s *roadmap.Summary, err error) any {
	if s == nil {
		s = &roadmap.Summary{Status: roadmap.Failed}
	}
	steps := []stepReport{}
	for _, outcome := range s.Steps {
		step := stepReport{ID: outcome.Step.ID, Status: outcome.Status, Skipped: outcome.Skipped, Error: message(outcome.Err)}
		if r := outcome.Result; r != nil {
			step.RequestID, step.Result, step.ExitCode, step.Seconds = r.ID, r.Outcome, r.ExitCode, r.Elapsed.Seconds()
			if step.Blocked = r.Blocked; r.Change != nil {
				step.Files = new(r.Change.Counts())
			}
		}
		steps = append(steps, step)
	}
	return struct {
		OK       bool           `json:"ok"`
		ID       string         `json:"id"`
		Status   roadmap.Status `json:"status"`
		Executed int            `json:"executed"`
		Skipped  int            `json:"skipped"`
		Error    string         `json:"error,omitempty"`
		Steps    []stepReport   `json:"steps"`
	}{err == nil, id, s.Status, s.Executed, s.Skipped, message(err), steps}
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

type forecastRow struct {
	ID     string `json:"id"`
	Action string `json:"action"`
	Would  string `json:"would"`
	Why    string `json:"why"`
}

func (o *runOptions) forecast(a *app) error {
	if err := a.open(); err != nil {
		return err
	}
	r, err := roadmap.Load(a.settings.RoadmapsFile(), o.id)
	if err != nil {
		return err
	}
	view := newRunView(a, o)
	defer view.console.finish(context.Background())
	view.Began(r)
	view.console.finish(context.Background())
	forecasts, err := r.DryRun(a.gate, o.Options)
	if err != nil {
		return err
	}
	var rows []forecastRow
	var refusals []error
	for _, f := range forecasts {
		row := forecastRow{ID: f.Step.ID, Action: string(f.Step.Action())}
		switch {
		case f.Skip != "":
			row.Would, row.Why = "skip", f.Skip
		case f.Later:
			row.Would, row.Why = "wait", "an earlier step must write its file"
		case f.Refusal != nil:
			row.Would, row.Why, refusals = "refuse", f.Refusal.Error(), append(refusals, f.Refusal)
		case f.Status == approvals.Pending && o.ApprovalTimeout == 0:
			row.Would, row.Why = "refuse", "it needs a person, and the approval timeout is 0"
			refusals = append(refusals, errors.New(row.Why))
		case f.Status == approvals.Pending:
			row.Would, row.Why = "ask", f.Note
		default:
			row.Would, row.Why = "run", permission(f.Record)
		}
		rows = append(rows, row)
	}
	err = listing[forecastRow]{header: []string{"STEP", "ACTION", "WOULD", "WHY"},
		row: func(r forecastRow) []string { return []string{r.ID, r.Action, r.Would, r.Why} }}.print(a, o.asJSON, rows)
	if err == nil && len(refusals) > 0 {
		return hint.With(fmt.Errorf("dry run: %d step(s) would be refused; nothing ran", len(refusals)), "%s", hint.Of(refusals[0]))
	}
	view.line("Dry run: nothing ran, and nobody was asked.")
	return err
}
