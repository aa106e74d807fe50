package cli

import (
	"bufio"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace/changes"
)

func newChanges(a *app) *cobra.Command {
	return group("changes", "Review and undo what actions did to a workspace", newChangesList(a), newChangesShow(a), newChangesUndo(a))
}

func newChangesList(a *app) *cobra.Command {
	var since string
	cmd := lister(a, &cobra.Command{
		Use:     "list",
		Short:   "List the changes, newest first",
		Example: "  cyberbrain changes list\n  cyberbrain changes list --since 1a2b --json",
	}, "changes", func(db *store.DB) ([]changes.Record, error) {
		if since == "" {
			return changes.List(db)
		}
		found, _, err := changes.Find(db, since, true)
		slices.Reverse(found)
		return found, err
	}, []string{"ID", "WHEN", "FROM", "FILES", "WORKSPACE", "WHAT"}, func(c changes.Record) []string {
		files := fmt.Sprintf("+%d ~%d -%d", c.Added, c.Changed, c.Deleted)
		if c.TakenBack > 0 {
			files += fmt.Sprintf(", %d taken back", c.TakenBack)
		}
		if !c.Kept {
			files += ", no longer kept"
		}
		return []string{store.ShortID(c.ID), clock(c.CreatedAt), from(c.Origin, c.Step), files, c.Workspace, text.Clip(c.What, 60)}
	})
	sinceFlag(a, cmd, &since)
	return cmd
}

func sinceFlag(a *app, cmd *cobra.Command, target *string) {
	cmd.Flags().StringVar(target, "since", "", "the change with this `id`, and all later ones in its workspace")
	completeFlag(cmd, "since", a.completer(a.changeIDs))
}

// changesCommand finishes a command that takes one change, or --since one.
func (a *app) changesCommand(cmd *cobra.Command, run func([]changes.Record) error) *cobra.Command {
	var since string
	sinceFlag(a, cmd, &since)
	cmd.ValidArgsFunction = a.completer(a.changeIDs)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if since == "" && len(args) == 1 || since != "" && len(args) == 0 {
			return nil
		}
		return fmt.Errorf("expected: %s ID, or %[1]s --since ID", cmd.CommandPath())
	}
	return a.command(cmd, func(args []string) error {
		if err := a.openExisting(); err != nil {
			return err
		}
		records, elsewhere, err := changes.Find(a.gate.DB, append(args, since)[0], since != "")
		if err != nil {
			return err
		}
		if elsewhere > 0 {
			a.remark("%d later change(s) in other workspaces are not included.", elsewhere)
		}
		return run(records)
	})
}

func newChangesShow(a *app) *cobra.Command {
	var asJSON, namesOnly bool
	cmd := a.changesCommand(&cobra.Command{
		Use:     "show ID",
		Short:   "Show a change as a diff",
		Example: "  cyberbrain changes show 1a2b\n  cyberbrain changes show --since 1a2b --names",
	}, func(records []changes.Record) error {
		span, err := changes.Combine(a.gate.DB, records)
		if err != nil {
			return err
		}
		defer span.Close()
		if asJSON {
			patches := []changes.Patch{}
			err := a.gate.Patches(span, !namesOnly, func(p changes.Patch) { patches = append(patches, p) })
			if err != nil {
				return err
			}
			return a.printJSON(patches)
		}
		out := bufio.NewWriter(a.stdout)
		defer out.Flush()
		sayTo(out, "%d change(s) in %s: %s", len(records), span.Workspace, span.Counts())
		return a.gate.Patches(span, !namesOnly, func(p changes.Patch) {
			line := p.Status + " " + p.Path
			if p.Note != "" {
				line += " (" + p.Note + ")"
			}
			if p.TakenBack {
				line = "taken back: " + line
			}
			sayTo(out, "%s", line)
			fmt.Fprint(out, text.Visible(p.Diff))
		})
	})
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&namesOnly, "names", false, "list the paths only")
	return cmd
}

func newChangesUndo(a *app) *cobra.Command {
	var skip []string
	cmd := a.changesCommand(&cobra.Command{
		Use:   "undo ID",
		Short: "Put the files back as they were before a change",
		Long: `Put the files back as they were before a change.

It is all or nothing: if a file was edited since, or was not kept, it names the
file and touches nothing. An undo is a change too, and can be undone.`,
		Example: "  cyberbrain changes undo 1a2b\n  cyberbrain changes undo --since 1a2b --skip notes.txt",
	}, func(records []changes.Record) (err error) {
		for i, name := range skip {
			if skip[i], err = action.LocalPath(name); err != nil {
				return usageError{err}
			}
		}
		ctx, stop := a.interruptible()
		defer stop()
		done, err := a.gate.Undo(ctx, records, skip, approvals.Person("terminal"), func() { a.remark("Waiting for an action in that workspace to end.") })
		if err != nil {
			return err
		}
		a.say("Undid %d change(s) in %s; files: %s.", len(records), done.Workspace, done.Counts)
		for _, folder := range done.Spared {
			a.say("The folder %s stays, since it holds other files.", folder)
		}
		if len(done.Final) > 0 {
			a.say("Removed for good, since they were not kept: %s", text.Clip(text.Join(done.Final), 400))
			return nil
		}
		a.say("To redo: %s", a.pasteable("changes", "undo", store.ShortID(done.ID)))
		return nil
	})
	cmd.Flags().StringArrayVar(&skip, "skip", nil, "leave this `path` as it is; may be repeated")
	return cmd
}
