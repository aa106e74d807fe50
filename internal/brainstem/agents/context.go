package agents

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"cyberbrain/internal/gate"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/text"
)

const (
	contextLife = 5 * time.Second
	// A file that loops or crashes is left out for longer, or it would hold up every turn.
	failedContextLife = time.Minute
)

// contextCache holds what each file's system_context() last said.
type contextCache struct {
	mu      sync.Mutex
	entries map[*File]cachedContext
	// writes counts the calls that could have changed the storage.
	writes atomic.Int64
	// failures has each file's latest error, or nil, by name.
	failures sync.Map
}

type cachedContext struct {
	text   string
	until  time.Time
	writes int64
	// failure is why there is no text.
	failure error
}

func (c *contextCache) expire() { c.writes.Add(1) }

// Context is what the agents add to the system message: a newline and a text for each.
func (r *Registry) Context(ctx context.Context, set *Set) string {
	c := &r.contexts
	c.mu.Lock()
	defer c.mu.Unlock()
	entries := make([]cachedContext, len(set.Files))
	var runs errgroup.Group
	runs.SetLimit(2 * runtime.NumCPU())
	for i, f := range set.Files {
		if !f.agent.Context {
			continue
		}
		entry := c.entries[f]
		if entries[i] = entry; time.Now().After(entry.until) || !errors.Is(entry.failure, gate.ErrAgentFault) && f.agent.Storage != "" && entry.writes != c.writes.Load() {
			runs.Go(func() error { entries[i] = r.runContext(ctx, set, f); return nil })
		}
	}
	_ = runs.Wait()
	c.entries = map[*File]cachedContext{}
	var whole strings.Builder
	for i, entry := range entries {
		if !entry.until.IsZero() {
			c.entries[set.Files[i]] = entry
		}
		if entry.text != "" {
			whole.WriteString("\n" + entry.text)
		}
	}
	return whole.String()
}

func (r *Registry) runContext(ctx context.Context, set *Set, f *File) cachedContext {
	entry := cachedContext{writes: r.contexts.writes.Load(), until: time.Now().Add(contextLife)}
	sealed := gate.Sealed{Purpose: backend.Context}
	for _, a := range f.Agents {
		if a.context && set.Agent(a.Name) == a {
			sealed.Classes = append(sealed.Classes, a.class)
		}
	}
	if sealed.Classes == nil {
		return entry
	}
	answer, err := r.runSealed(ctx, f, sealed)
	if err == nil {
		if entry.text = answer.Text; answer.Error != "" {
			err = fmt.Errorf("%s: %s", answer.Kind, text.Clip(answer.Error, 200))
		}
	}
	if entry.failure, entry.until = err, time.Now().Add(contextLife); errors.Is(err, gate.ErrAgentFault) {
		entry.until = time.Now().Add(failedContextLife)
	}
	if r.contexts.failures.Store(f.Name, err); err != nil && r.Warn != nil {
		r.Warn(f.Name, err)
	}
	return entry
}
