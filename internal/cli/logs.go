package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/roadmap"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
)

type logsOptions struct {
	id, step string
	asJSON   bool
}

type logEntry struct {
	approvals.Record
	gate.Output
}

func newLogs(a *app) *cobra.Command {
	var o logsOptions
	cmd := a.command(&cobra.Command{
		Use:     "logs --id ID [--step STEP]",
		Short:   "Show the output of each step's latest attempt",
		Example: "  cyberbrain logs --id demo\n  cyberbrain logs --id demo --step s1 --json",
	}, func([]string) error { return o.run(a) })
	cmd.Flags().StringVar(&o.id, "id", "", "the `roadmap`")
	cmd.Flags().StringVar(&o.step, "step", "", "only this `step`")
	jsonFlag(cmd, &o.asJSON)
	require(cmd, "id")
	completeFlag(cmd, "id", a.completer(a.roadmapIDs))
	completeFlag(cmd, "step", a.completer(a.stepIDs))
	return cmd
}

func (o *logsOptions) run(a *app) error {
	if err := a.open(); err != nil {
		return err
	}
	requests, err := o.requests(a)
	if err != nil {
		return err
	}
	var entries []logEntry
	for _, id := range requests {
		record, err := approvals.Get(a.gate.DB, id)
		if err != nil {
			return err
		}
		output, err := a.gate.Output(id)
		if err != nil {
			return err
		}
		if entry := (logEntry{record, output}); o.asJSON {
			entries = append(entries, entry)
		} else {
			entry.print(a)
		}
	}
	if o.asJSON || len(requests) == 0 {
		return listing[logEntry]{none: a.nothing(fmt.Sprintf("output of roadmap '%s'", o.id))}.print(a, o.asJSON, entries)
	}
	return nil
}

// requests lists the latest request of each step that was asked for.
func (o *logsOptions) requests(a *app) ([]string, error) {
	r, err := roadmap.Load(a.settings.RoadmapsFile(), o.id)
	if err != nil {
		return nil, err
	}
	states, err := r.States(a.gate, false)
	if err != nil {
		return nil, err
	}
	var steps, requests []string
	for _, s := range states {
		if steps = append(steps, s.Step.ID); s.RequestID != "" && (o.step == "" || o.step == s.Step.ID) {
			requests = append(requests, s.RequestID)
		}
	}
	if o.step != "" && !slices.Contains(steps, o.step) {
		return nil, hint.With(fmt.Errorf("Roadmap '%s' has no step '%s'", o.id, o.step), "%s", text.Choose(o.step, steps))
	}
	return requests, nil
}

func (e logEntry) print(a *app) {
	a.say("[%s] %s, request %s: %s", e.Step, clock(e.CreatedAt), store.ShortID(e.ID), outcome(e.Record))
	if e.Dropped {
		a.say("[%s] its output was dropped after retention_days", e.Step)
	}
	var screen console
	for _, output := range []string{e.Stdout, e.Stderr} {
		stream := screen.stream(a.stdout, e.Step+" | ")
		_, _ = stream.Write([]byte(output))
		stream.flush()
	}
	screen.finish(context.Background())
}

// outcome says what became of a request's action.
func outcome(r approvals.Record) string {
	if r.Detail == "" {
		return string(r.Outcome)
	}
	return fmt.Sprintf("%s (%s)", r.Outcome, r.Detail)
}
