package roadmap

import (
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"cyberbrain/internal/gate"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/store"
)

// progress is a step's row in the store.
type progress struct {
	Status Status
	// RequestID is the step's latest request.
	RequestID string
	// InFlight means that the step started and was never seen to end.
	InFlight bool

	mirrored                Status
	fingerprint, codeDigest string
	byUser                  bool
}

var untouched = progress{Status: Pending, mirrored: Pending}

// State is where a step stands, given the store and the file.
type State struct {
	Step *Step
	progress
	// Why says why a completed step is skipped, or why one that was must run again.
	Why string

	saved progress
	// justSaid is set if the user marked it completed since the last run, and
	// reopened if it was completed and no longer is.
	justSaid, reopened bool
}

// States works out where each step stands, in the order of the file. Those that
// are Completed will be skipped. It stores nothing.
func (r *Roadmap) States(g *gate.Gate, restart bool) ([]State, error) {
	saved, err := loadProgress(g.DB, r.ID)
	if err != nil {
		return nil, err
	}
	states := make([]State, len(r.Steps))
	for _, step := range r.ordered {
		p, known := saved[step.ID]
		if !known {
			p = untouched
		}
		s := State{Step: step, progress: p, saved: p}
		s.hearUser(r, g)
		if s.Status == Completed {
			s.reconsider(r, g, states, restart)
		}
		s.reopened = p.Status == Completed && s.Status != Completed
		states[step.index] = s
	}
	return states, nil
}

// hearUser takes a status that we did not write as the user's word.
func (s *State) hearUser(r *Roadmap, g *gate.Gate) {
	said := s.Step.Status
	if said != s.mirrored && said != s.Status {
		s.Status, s.byUser = said, said == Completed
		s.InFlight = said == Dispatched || s.InFlight && !s.byUser
		if s.justSaid = s.byUser; s.byUser {
			s.fingerprint, s.codeDigest = s.Step.fingerprint(r.workspaceOf(g, s.Step)), r.codeDigest(g, s.Step)
		}
	}
	s.mirrored = said
}

// reconsider reopens a completed step whose result no longer stands.
func (s *State) reconsider(r *Roadmap, g *gate.Gate, states []State, restart bool) {
	rerun := slices.IndexFunc(s.Step.DependsOn, func(d *Step) bool {
		// The user's word stands against what was unfinished when they gave it.
		return !s.justSaid && states[d.index].Status != Completed && (!s.byUser || states[d.index].reopened)
	})
	s.Status = Pending
	switch {
	case restart:
	case s.fingerprint != s.Step.fingerprint(r.workspaceOf(g, s.Step)):
		s.Why = "it changed since it completed"
	case !slices.Contains([]string{"", s.codeDigest}, r.codeDigest(g, s.Step)):
		s.Why = "its code_file changed since it completed"
	case rerun >= 0:
		s.Why = "its dependency '" + s.Step.DependsOn[rerun].ID + "' runs again"
	case s.byUser && s.RequestID == "":
		s.Status, s.Why = Completed, "marked completed in the file; it has never run with this store"
	case s.byUser:
		s.Status, s.Why = Completed, "marked completed in the file"
	default:
		s.Status, s.Why = Completed, "completed in an earlier run"
	}
	s.byUser = s.byUser && s.Status == Completed
}

// fingerprint changes with what the step does, and not with how it is written.
func (s *Step) fingerprint(workspace string) string {
	request, _ := s.request() // the gate reports faults
	request.Workspace = workspace
	sealed, _ := request.Seal()
	parts := []string{sealed.Digest}
	for _, dependency := range s.DependsOn {
		parts = append(parts, dependency.ID)
	}
	slices.Sort(parts[1:])
	return store.Digest([]byte(strings.Join(parts, "\n")))
}

// workspaceOf is the real path of the step's workspace now, or "".
func (r *Roadmap) workspaceOf(g *gate.Gate, step *Step) string {
	name, _ := step.Payload["workspace"].(string)
	if _, known := r.workspaces[name]; !known && name != "" {
		r.workspaces[name], _ = g.Workspaces.Locate(name)
	}
	return r.workspaces[name]
}

// codeDigest hashes the step's code_file as it is now; "" if there is none to read.
func (r *Roadmap) codeDigest(g *gate.Gate, step *Step) string {
	if step.Payload["code_file"] == nil {
		return ""
	}
	if code := g.Preview(r.Call(step, policy.AllScopes())).Request.Code; code != "" {
		return store.Digest([]byte(code))
	}
	return ""
}

func (p *progress) fields() []any {
	return []any{&p.Status, &p.mirrored, &p.fingerprint, &p.codeDigest, &p.RequestID, &p.InFlight, &p.byUser}
}

func loadProgress(db *store.DB, roadmap string) (map[string]progress, error) {
	saved := map[string]progress{}
	if db == nil {
		return saved, nil
	}
	type row struct {
		step string
		progress
	}
	return saved, store.Each(db, func(r *row) []any { return append(r.fields(), &r.step) },
		func(r row) error { saved[r.step] = r.progress; return nil },
		`SELECT status, mirrored, fingerprint, code_digest, request_id, in_flight, by_user, step FROM steps WHERE roadmap = ?`, roadmap)
}

func (s *State) save(tx store.Querier, roadmap string) error {
	_, err := tx.Exec(`INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`, append([]any{roadmap, s.Step.ID}, s.fields()...)...)
	return err
}

// saveStates stores what States worked out, so that a crash cannot make a step
// look finished, and reopens the steps that have left the file: if one comes back,
// what it depends on may have run again meanwhile.
func (r *Roadmap) saveStates(tx store.Querier, states []State) error {
	present := make(map[string]bool, len(states))
	for i := range states {
		s := &states[i]
		if present[s.Step.ID] = true; s.progress != s.saved {
			if err := s.save(tx, r.ID); err != nil {
				return err
			}
		}
	}
	stored, err := store.All(tx, store.Column[string], `SELECT step FROM steps WHERE roadmap = ? AND status = 'completed'`, r.ID)
	for _, id := range stored {
		if !present[id] && err == nil {
			_, err = tx.Exec(`UPDATE steps SET status = 'pending', by_user = 0 WHERE roadmap = ? AND step = ?`, r.ID, id)
		}
	}
	return err
}

func runLock(db *store.DB, id string) *flock.Flock { return db.Lock("roadmap", id) }

// standing is the status of the whole roadmap now.
func (r *Roadmap) standing(db *store.DB, states []State) Status {
	if db != nil && store.Held(runLock(db, r.ID)) {
		return Running
	}
	if r.Status == Cancelled {
		return Cancelled
	}
	return overall(states)
}

func overall(states []State) Status {
	has := func(status Status) bool {
		return slices.ContainsFunc(states, func(s State) bool { return s.Status == status })
	}
	switch {
	case has(Failed) || has(Dispatched):
		return Failed
	case has(Blocked):
		return Blocked
	case has(Pending) || len(states) == 0:
		return Pending
	}
	return Completed
}
