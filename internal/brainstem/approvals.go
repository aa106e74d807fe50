package brainstem

import (
	"net/http"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate"
)

func (s *Server) listApprovals(http.ResponseWriter, *http.Request) (any, error) {
	return approvals.Waiting(s.Gate.DB)
}

func (s *Server) namedRequest(r *http.Request) (approvals.Record, error) {
	record, err := approvals.Find(s.Gate.DB, r.PathValue("id"))
	if err != nil {
		return record, fail(http.StatusNotFound, "%w", err)
	}
	return record, nil
}

func (s *Server) showApproval(_ http.ResponseWriter, r *http.Request) (any, error) {
	record, err := s.namedRequest(r)
	if err != nil {
		return nil, err
	}
	request, err := record.Request(s.Gate.DB)
	if err != nil {
		return nil, err
	}
	output, err := s.Gate.Output(record.ID)
	return struct {
		approvals.Record
		gate.Output
		Request *action.Request `json:"request"`
		Facts   []action.Fact   `json:"facts"`
		HasRest bool            `json:"has_rest"`
	}{record, output, request, request.Describe(), record.HasRest()}, err
}

func (s *Server) decide(approve bool) handler {
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		fields, err := readObject(w, r, true)
		if err != nil {
			return nil, err
		}
		d := approvals.Decision{Approve: approve, By: approvals.Person("web")}
		var length string
		if !field(fields, "reason", &d.Reason) || !field(fields, "for", &length) || !field(fields, "rest", &d.Rest) {
			return nil, badRequest("reason and for must be strings, and rest true or false")
		}
		if length != "" {
			if d.For, err = approvals.ParseLength(length); err != nil {
				return nil, badRequest("%w", err)
			}
		}
		record, err := s.namedRequest(r)
		if err != nil {
			return nil, err
		}
		grant, err := approvals.Decide(s.Gate.DB, record.ID, d)
		if err != nil {
			return nil, fail(http.StatusConflict, "%w", err)
		}
		return object{"id": record.ID, "status": map[bool]approvals.Status{false: approvals.Denied, true: approvals.Approved}[approve], "grant": grant}, nil
	}
}
