package cli

import (
	"github.com/spf13/cobra"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/store"
)

type decideOptions struct {
	approvals.Decision
	noPersist bool
}

func newDecide(a *app, approve bool) *cobra.Command {
	o := decideOptions{Decision: approvals.Decision{Approve: approve}}
	cmd := &cobra.Command{
		Use:     "deny ID...",
		Short:   "Deny requests",
		Example: `  cyberbrain approvals deny 1a2b --reason "not on a Friday"`,
	}
	if approve {
		cmd = &cobra.Command{
			Use:   "approve ID...",
			Short: "Approve requests, each to run once",
			Long:  "Approve requests, each to run once and exactly as 'approvals show' prints it.\nAny unique start of an id will do.",
			Example: `  cyberbrain approvals approve 1a2b
  cyberbrain approvals approve 1a2b --for 1h    # and the same request again, for an hour
  cyberbrain approvals approve 1a2b --rest      # and what that run goes on to ask in that workspace`,
		}
		durationFlag(cmd, &o.For, "for", "", "also grant the same request for this long, or 'forever'", approvals.ParseLength)
		cmd.Flags().BoolVar(&o.Rest, "rest", false, "also approve what that run or mcp process goes on to ask in that workspace, for an hour at most; hosts, secrets and may_change still ask")
	}
	cmd.Args, cmd.ValidArgsFunction = arguments, a.completer(a.pendingIDs)
	cmd.Flags().StringVar(&o.Reason, "reason", "", "`why`, for the record")
	cmd.Flags().BoolVar(&o.noPersist, "no-persist", false, "only check that it could be decided; store nothing")
	return a.command(cmd, func(ids []string) error {
		if o.Rest && o.For > approvals.MaxRest {
			return usage("--rest lasts an hour at most")
		}
		if err := a.openExisting(); err != nil {
			return err
		}
		o.By = approvals.Person("terminal")
		return a.each(ids, func(id string) error { return o.decide(a, id) })
	})
}

// each goes on after a failure, and then fails.
func (a *app) each(ids []string, do func(id string) error) (failure error) {
	for _, id := range ids {
		if err := do(id); err != nil {
			a.report(err)
			failure = exitCode(exitFailed)
		}
	}
	return failure
}

func (o *decideOptions) decide(a *app, prefix string) error {
	r, err := approvals.Find(a.gate.DB, prefix)
	if err != nil {
		return err
	}
	if o.noPersist {
		if err := r.Decidable(a.gate.DB); err != nil {
			return err
		}
		a.say("Nothing was decided on disk (--no-persist): request %s is still pending.", store.ShortID(r.ID))
		return nil
	}
	grant, err := approvals.Decide(a.gate.DB, r.ID, o.Decision)
	if err != nil {
		return err
	}
	verb := "Denied"
	if o.Approve {
		verb = "Approved"
	}
	a.say("%s %s: %s from %s.", verb, store.ShortID(r.ID), r.Action, source(r))
	if grant != nil {
		a.sayGranted(grant)
	}
	return nil
}
