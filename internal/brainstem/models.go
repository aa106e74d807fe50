package brainstem

import (
	"errors"
	"net/http"
	"strings"

	"cyberbrain/internal/model"
)

func (s *Server) models(_ http.ResponseWriter, r *http.Request) (any, error) {
	models := s.Model.Models(r.Context())
	return object{"models": models, "current": s.Model.Selected()}, nil
}

func (s *Server) setModel(w http.ResponseWriter, r *http.Request) (any, error) {
	fields, err := readObject(w, r, false)
	if err != nil {
		return nil, err
	}
	var id string
	if !field(fields, "model", &id) || strings.TrimSpace(id) == "" {
		return nil, badRequest("model must be a string: an id from /models, or auto")
	}
	answer := object{}
	if id = strings.TrimSpace(id); strings.EqualFold(id, "auto") {
		id, answer["auto"] = "", true
	}
	if err := s.Model.Pick(r.Context(), id); errors.Is(err, model.ErrNotOffered) {
		return nil, badRequest("%w", err)
	} else if err != nil {
		return nil, err
	}
	answer["model"] = s.Model.Current(r.Context())
	return answer, nil
}
