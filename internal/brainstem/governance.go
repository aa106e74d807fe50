package brainstem

import (
	"net/http"
	"strconv"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/audit"
	"cyberbrain/internal/roadmap"
	"cyberbrain/internal/store"
	"cyberbrain/internal/workspace/changes"
)

// Bounds on one answer, so that the page stays quick.
const (
	pageSize   = 100
	maxPatches = 500
)

func (s *Server) listGrants(http.ResponseWriter, *http.Request) (any, error) {
	return approvals.Grants(s.Gate.DB)
}

func (s *Server) revokeGrant(_ http.ResponseWriter, r *http.Request) (any, error) {
	id, err := approvals.Revoke(s.Gate.DB, r.PathValue("id"), approvals.Person("web"))
	if err != nil {
		return nil, fail(http.StatusNotFound, "%w", err)
	}
	return ok("Revoked grant %s.", store.ShortID(id)), nil
}

// listRoadmaps reports a broken file in its answer, as something to show.
func (s *Server) listRoadmaps(http.ResponseWriter, *http.Request) (any, error) {
	file, err := roadmap.Read(s.Gate.Settings.RoadmapsFile())
	if err != nil {
		return object{"roadmaps": []any{}, "problem": err.Error()}, nil
	}
	return object{"roadmaps": file.Overviews(s.Gate)}, nil
}

func (s *Server) showRoadmap(_ http.ResponseWriter, r *http.Request) (any, error) {
	file, err := roadmap.Read(s.Gate.Settings.RoadmapsFile())
	if err != nil {
		return nil, fail(http.StatusConflict, "%w", err)
	}
	overview, steps, err := file.Survey(s.Gate, r.PathValue("id"))
	if err != nil {
		return nil, fail(http.StatusNotFound, "%w", err)
	}
	return object{"roadmap": overview, "steps": steps[:min(len(steps), 3*pageSize)]}, nil
}

func (s *Server) listChanges(http.ResponseWriter, *http.Request) (any, error) {
	return changes.Latest(s.Gate.DB, pageSize)
}

func (s *Server) showChange(_ http.ResponseWriter, r *http.Request) (any, error) {
	records, _, err := changes.Find(s.Gate.DB, r.PathValue("id"), false)
	if err != nil {
		return nil, fail(http.StatusNotFound, "%w", err)
	}
	span, err := changes.Combine(s.Gate.DB, records)
	if err != nil {
		return nil, fail(http.StatusGone, "%w", err)
	}
	defer span.Close()
	more := max(0, len(span.Diffs)-maxPatches)
	span.Diffs = span.Diffs[:len(span.Diffs)-more]
	patches := []changes.Patch{}
	err = s.Gate.Patches(span, true, func(p changes.Patch) { patches = append(patches, p) })
	return object{"patches": patches, "more": more}, err
}

func (s *Server) listAudit(_ http.ResponseWriter, r *http.Request) (any, error) {
	before, _ := strconv.ParseInt(r.URL.Query().Get("before"), 10, 64)
	return audit.Page(s.Gate.DB, before, pageSize)
}

func (s *Server) verifyAudit(http.ResponseWriter, *http.Request) (any, error) {
	// A connection of its own, so that a long chain holds up no turn.
	db, err := store.Open(s.Gate.DB.Path)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	report, err := audit.Verify(db, "")
	if err != nil {
		return object{"ok": false, "entries": report.Entries, "problem": err.Error()}, nil
	}
	return object{"ok": true, "entries": report.Entries, "head": report.Head}, nil
}
