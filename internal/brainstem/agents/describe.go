package agents

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"cyberbrain/internal/action"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
)

const maxTool = 128 << 10

// File is one version of an agent file. It does not change once it is described.
type File struct {
	Name string
	// Agents are those that are valid; another file may still own their names.
	Agents []*Agent
	// Problem is why the file, or one of its classes, is quarantined.
	Problem *Problem
	// Notes are what a person should know of it.
	Notes []string
	// Missing is the package that it seems to lack, or "".
	Missing string

	code   string
	digest string
	agent  action.Agent
	needs  description
	// retry is set when the file could not be tried at all.
	retry bool
}

// Agent is a class that can be called.
type Agent struct {
	Name, Description string
	File              *File

	class   string
	context bool
	// tool is nil for an agent that is not offered to the model.
	tool json.RawMessage
}

// Problem is the reason for a quarantine.
type Problem struct {
	File   string `json:"file"`
	Class  string `json:"class"`
	Reason string `json:"reason"`
}

// description is what the agent host says of a file.
type description struct {
	Classes []struct {
		Class, Fault   string
		Name, Metadata any
		Context        bool
		Tool           json.RawMessage
	}
	Network, Storage          bool
	ReachesIn                 bool `json:"reaches_in"`
	WantsLogin                bool `json:"wants_login"`
	URLs, Variables, Declared []string
}

// newFile gathers all that goes into loading a source.
func (r *Registry) newFile(s *source, all map[string]*source) *File {
	f := &File{Name: s.name, code: s.code, agent: action.Agent{File: filepath.Join(r.Home.AgentsDir, s.name), Siblings: s.siblings(all), TimeZone: r.Home.TimeZone}}
	if s.err != nil {
		f.quarantine("", s.err.Error())
	}
	if f.agent.Installed = installed(r.packagesDir(f)); f.agent.Installed != nil {
		f.agent.Packages = r.packagesDir(f)
	}
	inputs, _ := json.Marshal([]any{backend.HostVersion(), r.Home.Python, f.code, f.agent})
	f.digest = store.Digest(inputs)
	return f
}

func (f *File) quarantine(class, reason string) {
	if f.Problem == nil {
		f.Problem = &Problem{f.Name, text.Clip(class, 100), text.Clip(reason, 500)}
	}
}

// describe loads a file in a sealed sandbox, unless the store has its answer. A
// failure is not stored, so that a restart tries again.
func (r *Registry) describe(ctx context.Context, f *File) {
	var stored []byte
	if r.gate.DB.QueryRow(`SELECT answer FROM descriptions WHERE path = ? AND digest = ?`, f.agent.File, f.digest).Scan(&stored) == nil {
		r.absorb(f, stored)
		return
	}
	answer, err := r.runSealed(ctx, f, gate.Sealed{Purpose: backend.Describe})
	switch {
	case err != nil:
		f.quarantine("", "it could not be loaded: "+err.Error())
		f.retry = !errors.Is(err, gate.ErrAgentFault)
	case answer.Error != "":
		f.Missing = packageFor(answer.Missing)
		f.quarantine("", loadFailure(answer, f.Missing))
	default:
		r.absorb(f, answer.Description)
		_ = r.gate.DB.Write(func(tx store.Querier) error { // only a cache
			_, err := tx.Exec(`INSERT OR REPLACE INTO descriptions VALUES (?, ?, ?)`, f.agent.File, f.digest, []byte(answer.Description))
			return err
		})
	}
}

// runSealed tries again with placeholders if the file will not load, since it may
// insist on a variable that its calls will have.
func (r *Registry) runSealed(ctx context.Context, f *File, sealed gate.Sealed) (*backend.Answer, error) {
	sealed.Code, sealed.Agent = f.code, f.agent
	answer, err := r.gate.RunSealed(ctx, sealed)
	if err != nil || answer.Error == "" || answer.Missing != "" {
		return answer, err
	}
	needs := f.needs
	if sealed.Purpose == backend.Describe {
		_ = json.Unmarshal(answer.Description, &needs) // without one, no placeholders
	}
	if sealed.Placeholders = r.secretsOf(needs); len(sealed.Placeholders) == 0 {
		return answer, nil
	}
	return r.gate.RunSealed(ctx, sealed)
}

func loadFailure(a *backend.Answer, missing string) string {
	switch {
	case missing != "":
		return fmt.Sprintf("it needs the package %s. Nothing was installed.", missing)
	case a.Missing != "":
		return fmt.Sprintf("it imports %s, which is neither here nor a package that can be installed", a.Missing)
	case a.Line > 0:
		return fmt.Sprintf("%s at line %d: %s", a.Kind, a.Line, a.Error)
	}
	return fmt.Sprintf("%s: %s", a.Kind, a.Error)
}

func (r *Registry) absorb(f *File, answer []byte) {
	if len(answer) > 4<<20 || json.Unmarshal(answer, &f.needs) != nil {
		f.quarantine("", "its description could not be read")
		return
	}
	holders := map[any]int{}
	for _, c := range f.needs.Classes {
		if name, ok := c.Name.(string); ok {
			holders[name]++
		}
	}
	for _, c := range f.needs.Classes {
		switch err := checkAgent(c.Name, c.Metadata); {
		case c.Fault != "" || err != nil:
			f.quarantine(c.Class, cmp.Or(c.Fault, fmt.Sprint(err)))
		case holders[c.Name] > 1:
			f.quarantine(c.Class, fmt.Sprintf("the name '%s' is used more than once in this file", c.Name))
		default:
			a := &Agent{Name: c.Name.(string), File: f, class: c.Class, context: c.Context}
			a.Description, _ = c.Metadata.(map[string]any)["description"].(string)
			if a.tool = offeredTool(a.Name, c.Tool); a.tool == nil {
				f.Notes = append(f.Notes, a.Name+" has no usable to_tool(), so the model is not offered it.")
			}
			f.Agents, f.agent.Context = append(f.Agents, a), f.agent.Context || a.context
		}
	}
	if len(f.needs.Classes) == 0 {
		f.quarantine("", "it defines no class with a perform method")
	}
	f.needs.Classes, f.agent.Online = nil, f.needs.Network
	if f.needs.Storage {
		f.agent.Storage = r.Home.Storage()
	}
	f.Notes = slices.Concat(f.Notes, f.warnings())
}

func (f *File) warnings() (notes []string) {
	if f.needs.ReachesIn {
		notes = append(notes, "It reaches inside the Python server; that part will not run here.")
	}
	if f.needs.WantsLogin {
		notes = append(notes, "It wants your GitHub login, and does not get it. Give it a separate token under another name.")
	}
	return notes
}

// offeredTool returns what to_tool() gave, if that is a valid tool of the agent's own name.
func offeredTool(name string, raw json.RawMessage) json.RawMessage {
	var tool struct {
		Type     string         `json:"type"`
		Function map[string]any `json:"function"`
	}
	if len(raw) > maxTool || json.Unmarshal(raw, &tool) != nil || tool.Type != "function" || tool.Function["name"] != any(name) || checkAgent(name, tool.Function) != nil {
		return nil
	}
	return raw
}
