package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"cyberbrain/internal/action"
	"cyberbrain/internal/model"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/roadmap"
	"cyberbrain/internal/text"
)

type planOptions struct {
	id, goal, workspace, script, shell string
	force, offline                     bool
}

func newPlan(a *app) *cobra.Command {
	var o planOptions
	cmd := a.command(&cobra.Command{
		Use:   "plan --id ID [--goal TEXT] [--script FILE | --shell TEXT]",
		Short: "Add a roadmap to roadmaps.json",
		Long: `Add a roadmap to roadmaps.json and print the commands that run it. Nothing runs.

With --script or --shell the roadmap has one runnable step. With a goal alone, the
model that you chose (CYBERBRAIN_MODEL_URL, or "cyberbrain login") writes the
steps. It is sent the goal and the workspace's file names, never their contents.
With no model, or --offline, the roadmap is a draft for you to finish.`,
		Example: `  cyberbrain plan --id hello --shell 'echo hello'
  cyberbrain plan --id report --goal "Write the weekly report" --script report.py --workspace reports
  cyberbrain plan --id tidy --goal "Tidy the downloads"`,
	}, func([]string) error { return o.run(a) })
	flags := cmd.Flags()
	flags.StringVar(&o.id, "id", "", "the `id` of the new roadmap")
	flags.StringVar(&o.goal, "goal", "", "what the roadmap is for, in `words`")
	flags.StringVar(&o.workspace, "workspace", "", "the `folder` that it works in; a missing one is created under the workspaces root")
	flags.StringVar(&o.script, "script", "", "copy this Python or shell `file` into the step")
	flags.StringVar(&o.shell, "shell", "", "make this shell `code` the step")
	flags.BoolVar(&o.force, "force", false, "replace a roadmap that has this id")
	flags.BoolVar(&o.offline, "offline", false, "store a draft, and ask no model")
	homeFlag(a, cmd)
	require(cmd, "id")
	cmd.MarkFlagsMutuallyExclusive("script", "shell")
	completeFlag(cmd, "workspace", a.completer(a.workspaceNames))
	return cmd
}

func (o *planOptions) run(a *app) (err error) {
	payload, goal := action.Payload{}, strings.TrimSpace(o.goal)
	switch {
	case !utf8.ValidString(o.goal + o.shell + o.workspace):
		return usage("--goal, --shell and --workspace must be UTF-8 text")
	case o.script != "":
		if payload, err = roadmap.ScriptPayload(o.script); err != nil {
			return err
		}
		goal = cmp.Or(goal, "run "+filepath.Base(o.script))
	case strings.TrimSpace(o.shell) != "":
		payload, goal = roadmap.ShellPayload(o.shell), cmp.Or(goal, text.Clip(strings.Join(strings.Fields(o.shell), " "), 60))
	case goal == "":
		return usage("give --goal, --script or --shell, with some text")
	}
	if err := a.openIfPresent(); err != nil {
		return err
	}
	// A shell user who types . or ./x means the current folder, not the root.
	if o.workspace, err = fromHere(o.workspace); err != nil {
		return err
	}
	ask := len(payload) == 0 && !o.offline
	plan := roadmap.OneStep(o.id, goal, o.workspace, payload)
	if err = plan.Check(a.gate, o.force); err == nil && ask {
		err = askModel(a, plan)
	}
	if err != nil {
		return err
	}
	r, err := plan.Store(a.gate, o.force)
	if err != nil {
		return err
	}
	o.explain(a, r)
	return nil
}

// askModel leaves the plan a draft unless the user chose a model. A token that
// happens to be in the environment is no such choice.
func askModel(a *app, plan *roadmap.Plan) error {
	account, client, err := a.connect()
	if err != nil {
		return err
	}
	account.SavedOnly = true
	where := "GitHub Copilot"
	if fixed, ok := client.Provider.(model.Fixed); ok {
		where = fixed.String()
	} else if !account.HasSaved() {
		return nil
	}
	ctx, stop := a.interruptible()
	defer stop()
	a.remark("Asking %s at %s, with the goal and the workspace's file names.", client.Current(ctx), where)
	correcting := func(fault error) { a.remark("Asking again: %s", fault.Error()) }
	return roadmap.Planner{Gate: a.gate, Model: client, Correcting: correcting}.Write(ctx, plan)
}

// fromHere makes a workspace that starts with a dot absolute.
func fromHere(workspace string) (string, error) {
	if first, _, _ := strings.Cut(filepath.ToSlash(workspace), "/"); first == "." || first == ".." {
		return filepath.Abs(workspace)
	}
	return workspace, nil
}

func (o *planOptions) explain(a *app, r *roadmap.Roadmap) {
	scopes := policy.Scopes{}.With(r.Needs()...).Flag()
	if scopes == "" {
		scopes = "shell"
		a.say("Stored roadmap '%s' in %s as a draft. No model was called, and nothing ran.", r.ID, a.settings.RoadmapsFile())
		a.say("It cannot run yet: step 'step-1' has no action. To finish it, add to its payload something like")
		a.say(`  "action": "execute_shell", "code": "echo hello"`)
		a.say("or plan it again with --force and --script FILE or --shell TEXT.")
		a.say("To have a model write the steps, set CYBERBRAIN_MODEL_URL or run: cyberbrain login")
	} else {
		a.say("Stored roadmap '%s' in %s. Nothing ran.", r.ID, a.settings.RoadmapsFile())
		listPlanned(a, r)
	}
	if o.workspace == "" {
		a.say("It has no workspace, so any files that it writes are thrown away.")
	} else if path, err := a.gate.Workspaces.Resolve(o.workspace); err == nil {
		a.say("Its workspace is %s.", path)
	}
	run := []string{"run", "--id", r.ID, "--scopes", scopes}
	if file, err := filepath.Abs(a.flags.EnvFile); a.flags.EnvFile != "" && err == nil {
		run = append(run, "--env-file", file)
	}
	a.say("")
	a.say("In this terminal:")
	a.say("  %s", a.pasteable(run...))
	a.say("In a second terminal:")
	a.say("  %s", a.pasteable("approvals", "pending"))
	a.say("  %s", a.pasteable("approvals", "approve", "ID"))
}

func listPlanned(a *app, r *roadmap.Roadmap) {
	var hosts, secrets []string
	for _, f := range r.Requests(a.gate) {
		after := ""
		if len(f.Step.DependsOn) > 0 {
			after = ", after " + text.Join(f.Step.After())
		}
		a.say("  %s: %s (%s%s)", f.Step.ID, text.Clip(f.Step.Description, 200), f.Step.Action(), after)
		a.say("      %s", f.Request.Resource())
		if len(f.Request.MayChange) > 0 {
			a.say("      may change guarded files: %s", text.Join(f.Request.MayChange))
		}
		if f.Refusal != nil && !f.Later {
			a.say("      as things are: %s", f.Refusal.Error())
		}
		hosts, secrets = append(hosts, f.Request.Hosts...), append(secrets, f.Request.Secrets...)
	}
	set := func(names []string) string {
		return cmp.Or(text.Join(slices.Compact(slices.Sorted(slices.Values(names)))), "none")
	}
	a.say("Scopes: %s. Hosts: %s. Secrets: %s.", text.Join(policy.Scopes{}.With(r.Needs()...)), set(hosts), set(secrets))
}
