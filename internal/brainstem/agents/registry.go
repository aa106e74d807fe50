package agents

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"cyberbrain/internal/gate"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/text"
)

// retryAfter is how long a file that could not be tried, say for want of a sandbox, is left alone.
const retryAfter = 3 * time.Second

// Registry holds the agents of one home. It is safe for use by many goroutines.
type Registry struct {
	Home Home
	// ApprovalTimeout is how long a request waits for a person.
	ApprovalTimeout time.Duration
	// NeedsPackage, if set, is told of a package that a version of a file lacks.
	NeedsPackage func(f *File, name string)

	// Credentials, if set, lists the model's tokens as they are now.
	Credentials func() []string
	// Warn, if set, hears why a file's system_context() was left out.
	Warn func(file string, err error)

	gate *gate.Gate

	mu      sync.Mutex
	sources map[string]*source
	set     *Set
	// due, if set, is when the set must be built again though no file has changed.
	due time.Time

	contexts contextCache
}

// Set is the agents at one moment. It does not change.
type Set struct {
	// Names lists every Python file, agent or not.
	Names []string
	// Files and Agents are in load order.
	Files       []*File
	Agents      []*Agent
	Quarantined []Problem
	// Tools is the JSON array for the model, or nil.
	Tools json.RawMessage

	byName map[string]*Agent
}

// NewRegistry returns a registry that has read nothing yet.
func NewRegistry(g *gate.Gate, home Home) *Registry {
	return &Registry{Home: home, gate: g, set: &Set{}}
}

// Load returns the agents as the files are now, describing those that changed.
func (r *Registry) Load(ctx context.Context) (*Set, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	sources, changed, err := readSources(r.Home.AgentsDir, r.sources)
	if err != nil {
		return nil, fmt.Errorf("cannot read the agents: %w", err)
	}
	if r.sources = sources; !changed && (r.due.IsZero() || time.Now().Before(r.due)) {
		return r.set, nil
	}
	set := &Set{Names: slices.Sorted(maps.Keys(sources))}
	var describing errgroup.Group
	describing.SetLimit(2 * runtime.NumCPU())
	for _, name := range set.Names {
		if !isAgentFile(name) {
			continue
		}
		f := r.newFile(sources[name], sources)
		if old := r.set.File(name); old != nil && old.digest == f.digest && !old.retry {
			f = old
		} else if f.Problem == nil {
			describing.Go(func() error { r.describe(ctx, f); return nil })
		}
		set.Files = append(set.Files, f)
	}
	_ = describing.Wait()
	set.index()
	r.set, r.due = set, time.Time{}
	for _, f := range set.Files {
		if f.retry {
			r.due = time.Now().Add(retryAfter)
		}
		r.wantPackage(f, f.Missing)
	}
	return set, nil
}

func (r *Registry) wantPackage(f *File, name string) {
	if name != "" && r.NeedsPackage != nil {
		r.NeedsPackage(f, name)
	}
}

// reload makes the next Load look at more than the files' text.
func (r *Registry) reload() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.due = time.Now()
}

// index gives each name to the first file that has it.
func (s *Set) index() {
	s.byName = map[string]*Agent{}
	for _, f := range s.Files {
		problem := f.Problem
		for _, a := range f.Agents {
			if owner := s.byName[a.Name]; owner != nil {
				problem = cmp.Or(problem, &Problem{f.Name, a.class, fmt.Sprintf("the name '%s' already belongs to %s", a.Name, owner.File.Name)})
				continue
			}
			if s.byName[a.Name], s.Agents = a, append(s.Agents, a); a.tool != nil {
				s.Tools = append(append(s.Tools, ','), a.tool...)
			}
		}
		if problem != nil {
			s.Quarantined = append(s.Quarantined, *problem)
		}
	}
	if s.Tools != nil {
		s.Tools = append(s.Tools, ']')
		s.Tools[0] = '['
	}
}

// Agent returns the agent with this name, or nil.
func (s *Set) Agent(name string) *Agent { return s.byName[name] }

// File returns the agent file with this name, or nil.
func (s *Set) File(name string) *File {
	if i, ok := slices.BinarySearchFunc(s.Files, name, func(f *File, name string) int { return strings.Compare(f.Name, name) }); ok {
		return s.Files[i]
	}
	return nil
}

// AgentNames lists the agents, or with a file name only those that it supplies.
func (s *Set) AgentNames(file string) []string {
	names := []string{}
	for _, a := range s.Agents {
		if file == "" || a.File.Name == file {
			names = append(names, a.Name)
		}
	}
	return names
}

// Find returns the file that has this name, or supplies the agent that has.
func (s *Set) Find(name string) (*File, error) {
	if a := s.Agent(name); a != nil {
		return a.File, nil
	}
	f := cmp.Or(s.File(name), s.File(name+".py"))
	if f == nil {
		next := "put *_agent.py files in the agents folder, or run serve once for the bundled ones"
		if len(s.Agents) > 0 {
			next = text.Choose(name, s.AgentNames(""))
		}
		return nil, hint.With(fmt.Errorf("there is no agent '%s'", name), "%s", next)
	}
	if len(s.AgentNames(f.Name)) == 0 {
		return nil, hint.With(fmt.Errorf("%s is quarantined", f.Name), "see why with: cyberbrain agents list")
	}
	return f, nil
}

// Anticipate starts the sandboxes that the first calls will need.
func (r *Registry) Anticipate(set *Set) {
	seen := map[[2]bool]bool{}
	for _, a := range set.Agents {
		if kind := [2]bool{a.File.agent.Online, a.File.agent.Storage != ""}; !seen[kind] && len(seen) < 2 {
			seen[kind] = true
			r.gate.Anticipate(r.Call(a.File))
		}
	}
}
