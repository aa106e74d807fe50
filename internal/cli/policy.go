package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/text"
	"cyberbrain/internal/units"
	"cyberbrain/internal/workspace"
)

func newPolicy(a *app) *cobra.Command {
	return group("policy", "See the rules in force, and why one applies", newPolicyShow(a), newPolicyExplain(a))
}

func (a *app) policy() (*policy.Policy, error) {
	if err := a.open(); err != nil {
		return nil, err
	}
	return a.gate.Policy()
}

func newPolicyShow(a *app) *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "show",
		Short:   "Print the policy in force, defaults included",
		Example: "  cyberbrain policy show",
	}, func([]string) error {
		p, err := a.policy()
		if err != nil {
			return err
		}
		if p.Source == nil {
			a.say("# The defaults: there is no %s", a.settings.PolicyFile())
		} else {
			a.say("# %s, with the defaults filled in", a.settings.PolicyFile())
		}
		printPolicy(a, p)
		for _, doubt := range p.Doubts() {
			a.warn(errors.New(doubt))
		}
		return nil
	})
}

// printPolicy prints TOML that reads back as the same policy.
func printPolicy(a *app, p *policy.Policy) {
	var hosts []string
	for _, host := range p.PrivateHosts {
		hosts = append(hosts, host.String())
	}
	a.say("mode = %q  # with no matching rule, %s", p.Mode, p.Fallback())
	a.say("retention_days = %g", p.Retention.Hours()/24)
	a.say("private_hosts = %s", tomlList(hosts))
	s, limits := p.SandboxFor("", a.settings.Python), action.DefaultLimits()
	s.Memory, s.Timeout, s.Python = cmp.Or(s.Memory, limits.Memory), cmp.Or(s.Timeout, limits.Timeout), cmp.Or(s.Python, "python3")
	s.GitName, s.GitEmail = cmp.Or(s.GitName, action.GitName), cmp.Or(s.GitEmail, action.GitEmail)
	printSandbox(a, "[sandbox]", s)
	for _, w := range p.Workspaces {
		printSandbox(a, fmt.Sprintf("[workspace.%q]  # %s", w.Workspace.Name, w.Workspace.Path), w.Sandbox)
	}
	for i, r := range p.Rules {
		printTable(a, fmt.Sprintf("[[rule]]  # %d", i+1), "effect", r.Effect.String(), "action", string(r.Action), "identity", r.Identity,
			"workspace", r.Workspace.Name, "host", r.Host.String(), "reason", r.Reason)
	}
}

func printSandbox(a *app, header string, s policy.Sandbox) {
	var memory, timeout string
	if s.Memory != 0 {
		memory = units.Size(s.Memory)
	}
	if s.Timeout != 0 {
		timeout = units.Duration(s.Timeout)
	}
	printTable(a, header, "memory", memory, "timeout", timeout, "python", s.Python, "git_name", s.GitName, "git_email", s.GitEmail)
	a.say("read_only = %s", tomlList(s.ReadOnly))
	a.say("path = %s", tomlList(s.Path))
}

func printTable(a *app, header string, pairs ...string) {
	a.say("")
	a.say("%s", header)
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			a.say("%s = %q", pairs[i], pairs[i+1])
		}
	}
}

func tomlList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

type explainOptions struct {
	action, identity, workspace string
	hosts                       []string
	scopes                      policy.Scopes
	asJSON                      bool
}

func newPolicyExplain(a *app) *cobra.Command {
	var o explainOptions
	cmd := &cobra.Command{
		Use:   "explain --action ACTION",
		Short: "Print the decision on an action, and its cause",
		Long:  "Print the decision on an action, and its cause. Without --scopes, the scopes are taken as given.",
		Example: `  cyberbrain policy explain --action execute_shell --workspace scratch
  cyberbrain policy explain --action access_network --identity mcp --scopes network --host pypi.org`,
	}
	a.command(cmd, func([]string) error {
		if !cmd.Flag("scopes").Changed {
			o.scopes = policy.AllScopes()
		}
		return o.run(a)
	})
	cmd.Flags().StringVar(&o.action, "action", "", "the `action`")
	cmd.Flags().StringVar(&o.identity, "identity", "ptah-coder", "`who` asks")
	cmd.Flags().StringVar(&o.workspace, "workspace", "", "the workspace's `name` or path")
	cmd.Flags().StringSliceVar(&o.hosts, "host", nil, "a `host` that it lists")
	scopesFlag(cmd, &o.scopes)
	jsonFlag(cmd, &o.asJSON)
	require(cmd, "action")
	completeFlag(cmd, "action", cobra.FixedCompletions(strings.Split(text.Join(action.Kinds()), ", "), cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "identity", cobra.FixedCompletions(policy.Identities(), cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "workspace", a.completer(a.workspaceNames))
	return cmd
}

func (o *explainOptions) request() (*action.Request, error) {
	kind, err := action.Payload{"action": o.action}.Kind()
	if err != nil {
		return nil, err
	}
	r := &action.Request{Action: kind, Identity: strings.ToLower(o.identity)}
	if !slices.Contains(policy.Identities(), r.Identity) {
		return nil, hint.With(fmt.Errorf("unknown identity '%s'", o.identity), "%s", text.Choose(o.identity, policy.Identities()))
	}
	for _, typed := range o.hosts {
		host, err := action.ParseHost(typed)
		if err != nil {
			return nil, err
		}
		r.Hosts = append(r.Hosts, host.String())
	}
	r.Workspace, err = fromHere(o.workspace)
	return r, err
}

func (o *explainOptions) run(a *app) error {
	r, err := o.request()
	if err != nil {
		return usageError{err}
	}
	p, err := a.policy()
	if err != nil {
		return err
	}
	refusal := o.scopes.Check(r.Identity, r.Needs()...)
	if refusal == nil && r.Workspace != "" {
		// A folder that is yet to be made can still be asked about.
		if r.Workspace, refusal = a.gate.Workspaces.Resolve(r.Workspace); errors.Is(refusal, workspace.ErrMissing) {
			refusal = nil
		}
	}
	decision := p.Decide(policy.QueryOf(r))
	if refusal != nil {
		decision = policy.Decision{Effect: policy.Deny, Cause: refusal.Error()}
	}
	if o.asJSON {
		return a.printJSON(decision)
	}
	a.say("%s: %s", decision.Effect, decision.Cause)
	return nil
}
