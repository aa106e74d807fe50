package agents

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"unicode/utf8"

	"cyberbrain/internal/action"
	"cyberbrain/internal/gate"
)

// The reasons why an upload is not installed.
var (
	ErrNoAgent   = errors.New("holds no valid agent")
	ErrNameTaken = errors.New("already belongs to")
)

// Authority is who stands behind a change to the agents folder.
type Authority struct {
	// ApprovedBy is the person who approved it as they asked, or "" to ask one.
	ApprovedBy string
	Observer   gate.Observer
}

// Import writes an agent file through the gate, once a sealed run has shown that
// it will load, or lacks only a package. The old bytes are kept as a change.
func (r *Registry) Import(ctx context.Context, name string, content []byte, by Authority) (*File, error) {
	set, err := r.Load(ctx)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	all := maps.Clone(r.sources)
	r.mu.Unlock()
	f := r.newFile(newSource(name, bytes.NewReader(content)), all)
	if !utf8.Valid(content) {
		f.quarantine("", "it is not UTF-8 text")
	}
	if f.Problem == nil {
		r.describe(ctx, f)
	}
	if len(f.Agents) == 0 && f.Missing == "" {
		return nil, fmt.Errorf("%s %w: %s", name, ErrNoAgent, f.Problem.Reason)
	}
	for _, a := range f.Agents {
		if owner := set.Agent(a.Name); owner != nil && owner.File.Name != name {
			return nil, fmt.Errorf("the agent name '%s' %w %s", a.Name, ErrNameTaken, owner.File.Name)
		}
	}
	return f, r.change(ctx, name, action.Payload{"action": string(action.WriteFile), "path": name, "content": string(content)}, by)
}

// Delete removes an agent file through the gate, and keeps its bytes as a change.
func (r *Registry) Delete(ctx context.Context, name string, by Authority) error {
	return r.change(ctx, name, action.Payload{"action": string(action.DeleteFile), "path": name}, by)
}

func (r *Registry) change(ctx context.Context, name string, payload action.Payload, by Authority) error {
	call := r.newCall(name, payload, nil)
	call.OwnFolder, call.ApprovedBy, call.Observer = r.Home.AgentsDir, by.ApprovedBy, by.Observer
	// Under an allow rule or a grant, whoever chats could replace an agent.
	call.MustAsk = "it changes the agents"
	return r.gate.Do(ctx, call).Err
}
