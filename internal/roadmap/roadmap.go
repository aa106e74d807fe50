// Package roadmap reads hand-written roadmaps and runs their steps through the
// gate, as a graph. The store holds progress and the file mirrors it; of a
// person's file, only status values are ever rewritten.
package roadmap

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tailscale/hujson"

	"cyberbrain/internal/action"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/policy"
)

// Status is the state of a step or a roadmap.
type Status string

// The statuses. Dispatched is for steps; Running and Cancelled are for roadmaps.
const (
	Pending    Status = "pending"
	Dispatched Status = "dispatched"
	Running    Status = "running"
	Completed  Status = "completed"
	Failed     Status = "failed"
	Blocked    Status = "blocked"
	Cancelled  Status = "cancelled"
)

var (
	stepStatuses    = []Status{Pending, Dispatched, Completed, Failed, Blocked}
	roadmapStatuses = []Status{Pending, Running, Completed, Failed, Blocked, Cancelled}
	roles           = policy.Roles()
	stepKeys        = []string{"id", "role", "description", "depends_on", "status", "payload"}
)

// Roadmap is a valid roadmap: its steps form a graph with no cycle.
type Roadmap struct {
	ID, Name string
	Status   Status
	// Steps are in the order of the file.
	Steps []*Step

	file *File
	// ordered has each step after those it depends on.
	ordered []*Step
	// workspaces remembers real paths by the names in payloads.
	workspaces map[string]string
}

// Step is one step. Its payload is the gate's to judge.
type Step struct {
	ID, Role, Description string
	Status                Status
	DependsOn             []*Step
	Payload               action.Payload

	index      int
	dependents []*Step
	node       *hujson.Value
}

// Origin names a roadmap in requests, grants and the audit.
func Origin(id string) string { return "roadmap:" + id }

// Roles lists the roles that the steps use, in order of first use.
func (r *Roadmap) Roles() []string {
	var used []string
	for _, step := range r.Steps {
		if !slices.Contains(used, step.Role) {
			used = append(used, step.Role)
		}
	}
	return used
}

// Needs lists the actions that the steps need.
func (r *Roadmap) Needs() []action.Kind {
	var needs []action.Kind
	for _, step := range r.Steps {
		if request, _ := step.request(); request.Action != "" {
			needs = append(needs, request.Needs()...)
		}
	}
	return needs
}

// CheckPayloads returns the first payload that the gate would find malformed.
// A step with no action makes the roadmap a draft instead.
func (r *Roadmap) CheckPayloads() (draft bool, err error) {
	for _, step := range r.Steps {
		if _, err := step.request(); errors.Is(err, action.ErrNoAction) {
			draft = true
		} else if err != nil {
			return draft, r.Explain(step, err, false)
		}
	}
	return draft, nil
}

// Call is the step as a call to the gate.
func (r *Roadmap) Call(step *Step, scopes policy.Scopes) gate.Call {
	return gate.Call{Identity: "ptah-" + step.Role, Scopes: scopes, Payload: step.Payload, Origin: Origin(r.ID), Step: step.ID}
}

// After lists the ids of the steps that it depends on.
func (s *Step) After() []string {
	ids := []string{}
	for _, other := range s.DependsOn {
		ids = append(ids, other.ID)
	}
	return ids
}

// Action is the action that the step declares, or "".
func (s *Step) Action() action.Kind {
	kind, _ := s.Payload.Kind()
	return kind
}

// request is as much of the payload as can be read.
func (s *Step) request() (*action.Request, error) {
	kind, err := s.Payload.Kind()
	request := &action.Request{Identity: s.Role, Action: kind}
	return request, cmp.Or(err, request.Read(s.Payload))
}
