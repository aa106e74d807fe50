package agents

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/store"
)

const maxHosts = 40

// Origin names the chat server in requests, grants and the audit.
const Origin = "brainstem"

// Call is the request for a file's agents, before an agent and arguments are
// chosen. It proposes only what the scopes allow, so without the scope network
// an agent runs offline.
func (r *Registry) Call(f *File) gate.Call {
	payload := action.Payload{"action": string(action.ExecutePython), "code": f.code, "timeout_seconds": r.Home.Timeout.String()}
	if slices.Contains(r.Home.Scopes, "network") {
		payload["hosts"] = list(r.hostsOf(f))
	}
	if slices.Contains(r.Home.Scopes, "secrets") {
		payload["secrets"] = list(r.secretsOf(f.needs))
	}
	return r.newCall(f.Name, payload, new(f.agent))
}

func (r *Registry) newCall(file string, payload action.Payload, agent *action.Agent) gate.Call {
	return gate.Call{Identity: "brainstem", Origin: Origin, Step: file, Scopes: r.Home.Scopes, Payload: payload, Agent: agent, ApprovalTimeout: r.ApprovalTimeout}
}

func list(items []string) []any {
	values := make([]any, len(items))
	for i, item := range items {
		values[i] = item
	}
	return values
}

// secretsOf lists the variables that a file names and that are set.
func (r *Registry) secretsOf(needs description) []string {
	return slices.DeleteFunc(slices.Clone(r.Home.Variables), func(name string) bool {
		return !slices.Contains(needs.Variables, name) && !slices.Contains(needs.Declared, name) ||
			r.Credentials != nil && slices.Contains(r.Credentials(), r.gate.Settings.Getenv(name))
	})
}

// hostsOf lists the hosts in the file's source, and those that it has tried.
func (r *Registry) hostsOf(f *File) (hosts []string) {
	if !f.agent.Online {
		return nil
	}
	for _, address := range f.needs.URLs {
		if u, err := url.Parse(address); err == nil {
			if host, ok := proposable(u.Host); ok && !isMereName(host.Name) && len(hosts) < maxHosts {
				hosts = append(hosts, host.String())
			}
		}
	}
	tried, _ := store.All(r.gate.DB, store.Column[string], `SELECT host FROM agent_hosts WHERE digest = ?`, f.digest) // a broken store refuses the call
	return append(hosts, tried...)
}

// proposable reads a host that may be proposed: never one on this machine or its network.
func proposable(hostPort string) (action.Host, bool) {
	host, err := action.ParseHost(hostPort)
	if host.Port == 80 || host.Port == 443 {
		host.Port = 0
	}
	if addr, err := netip.ParseAddr(host.Name); err == nil {
		return host, gate.IsPublic(addr)
	}
	return host, err == nil && strings.Contains(host.Name, ".") && host.Name[0] != '*' && !under(host.Name, "localhost", "local", "internal", "lan", "home.arpa")
}

// isMereName reports whether URLs under this host are examples or XML namespaces.
func isMereName(name string) bool {
	return under(name, "example.com", "example.org", "w3.org", "json-schema.org", "purl.org") || strings.HasPrefix(name, "schemas.")
}

func under(name string, domains ...string) bool {
	return slices.ContainsFunc(domains, func(domain string) bool { return name == domain || strings.HasSuffix(name, "."+domain) })
}

// learnHosts notes the hosts that a call could not reach, and words each for the log.
func (r *Registry) learnHosts(a *Agent, result gate.Result) (notes []string) {
	rules, err := r.gate.Policy()
	for _, blocked := range result.Blocked {
		host, ok := proposable(blocked)
		note := "it was blocked."
		switch {
		case !ok:
			notes = append(notes, fmt.Sprintf("%s tried %s. Agents cannot reach this computer's services, or its network's.", a.Name, blocked))
			continue
		case !slices.Contains(r.Home.Scopes, "network"):
			note = "it was blocked, since serve has no scope network."
		case err != nil || slices.Contains(result.Request.Hosts, host.String()) || len(result.Request.Hosts) >= 2*maxHosts:
		case rules.Decide(policy.Query{Identity: result.Identity, Actions: []action.Kind{action.AccessNetwork}, Hosts: []action.Host{host}}).Effect == policy.Deny:
			note = "the policy denies it."
		case r.exec(`INSERT OR IGNORE INTO agent_hosts VALUES (?, ?)`, a.File.digest, host.String()) == nil:
			note = "it was blocked, and will be proposed in its next request."
		}
		notes = append(notes, fmt.Sprintf("%s tried %s; %s", a.Name, blocked, note))
	}
	return notes
}

// forgetHosts follows a denial, so that an unwanted host does not block the agent for good.
func (r *Registry) forgetHosts(f *File) {
	_ = r.exec(`DELETE FROM agent_hosts WHERE digest = ?`, f.digest) // it will only be proposed again
}

func (r *Registry) exec(statement string, args ...any) error {
	return r.gate.DB.Write(func(tx store.Querier) error {
		_, err := tx.Exec(statement, args...)
		return err
	})
}
