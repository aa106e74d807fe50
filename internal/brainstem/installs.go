package brainstem

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/brainstem/agents"
)

// installs asks for each missing package once for each version of a file.
type installs struct {
	mu     sync.Mutex
	asked  map[[2]string]bool
	latest map[string]*install
}

// install is how the latest request for a file's package stands.
type install struct {
	Package string `json:"package"`
	// Status is "pending", "installing", "installed" or "failed".
	Status    string `json:"status"`
	RequestID string `json:"request_id,omitempty"`
	Error     string `json:"error,omitempty"`

	file   *agents.File
	cancel context.CancelFunc
}

// needPackage asks in the background, so that no turn waits for it.
func (s *Server) needPackage(f *agents.File, name string) {
	s.installs.mu.Lock()
	defer s.installs.mu.Unlock()
	key := [2]string{f.Version(), name}
	if s.installs.asked[key] || s.draining.Err() != nil {
		return
	}
	wanted, cancel := context.WithCancel(s.draining)
	state := &install{Package: name, Status: "installing", file: f, cancel: cancel}
	if older := s.installs.latest[f.Name]; older != nil && older.file.Version() != f.Version() {
		s.installs.drop(older)
	}
	s.installs.asked[key], s.installs.latest[f.Name] = true, state
	update := func(change func()) {
		s.installs.mu.Lock()
		defer s.installs.mu.Unlock()
		change()
	}
	s.work.Go(func() {
		defer cancel()
		watcher, ctx := s.watch(wanted, func(id string, status approvals.Status) {
			update(func() {
				state.RequestID, state.Status = id, map[bool]string{true: "pending", false: "installing"}[status == approvals.Pending]
			})
		})
		defer watcher.close()
		err := s.registry.Install(ctx, f, name, watcher)
		update(func() {
			if state.Status = "installed"; err != nil {
				state.Status, state.Error = "failed", err.Error()
			}
		})
		s.Log.Info("package.requested", "file", f.Name, "package", name, "installed", err == nil)
		if err == nil {
			_, _ = s.registry.Load(s.draining) // it may lack another
		}
	})
}

func (i *installs) of(file string) *install {
	i.mu.Lock()
	defer i.mu.Unlock()
	if state := i.latest[file]; state != nil {
		return new(*state)
	}
	return nil
}

// retryInstall asks again for a package that was denied or failed.
func (s *Server) retryInstall(_ http.ResponseWriter, r *http.Request) (any, error) {
	state := s.installs.of(r.PathValue("file"))
	if state == nil || state.Status != "failed" {
		return nil, fail(http.StatusConflict, "That file has no failed request for a package.")
	}
	s.installs.mu.Lock()
	delete(s.installs.asked, [2]string{state.file.Version(), state.Package})
	s.installs.mu.Unlock()
	s.needPackage(state.file, state.Package)
	return ok("Asked again for %s.", state.Package), nil
}

// load reads the agents folder, and withdraws the requests of files that are gone or changed.
func (s *Server) load() (*agents.Set, error) {
	set, err := s.registry.Load(s.draining)
	if err != nil {
		return nil, err
	}
	s.installs.mu.Lock()
	defer s.installs.mu.Unlock()
	for name, state := range s.installs.latest {
		if !slices.ContainsFunc(set.Files, func(f *agents.File) bool { return f.Name == name && f.Version() == state.file.Version() }) {
			s.installs.drop(state)
		}
	}
	return set, nil
}

func (i *installs) drop(state *install) {
	state.cancel()
	delete(i.latest, state.file.Name)
	delete(i.asked, [2]string{state.file.Version(), state.Package})
}
