package roadmap

import (
	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/store"
)

// Overview is where a roadmap stands.
type Overview struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Status    Status `json:"status"`
	Steps     int    `json:"steps"`
	Completed int    `json:"completed"`
	// Error is why the roadmap is invalid.
	Error string `json:"error,omitempty"`
	// Fault is that error, with its hint.
	Fault error `json:"-"`
}

// StepOverview is where a step stands.
type StepOverview struct {
	ID          string      `json:"id"`
	Role        string      `json:"role"`
	Description string      `json:"description"`
	Action      action.Kind `json:"action"`
	DependsOn   []string    `json:"depends_on"`
	Status      Status      `json:"status"`
	Waiting     bool        `json:"waiting,omitempty"`
	Note        string      `json:"note,omitempty"`
	RequestID   string      `json:"request_id,omitempty"`
}

// Overviews says where each roadmap stands, valid or not.
func (f *File) Overviews(g *gate.Gate) []Overview {
	all := []Overview{}
	for _, id := range f.IDs() {
		overview, _, err := f.Survey(g, id)
		if overview.Fault = err; err != nil {
			overview.Error = err.Error()
		}
		all = append(all, overview)
	}
	return all
}

// Survey says where a roadmap and its steps stand now. With an error, the
// overview's status is "invalid".
func (f *File) Survey(g *gate.Gate, id string) (Overview, []StepOverview, error) {
	invalid := Overview{ID: id, Status: "invalid"}
	r, err := f.Roadmap(id)
	if err != nil {
		return invalid, nil, err
	}
	states, err := r.States(g, false)
	if err != nil {
		return invalid, nil, err
	}
	waiting, err := waitingSteps(g.DB, id)
	if err != nil {
		return invalid, nil, err
	}
	overview := Overview{ID: id, Name: r.Name, Status: r.standing(g.DB, states), Steps: len(states)}
	steps := make([]StepOverview, len(states))
	for i, s := range states {
		step := StepOverview{ID: s.Step.ID, Role: s.Step.Role, Description: s.Step.Description, Action: s.Step.Action(),
			DependsOn: []string{}, Status: s.Status, RequestID: s.RequestID}
		for _, dependency := range s.Step.DependsOn {
			step.DependsOn = append(step.DependsOn, dependency.ID)
		}
		switch request := waiting[step.ID]; {
		case request != "":
			step.Status, step.Waiting, step.RequestID, step.Note = Pending, true, request, "waits for approval "+store.ShortID(request)
		case s.Status == Dispatched && overview.Status == Running:
		case s.InFlight:
			step.Note = inFlightNote
		case s.Status == Failed && s.RequestID != "":
			record, err := approvals.Get(g.DB, s.RequestID)
			if err != nil {
				return invalid, nil, err
			}
			step.Note = record.Detail
		case s.Status != Completed || s.byUser:
			step.Note = s.Why
		}
		if steps[i] = step; s.Status == Completed {
			overview.Completed++
		}
	}
	return overview, steps, nil
}

func waitingSteps(db *store.DB, id string) (map[string]string, error) {
	requests := map[string]string{}
	if db == nil {
		return requests, nil
	}
	waiting, err := approvals.Waiting(db)
	for _, r := range waiting {
		if r.Origin == Origin(id) {
			requests[r.Step] = r.ID
		}
	}
	return requests, err
}
