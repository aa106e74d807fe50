package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"cyberbrain/internal/roadmap"
	"cyberbrain/internal/text"
)

func newStatus(a *app) *cobra.Command {
	var id string
	var asJSON bool
	cmd := a.command(&cobra.Command{
		Use:     "status [--id ID]",
		Short:   "Show the roadmaps, or the steps of one",
		Example: "  cyberbrain status\n  cyberbrain status --id demo --json",
	}, func([]string) error {
		if err := a.open(); err != nil {
			return err
		}
		file, err := roadmap.Read(a.settings.RoadmapsFile())
		if err != nil {
			return err
		}
		if id == "" {
			return listRoadmaps(a, file, asJSON)
		}
		return listSteps(a, file, id, asJSON)
	})
	cmd.Flags().StringVar(&id, "id", "", "show the steps of this `roadmap`")
	jsonFlag(cmd, &asJSON)
	completeFlag(cmd, "id", a.completer(a.roadmapIDs))
	return cmd
}

func listRoadmaps(a *app, file *roadmap.File, asJSON bool) error {
	rows := file.Overviews(a.gate)
	var failure error
	for _, row := range rows {
		if row.Fault != nil {
			a.report(row.Fault)
			failure = exitCode(exitFailed)
		}
	}
	return cmp.Or(listing[roadmap.Overview]{
		none:   fmt.Sprintf("No roadmaps in %s.", file.Path),
		header: []string{"ROADMAP", "STATUS", "DONE", "NAME"},
		row: func(r roadmap.Overview) []string {
			return []string{r.ID, string(r.Status), fmt.Sprintf("%d/%d", r.Completed, r.Steps), text.Clip(r.Name, 70)}
		},
	}.print(a, asJSON, rows), failure)
}

func listSteps(a *app, file *roadmap.File, id string, asJSON bool) error {
	overview, steps, err := file.Survey(a.gate, id)
	if err != nil {
		return err
	}
	if !asJSON {
		a.say("Roadmap '%s' (%s): %s, %d of %d step(s) done", overview.ID, overview.Name, overview.Status, overview.Completed, overview.Steps)
	}
	return listing[roadmap.StepOverview]{
		none:   "It has no steps.",
		header: []string{"STEP", "STATUS", "ROLE", "ACTION", "AFTER", "DESCRIPTION", "NOTE"},
		row: func(s roadmap.StepOverview) []string {
			return []string{s.ID, string(s.Status), s.Role, string(s.Action), text.Clip(text.Join(s.DependsOn), 30), text.Clip(s.Description, 50), text.Clip(s.Note, 100)}
		},
	}.print(a, asJSON, steps)
}
