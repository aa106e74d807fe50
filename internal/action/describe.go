package action

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"cyberbrain/internal/text"
	"cyberbrain/internal/units"
)

// Fact is one labelled part of a request. Its value is untrusted text.
type Fact struct {
	Label string `json:"label"`
	Value string `json:"value"`
	// Long marks a value that has lines of its own, such as code.
	Long bool `json:"long,omitempty"`
}

// Describe lists all that the digest covers, for the person who decides.
// Nothing is cut.
func (r *Request) Describe() []Fact {
	var facts []Fact
	add := func(label, value string) {
		if value != "" {
			facts = append(facts, Fact{Label: label, Value: value})
		}
	}
	long := func(label, value string, always bool) {
		if value != "" || always {
			facts = append(facts, Fact{label, value, true})
		}
	}
	// What a program is not given matters as much as what it is.
	none := func(s string) string {
		if r.Action.StartsProcess() {
			return s
		}
		return ""
	}
	add("Action", string(r.Action))
	add("Identity", r.Identity)
	if r.Agent != nil {
		r.Agent.describe(add)
		add("Workspace", r.Workspace)
	} else {
		add("Workspace", cmp.Or(r.Workspace, none("none (an empty folder that is thrown away)")))
	}
	add("Path", r.Path)
	add("URL", r.URL)
	if r.Limit != 0 {
		add("Entries", strconv.Itoa(r.Limit))
	}
	add("Hosts", cmp.Or(text.Join(r.Hosts), none("none (no network)")))
	add("Secrets", cmp.Or(text.Join(r.Secrets), none("none")))
	add("May change", text.Command(r.MayChange...))
	add("Limits", r.Limits.String())
	add("Interpreter", r.Interpreter)
	for _, m := range r.Mounts {
		if m.Link == "" {
			add("Can read", m.Path)
		} else {
			add("Link", m.Path+" -> "+m.Link)
		}
	}
	add("Added to PATH", strings.Join(r.SearchPath, ":"))
	add("Git identity", strings.TrimSpace(r.GitName+" "+r.GitEmail))
	for _, file := range r.Files {
		add("Named file", file.Path+" (SHA-256 "+file.SHA256+")")
	}
	add("Code file", r.CodeFile)
	add("Tool", r.Tool)
	long("Command", text.Command(r.Command...), false)
	long("Git arguments", text.Command(r.Args...), false)
	long("Arguments", string(r.Arguments), false)
	long("Input", string(r.Stdin), false)
	long("Content", r.Content, r.Action == WriteFile)
	long("Code", r.Code, false)
	if r.Agent != nil {
		for _, sibling := range r.Agent.Siblings {
			long("Imported file "+sibling.Name, sibling.Code, true)
		}
	}
	return facts
}

func (l Limits) String() string {
	var parts []string
	if l.Timeout > 0 {
		parts = append(parts, units.Duration(l.Timeout))
	}
	if l.Memory > 0 {
		parts = append(parts, units.Size(l.Memory)+" memory")
	}
	if l.Processes > 0 {
		parts = append(parts, fmt.Sprintf("%d processes, %s of /tmp, %s a file, %s of each stream kept",
			l.Processes, units.Size(l.Tmp), units.Size(l.FileSize), units.Size(l.Output)))
	}
	if l.Processes == 0 && l.FileSize > 0 {
		parts = append(parts, units.Size(l.FileSize))
	}
	return strings.Join(parts, ", ")
}
