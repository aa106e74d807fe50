package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cyberbrain/internal/brainstem/agents"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace"
)

func newAgents(a *app) *cobra.Command {
	var asJSON bool
	list := a.command(&cobra.Command{
		Use:   "list",
		Short: "List the agents: their state, their grant, and what each asks for",
		Long: `List the agents: their state, their grant, and what each asks for.

Without --home it lists the folder that was served last. A file that is new is
loaded in a sealed sandbox, which is audited.`,
		Example: "  cyberbrain agents list\n  cyberbrain agents list --home ~/my-brainstem --json",
	}, func([]string) error {
		registry, set, err := a.loadAgents()
		if err != nil {
			return err
		}
		files := slices.DeleteFunc(registry.Survey(set), func(l agents.Listing) bool { return l.State == "library" })
		return listing[agents.Listing]{
			none:   fmt.Sprintf("No agents in %s.", registry.Home.AgentsDir),
			header: []string{"AGENT", "FILE", "STATE", "CALLS", "ASKS FOR", "NOTE"},
			row: func(l agents.Listing) []string {
				return []string{text.Join(l.Agents), l.Filename, l.State, strings.TrimSpace(l.Permission + " " + store.ShortID(l.GrantID)), asksFor(l),
					cmp.Or(l.Reason, strings.Join(l.Notes, " "))}
			},
		}.print(a, asJSON, files)
	})
	homeFlag(a, list)
	jsonFlag(list, &asJSON)
	return group("agents", "See the chat server's agents", list)
}

func asksFor(l agents.Listing) string {
	wants := slices.Concat(l.Hosts, l.Secrets)
	if l.Storage {
		wants = append(wants, "storage")
	}
	if l.Context {
		wants = append(wants, "every turn")
	}
	return text.Join(wants)
}

// loadAgents reads a home with the settings that serve last had there, so that
// the requests are the ones it will make.
func (a *app) loadAgents() (*agents.Registry, *agents.Set, error) {
	if err := a.open(); err != nil {
		return nil, nil, err
	}
	home, err := a.recallHome()
	if err != nil {
		return nil, nil, err
	}
	if _, err := os.Stat(home.AgentsDir); err != nil {
		return agents.NewRegistry(a.gate, home), &agents.Set{}, nil
	}
	// Loading a file is audited, so this needs a store.
	if a.gate.DB == nil {
		if err := a.create(); err != nil {
			return nil, nil, err
		}
	}
	a.settings.Python = home.Python
	registry := agents.NewRegistry(a.gate, home)
	set, err := registry.Load(context.Background())
	return registry, set, err
}

func (a *app) recallHome() (agents.Home, error) {
	if a.gate.DB != nil {
		dir := ""
		if a.flags.Home != "" {
			dir = workspace.Real(a.settings.Home)
		}
		if home, found, err := agents.Recall(a.gate.DB, dir); found || err != nil {
			return home, err
		}
	}
	account, client, err := a.connect()
	return agents.NewHome(a.settings, credentials(account, client)), err
}
