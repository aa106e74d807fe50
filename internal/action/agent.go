package action

import (
	"fmt"
	"path/filepath"

	"cyberbrain/internal/text"
)

// Agent makes an execute_python request a call of an agent, whose source is the
// request's Code.
type Agent struct {
	// File is the path of the source on the host.
	File string `json:"file"`
	// Name and Class pick the agent in the file.
	Name  string `json:"name,omitempty"`
	Class string `json:"class,omitempty"`
	// Siblings are the files beside it that it imports.
	Siblings []Source `json:"siblings,omitempty"`
	// Storage is the host folder that it shares with other agents, or "".
	Storage string `json:"storage,omitempty"`
	// Packages is the host folder of its own packages, and Installed what is in it.
	Packages  string   `json:"packages,omitempty"`
	Installed []string `json:"installed,omitempty"`
	// TimeZone is the server's TZ, if it has one.
	TimeZone string `json:"time_zone,omitempty"`
	// Online gives it the proxy even with no hosts, so that what it tries is seen.
	Online bool `json:"online,omitempty"`
	// Context means that the file also adds text to every turn, in a sealed run.
	Context bool `json:"context,omitempty"`
	// Install, if set, makes the request an installation of this package into
	// Packages, from Index. Code is then the installer.
	Install string `json:"install,omitempty"`
	Index   string `json:"index,omitempty"`
}

// Source is a file's name and text.
type Source struct {
	Name string `json:"name"`
	Code string `json:"code"`
}

// Grantable is the request as a grant sees it: all of it, except that a grant
// for an agent covers every agent in its file, with any arguments.
func (r *Request) Grantable() *Request {
	if r.Agent == nil {
		return r
	}
	request, agent := *r, *r.Agent
	request.Agent, request.Arguments, agent.Name, agent.Class = &agent, nil, "", ""
	return &request
}

func (a *Agent) describe(add func(label, value string)) {
	if a.Class != "" || a.Name != "" {
		add("Agent", fmt.Sprintf("%s (class %s)", a.Name, a.Class))
	}
	add("Agent file", a.File)
	add("Installs", a.Install)
	add("From index", a.Index)
	if a.Storage != "" {
		add("Storage", a.Storage+" (shared with other agents; it can read and change every memory)")
	} else {
		add("Storage", "none")
	}
	add("Time zone", a.TimeZone)
	add("Packages in", a.Packages)
	add("Installed", text.Join(a.Installed))
	if a.Context {
		add("Every turn", "its system_context() adds to the prompt unasked, with no network or secrets, and storage read-only")
	}
}

func (a *Agent) resource(arguments string) string {
	if a.Install != "" {
		return fmt.Sprintf("install %s from %s for %s", a.Install, a.Index, filepath.Base(a.File))
	}
	return a.Name + " " + arguments
}
