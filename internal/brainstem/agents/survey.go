package agents

import (
	"fmt"
	"slices"

	"cyberbrain/internal/approvals"
)

// Listing is a Python file as a person needs to know it. Its text is untrusted.
type Listing struct {
	Filename string   `json:"filename"`
	Agents   []string `json:"agents"`
	// State is "ready", "quarantined" (no agent of it can be called) or "library".
	State       string   `json:"state"`
	Reason      string   `json:"reason,omitempty"`
	Description string   `json:"description,omitempty"`
	Notes       []string `json:"notes,omitempty"`
	Missing     string   `json:"missing_package,omitempty"`
	// Permission is what a call would meet: "asks", "granted", "allowed" or "refused".
	Permission string   `json:"permission,omitempty"`
	GrantID    string   `json:"grant_id,omitempty"`
	Hosts      []string `json:"hosts,omitempty"`
	Secrets    []string `json:"secrets,omitempty"`
	Storage    bool     `json:"storage,omitempty"`
	Context    bool     `json:"system_context,omitempty"`
}

// Survey lists the files of a set, with what each would ask for.
func (r *Registry) Survey(set *Set) []Listing {
	reasons := map[string]string{}
	for _, problem := range set.Quarantined {
		reasons[problem.File] = problem.Reason
	}
	listings := make([]Listing, len(set.Names))
	for i, name := range set.Names {
		l, f := &listings[i], set.File(name)
		if *l = (Listing{Filename: name, Agents: set.AgentNames(name), State: "library", Reason: reasons[name]}); f == nil {
			continue
		}
		if l.State, l.Notes, l.Missing = "quarantined", f.Notes, f.Missing; len(l.Agents) == 0 {
			continue
		}
		if failure, _ := r.contexts.failures.Load(name); failure != nil && f.agent.Context {
			l.Notes = append(slices.Clip(l.Notes), fmt.Sprint("Its system_context() was left out of the last turn: ", failure))
		}
		preview := r.gate.Preview(r.Call(f))
		l.State, l.Description, l.Permission, l.GrantID = "ready", set.Agent(l.Agents[0]).Description, string(preview.Status), preview.GrantID
		l.Hosts, l.Secrets, l.Storage, l.Context = preview.Request.Hosts, preview.Request.Secrets, f.agent.Storage != "", f.agent.Context
		if preview.Status == approvals.Pending {
			l.Permission = "asks"
		} else if preview.Refusal != nil {
			l.Reason = preview.Refusal.Error()
		}
	}
	return listings
}
