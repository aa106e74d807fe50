package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/text"
)

func newShow(a *app) *cobra.Command {
	var asJSON bool
	cmd := a.command(&cobra.Command{
		Use:     "show ID",
		Short:   "Show all of a request, pending or past",
		Example: "  cyberbrain approvals show 1a2b\n  cyberbrain approvals show 1a2b | less",
		Args:    arguments, ValidArgsFunction: a.completer(a.pendingIDs),
	}, func(args []string) error {
		if err := a.openExisting(); err != nil {
			return err
		}
		record, err := approvals.Find(a.gate.DB, args[0])
		if err != nil {
			return err
		}
		request, err := record.Request(a.gate.DB)
		if err != nil {
			return err
		}
		if asJSON {
			return a.printJSON(struct {
				approvals.Record
				Request *action.Request `json:"request"`
			}{record, request})
		}
		printRequest(a.stdout, record, request)
		return nil
	})
	jsonFlag(cmd, &asJSON)
	return cmd
}

func printRequest(w io.Writer, r approvals.Record, request *action.Request) {
	status := string(r.Status)
	switch {
	case r.Status == approvals.Pending:
		status += ", until " + clock(r.ExpiresAt)
	case r.DecidedBy != "":
		status += fmt.Sprintf(" by %s at %s", r.DecidedBy, clock(r.DecidedAt))
	default:
		status += " at " + clock(r.DecidedAt)
	}
	facts := []action.Fact{{Label: "Request", Value: r.ID}, {Label: "From", Value: source(r) + ", at " + clock(r.CreatedAt)},
		{Label: "Status", Value: status}, {Label: "Reason", Value: r.Reason}, {Label: "Note", Value: r.Note}}
	if r.Status.Permits() {
		facts = append(facts, action.Fact{Label: "Result", Value: outcome(r)})
	}
	printFacts(w, append(append(facts, action.Fact{Label: "Digest", Value: r.Digest}), request.Describe()...))
	printCoverage(w, request)
}

// printFacts numbers the lines of a long value, so that none can pass for a field.
func printFacts(w io.Writer, facts []action.Fact) {
	out := bufio.NewWriter(w)
	defer out.Flush()
	for _, fact := range facts {
		if !fact.Long {
			if fact.Value != "" {
				sayTo(out, "%-14s %s", fact.Label+":", fact.Value)
			}
			continue
		}
		lines := strings.Split(strings.TrimSuffix(text.Visible(fact.Value), "\n"), "\n")
		sayTo(out, "%s (%d line(s), %d bytes):", fact.Label, len(lines), len(fact.Value))
		for i, line := range lines {
			fmt.Fprintf(out, "%5d | %s\n", i+1, line)
		}
	}
}

func printCoverage(w io.Writer, request *action.Request) {
	if request.Agent != nil {
		sayTo(w, "The digest covers all of the above. It does not cover what is in its storage, or the system's own programs.")
	} else if request.Workspace != "" {
		sayTo(w, "The digest covers all of the above. It does not cover the rest of the workspace, which code can read, import and change.")
		if request.Writes() {
			sayTo(w, "Changes there can be undone, except to files over 64 MiB or holding a secret: those are tracked, not kept.")
		}
	} else {
		sayTo(w, "The digest covers all of the above. It does not cover the system's own programs; there is no workspace.")
	}
}
