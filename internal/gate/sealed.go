package gate

import (
	"context"
	"fmt"
	"time"

	"cyberbrain/internal/action"
	"cyberbrain/internal/audit"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/store"
)

const sealedTimeout = 15 * time.Second

// Sealed is a run of an agent file that asks nobody, because it can affect
// nothing: it has no network, no secrets and no lasting writes. It is audited.
type Sealed struct {
	// Purpose is backend.Describe or backend.Context.
	Purpose backend.Purpose
	Classes []string
	Code    string
	// Agent's storage, if it has one, is read-only.
	Agent action.Agent
	// Placeholders are variables to set to 1, for a file that will not load without them.
	Placeholders []string
}

func (g *Gate) sealedTask(s Sealed) (*task, error) {
	s.Agent.Online = false
	t := g.newTask(Call{Identity: "brainstem", Scopes: policy.AllScopes(), Agent: &s.Agent,
		Payload: action.Payload{"action": string(action.ExecutePython), "code": s.Code, "timeout_seconds": sealedTimeout.String()}})
	err := t.checkScope()
	if err == nil {
		t.policy, err = g.Policy()
	}
	if t.backend, t.placeholders = backend.Agent(s.Purpose, s.Classes...), s.Placeholders; err == nil {
		err = t.complete()
	}
	// Its text reaches the model, so a rule against the agents stops it.
	if err == nil && s.Purpose == backend.Context {
		err = t.decide()
	}
	return t, err
}

// RunSealed returns the agent host's answer. With an error there is none.
func (g *Gate) RunSealed(ctx context.Context, s Sealed) (*backend.Answer, error) {
	if s.Purpose == backend.Call {
		return nil, fmt.Errorf("a call of %s is no sealed run", s.Agent.File)
	}
	t, err := g.sealedTask(s)
	if err == nil {
		err = t.seal()
	}
	if err != nil {
		return nil, err
	}
	// First, since a venv that starts late may run code of its own.
	err = g.DB.Write(func(tx store.Querier) error {
		return audit.Append(tx, "sealed", "", audit.Data{"purpose": s.Purpose, "file": s.Agent.File, "source_sha256": store.Digest([]byte(s.Code)),
			"digest": t.sealed.Digest, "storage": s.Agent.Storage})
	})
	if err != nil {
		return nil, Unavailable(action.ExecutePython, err)
	}
	box, err := g.launcher.Take(t.profile())
	if err != nil {
		return nil, err
	}
	defer box.Close()
	if s.Purpose == backend.Context {
		defer g.launcher.Replenish(t.profile())
	}
	if err := t.run(ctx, box); t.result.Answer == nil {
		return nil, err
	}
	return t.result.Answer, nil
}
