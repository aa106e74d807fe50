package cli

import (
	"github.com/spf13/cobra"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/roadmap"
	"cyberbrain/internal/settings"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace/changes"
)

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // fails only for a flag that does not exist
}

// completer offers what list finds in the user's state. On any error it offers nothing.
func (a *app) completer(list func(*cobra.Command) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (options []string, _ cobra.ShellCompDirective) {
		var err error
		if a.settings, err = settings.Load(a.flags); err == nil && a.open() == nil {
			options = list(cmd)
		}
		return options, cobra.ShellCompDirectiveNoFileComp
	}
}

func option(value, description string) string {
	return cobra.CompletionWithDesc(text.Line(value), text.Line(description))
}

func (a *app) roadmapIDs(*cobra.Command) (options []string) {
	if file, err := roadmap.Read(a.settings.RoadmapsFile()); err == nil {
		for _, id := range file.IDs() {
			options = append(options, text.Line(id))
		}
	}
	return options
}

func (a *app) stepIDs(cmd *cobra.Command) (options []string) {
	if r, err := roadmap.Load(a.settings.RoadmapsFile(), cmd.Flag("id").Value.String()); err == nil {
		for _, step := range r.Steps {
			options = append(options, option(step.ID, step.Description))
		}
	}
	return options
}

func (a *app) pendingIDs(*cobra.Command) (options []string) {
	waiting, _ := fromStore(a, approvals.Waiting)
	for _, r := range waiting {
		options = append(options, option(store.ShortID(r.ID), string(r.Action)+": "+r.Resource))
	}
	return options
}

func (a *app) grantIDs(*cobra.Command) (options []string) {
	grants, _ := fromStore(a, approvals.Grants)
	for _, g := range grants {
		options = append(options, option(store.ShortID(g.ID), g.Covers))
	}
	return options
}

func (a *app) changeIDs(*cobra.Command) (options []string) {
	all, _ := fromStore(a, func(db *store.DB) ([]changes.Record, error) { return changes.Latest(db, 50) })
	for _, c := range all {
		options = append(options, option(store.ShortID(c.ID), c.What))
	}
	return options
}

func (a *app) workspaceNames(*cobra.Command) (options []string) {
	all, _ := a.gate.Workspaces.List()
	for _, w := range all {
		options = append(options, option(w.Name, w.Path))
	}
	return options
}

// fromStore lists things from the open store; with no store there are none.
func fromStore[T any](a *app, list func(*store.DB) ([]T, error)) ([]T, error) {
	if a.gate.DB == nil {
		return nil, nil
	}
	return list(a.gate.DB)
}
