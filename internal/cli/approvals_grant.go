package cli

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/brainstem/agents"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/roadmap"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/units"
)

type grantOptions struct {
	roadmap string
	agents  []string
	length  time.Duration
	yes     bool
}

func newGrant(a *app) *cobra.Command {
	var o grantOptions
	cmd := a.command(&cobra.Command{
		Use:   "grant (--roadmap ID | --agent NAME...)",
		Short: "Approve a roadmap's steps, or agents, in advance",
		Long: `Print every request that a roadmap or some agents would make, and grant exactly
those. A grant for an agent covers this version of its file, with any arguments.

One changed byte asks again. A grant never gives a scope or overrides a deny rule.`,
		Example: `  cyberbrain approvals grant --roadmap demo
  cyberbrain approvals grant --roadmap nightly --for forever --yes
  cyberbrain approvals grant --agent ManageMemory ContextMemory --for 30d`,
		Args: func(cmd *cobra.Command, more []string) error {
			if cmd.Flag("agent").Changed {
				return nil
			}
			return noArguments(cmd, more)
		},
	}, func(more []string) error {
		if o.agents = append(o.agents, more...); len(o.agents) > 0 {
			return o.grantAgents(a)
		}
		return o.grantRoadmap(a)
	})
	cmd.Flags().StringSliceVar(&o.agents, "agent", nil, "the `name` or file of an agent to grant; more may follow")
	homeFlag(a, cmd)
	cmd.Flags().StringVar(&o.roadmap, "roadmap", "", "the `roadmap` whose steps to grant")
	durationFlag(cmd, &o.length, "for", "1h", "how long the grant lasts, or 'forever'", approvals.ParseLength)
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "grant without asking to confirm")
	cmd.MarkFlagsOneRequired("roadmap", "agent")
	cmd.MarkFlagsMutuallyExclusive("roadmap", "agent")
	completeFlag(cmd, "roadmap", a.completer(a.roadmapIDs))
	return cmd
}

func (o *grantOptions) grantAgents(a *app) error {
	registry, set, err := a.loadAgents()
	if err != nil {
		return err
	}
	var covered []approvals.Covered
	var files []string
	for _, name := range o.agents {
		file, err := set.Find(name)
		if err != nil {
			return err
		}
		preview := a.gate.Preview(registry.Call(file))
		if preview.Refusal != nil {
			return fmt.Errorf("nothing was granted: %s: %w", file.Name, preview.Refusal)
		}
		if !slices.Contains(files, file.Name) {
			files, covered = append(files, file.Name), append(covered, approvals.Covered{Step: file.Name, Request: preview.Request})
		}
	}
	for _, c := range covered {
		a.say("Agent %s, with any arguments", text.Join(set.AgentNames(c.Step)))
		printFacts(a.stdout, c.Request.Describe())
		a.say("")
	}
	return o.give(a, "this version of "+text.Join(files), agents.Origin, covered)
}

func (o *grantOptions) grantRoadmap(a *app) error {
	r, err := roadmap.Load(a.settings.RoadmapsFile(), o.roadmap)
	if err != nil {
		return err
	}
	if err := a.create(); err != nil {
		return err
	}
	var covered []approvals.Covered
	var later []string
	for _, f := range r.Requests(a.gate) {
		switch {
		case f.Later:
			later = append(later, f.Step.ID)
		case f.Refusal != nil:
			return fmt.Errorf("nothing was granted: %w", f.Refusal)
		default:
			covered = append(covered, approvals.Covered{Step: f.Step.ID, Request: f.Request})
		}
	}
	if len(covered) == 0 {
		return hint.With(fmt.Errorf("Roadmap '%s' has no step to grant", r.ID), "add steps to it first")
	}
	for _, c := range covered {
		a.say("Step '%s'", c.Step)
		printFacts(a.stdout, c.Request.Describe())
		a.say("")
	}
	for _, step := range later {
		a.say("Step '%s' is not covered and will ask: its code_file is not there yet.", step)
	}
	a.say("The grant covers all of the above. It does not cover the rest of a workspace, which code can read, import and change.")
	return o.give(a, fmt.Sprintf("%d step(s) of roadmap '%s'", len(covered), r.ID), roadmap.Origin(r.ID), covered)
}

func (o *grantOptions) give(a *app, covers, origin string, covered []approvals.Covered) error {
	if !o.yes {
		if _, ok := terminal(a.stdin); !ok {
			return hint.With(errors.New("nothing was granted: there is no terminal to confirm on"), "read the above, then add --yes")
		}
		length := "for " + units.Duration(o.length)
		if o.length == approvals.Forever {
			length = "until something changes"
		}
		fmt.Fprintf(a.stderr, "Grant %s %s? [y/N] ", text.Line(covers), length)
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n')
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
			return errors.New("nothing was granted")
		}
	}
	grant, err := approvals.Give(a.gate.DB, covers, origin, approvals.Person("terminal"), o.length, covered)
	if err == nil {
		a.sayGranted(grant)
	}
	return err
}

func (a *app) sayGranted(g *approvals.Grant) {
	until := clock(g.ExpiresAt)
	if g.ExpiresAt.IsZero() {
		until = "something changes"
	}
	a.say("Grant %s covers %s until %s.", store.ShortID(g.ID), g.Covers, until)
	a.say("End it with: %s", a.pasteable("approvals", "revoke", store.ShortID(g.ID)))
}

func newRevoke(a *app) *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "revoke ID...",
		Short:   "End grants",
		Example: "  cyberbrain approvals revoke 9f3c",
		Args:    arguments, ValidArgsFunction: a.completer(a.grantIDs),
	}, func(ids []string) error {
		if err := a.openExisting(); err != nil {
			return err
		}
		return a.each(ids, func(prefix string) error {
			id, err := approvals.Revoke(a.gate.DB, prefix, approvals.Person("terminal"))
			if err == nil {
				a.say("Revoked grant %s.", store.ShortID(id))
			}
			return err
		})
	})
}
