package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/workspace"
)

func newWorkspace(a *app) *cobra.Command {
	return group("workspace", "Choose the folders that actions may change", newWorkspaceAdd(a), newWorkspaceList(a), newWorkspaceRemove(a))
}

func newWorkspaceAdd(a *app) *cobra.Command {
	var name string
	cmd := a.command(&cobra.Command{
		Use:     "add PATH",
		Short:   "Allow a project outside the workspaces root as a workspace",
		Example: "  cyberbrain workspace add ~/code/myapp\n  cyberbrain workspace add . --name myapp",
		Args:    arguments, ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}, func(args []string) error {
		if args[0] == "" {
			return usage("the path is empty")
		}
		if err := a.create(); err != nil {
			return err
		}
		project, err := a.gate.Workspaces.Add(args[0], name, approvals.Person("terminal"))
		if err != nil {
			return a.gate.Refuse("workspace add", err)
		}
		a.say("Added workspace '%s': %s", project.Name, project.Path)
		a.say("Actions that you approve there can read and change everything in it.")
		return nil
	})
	cmd.Flags().StringVar(&name, "name", "", "the `name` to use in payloads (default the folder's)")
	return cmd
}

func newWorkspaceList(a *app) *cobra.Command {
	var asJSON bool
	cmd := a.command(&cobra.Command{
		Use:     "list",
		Short:   "List the added projects and the folders in the workspaces root",
		Example: "  cyberbrain workspace list",
	}, func([]string) error {
		if err := a.open(); err != nil {
			return err
		}
		all, err := a.gate.Workspaces.List()
		if err != nil {
			return err
		}
		return listing[workspace.Project]{
			none:   fmt.Sprintf("%s There are no folders in %s either.", a.nothing("added workspaces"), a.settings.WorkspacesRoot),
			header: []string{"NAME", "PATH", "ADDED BY"},
			row: func(p workspace.Project) []string {
				return []string{p.Name, p.Path, cmp.Or(p.AddedBy, "(in the root)")}
			},
		}.print(a, asJSON, all)
	})
	jsonFlag(cmd, &asJSON)
	return cmd
}

func newWorkspaceRemove(a *app) *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "remove NAME",
		Short:   "Stop allowing a project, by name or path; its files stay",
		Example: "  cyberbrain workspace remove myapp",
		Args:    arguments, ValidArgsFunction: a.completer(a.workspaceNames),
	}, func(args []string) error {
		if err := a.open(); err != nil {
			return err
		}
		project, err := a.gate.Workspaces.Remove(args[0], approvals.Person("terminal"))
		if err == nil {
			a.say("Removed workspace '%s'. The files in %s were not touched.", project.Name, project.Path)
		}
		return err
	})
}
