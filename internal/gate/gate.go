// Package gate is the one path that every action takes: scope, policy,
// approval, execution, record. Nothing else calls the sandbox. What runs is the
// request that was hashed and approved, its start is durable in the audit before
// it runs, and every refusal is audited too. Start reading at Do.
package gate

import (
	"context"
	"errors"
	"sync"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/sandbox"
	"cyberbrain/internal/sandbox/egress"
	"cyberbrain/internal/settings"
	"cyberbrain/internal/store"
	"cyberbrain/internal/workspace"
)

// Gate is safe for use by many goroutines.
type Gate struct {
	Settings *settings.Settings
	// DB is nil if there is no store yet; then only Preview and Probe work.
	DB         *store.DB
	Workspaces *workspace.Rule
	// Warn, if set, hears of what was put right after a crash.
	Warn func(error)
	// Serving keeps a sandbox ready after each call, for a process that will make many.
	Serving bool
	// OwnPort is the port that this process serves on, if any. No action can reach it.
	OwnPort uint16

	launcher *sandbox.Launcher
	turns    *workspace.Turns
	roots    func() ([]byte, error)
	join     sync.Once
	process  *approvals.Process
	joinErr  error
}

// New returns a gate. It touches nothing until it is used.
func New(s *settings.Settings, db *store.DB) *Gate {
	rule := workspace.NewRule(s, db)
	return &Gate{Settings: s, DB: db, Workspaces: rule, launcher: sandbox.NewLauncher(rule.Writable), turns: workspace.NewTurns(db),
		roots: sync.OnceValues(func() ([]byte, error) { return egress.Roots(s.Getenv) })}
}

// Do takes one call through the gate, and returns when all of it has ended.
func (g *Gate) Do(ctx context.Context, call Call) Result {
	for {
		t := g.newTask(call)
		result := t.record(t.pass(ctx))
		if !errors.Is(result.Err, errAskAgain) || ctx.Err() != nil {
			return result
		}
		call.ID = ""
	}
}

// pass stops at the first stage that says no.
func (t *task) pass(ctx context.Context) error {
	if err := t.checkScope(); err != nil {
		return err
	}
	if err := t.checkPolicy(); err != nil {
		return err
	}
	if err := t.getApproval(ctx); err != nil {
		return err
	}
	return t.execute(ctx)
}

// self announces this process to the other users of the store.
func (g *Gate) self() (*approvals.Process, error) {
	g.join.Do(func() { g.process, g.joinErr = approvals.Join(g.DB) })
	return g.process, g.joinErr
}

// Close ends spare sandboxes. Every call must have returned. The store stays open.
func (g *Gate) Close() {
	g.launcher.Close()
	if g.process != nil {
		g.process.Leave()
	}
}
