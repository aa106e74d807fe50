package cli

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/units"
)

func newApprovals(a *app) *cobra.Command {
	return group("approvals", "See and decide requests, and manage grants",
		newPending(a), newWatch(a), newShow(a), newDecide(a, true), newDecide(a, false), newHistory(a), newGrant(a), newGrants(a), newRevoke(a))
}

// lister finishes a command that lists things from the store.
func lister[T any](a *app, cmd *cobra.Command, what string, list func(*store.DB) ([]T, error), header []string, row func(T) []string) *cobra.Command {
	var asJSON bool
	jsonFlag(cmd, &asJSON)
	return a.command(cmd, func([]string) error {
		if err := a.open(); err != nil {
			return err
		}
		items, err := fromStore(a, list)
		if err != nil {
			return err
		}
		return listing[T]{a.nothing(what), header, row}.print(a, asJSON, items)
	})
}

func newPending(a *app) *cobra.Command {
	return lister(a, &cobra.Command{
		Use:     "pending",
		Short:   "List the requests that wait for you",
		Example: "  cyberbrain approvals pending\n  cyberbrain approvals pending --json",
	}, "pending approvals", approvals.Waiting, []string{"ID", "ACTION", "IDENTITY", "FROM", "EXPIRES", "RESOURCE"},
		func(r approvals.Record) []string {
			left := "in " + units.Duration(time.Until(r.ExpiresAt.Time).Round(time.Second))
			return []string{store.ShortID(r.ID), string(r.Action), r.Identity, source(r), left, text.Clip(r.Resource, 50)}
		})
}

// source says briefly where a request came from.
func source(r approvals.Record) string { return from(r.Origin, r.Step) }

func from(origin, step string) string {
	return strings.TrimSuffix(strings.TrimPrefix(origin, "roadmap:")+"/"+step, "/")
}

func newHistory(a *app) *cobra.Command {
	var period store.Period
	cmd := lister(a, &cobra.Command{
		Use:     "history",
		Short:   "List requests and refusals, with who decided, why, and the result",
		Example: "  cyberbrain approvals history --since 2h\n  cyberbrain approvals history --since 2026-05-01 --until 2026-05-31 --json",
	}, "requests", func(db *store.DB) ([]approvals.Record, error) { return approvals.History(db, period) },
		[]string{"ID", "WHEN", "ACTION", "FROM", "DECISION", "BY", "RESULT", "WHY"},
		func(r approvals.Record) []string {
			return []string{store.ShortID(r.ID), clock(cmp.Or(r.DecidedAt, r.CreatedAt)), string(r.Action), source(r),
				string(r.Status), r.DecidedBy, string(r.Outcome), text.Clip(cmp.Or(r.Reason, r.Detail), 100)}
		})
	periodFlags(cmd, &period)
	return cmd
}

func newGrants(a *app) *cobra.Command {
	return lister(a, &cobra.Command{
		Use:     "grants",
		Short:   "List the grants in force",
		Example: "  cyberbrain approvals grants",
	}, "grants", approvals.Grants, []string{"ID", "GIVEN BY", "EXPIRES", "USES", "COVERS"},
		func(g approvals.Grant) []string {
			return []string{store.ShortID(g.ID), g.GivenBy, clock(g.ExpiresAt), strconv.Itoa(g.Uses), g.Covers}
		})
}
