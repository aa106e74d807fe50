package brainstem

import (
	"net/http"
	"strings"
	"time"
)

// access is who may use a route.
type access int

const (
	// anyone is every caller that passes the Host and cross-site guards.
	anyone access = iota
	// trusted is a local caller, or one with the LAN secret.
	trusted
	// local is a local caller only.
	local
	// approver is a trusted caller with the approver key.
	approver
)

type route struct {
	pattern string
	access  access
	handle  handler
}

// routes is the whole interface; a test holds docs/openapi.json to it.
func (s *Server) routes() []route {
	return []route{
		{"GET /{$}", anyone, s.page},
		{"GET /static/{file}", anyone, s.asset},
		{"GET /session", anyone, s.session},
		{"POST /render", trusted, s.render},
		{"GET /version", anyone, s.version},
		{"GET /health", trusted, s.health},
		{"POST /chat", trusted, s.chat},
		{"POST /chat/stream", trusted, s.chatStream},
		{"GET /models", trusted, s.models},
		{"POST /models/set", trusted, s.setModel},
		{"POST /login", trusted, s.login},
		{"POST /login/poll", trusted, s.loginPoll},
		{"GET /login/status", trusted, s.loginStatus},
		{"POST /login/switch", trusted, s.loginSwitch},
		{"POST /login/retry", trusted, s.loginRetry},
		{"POST /login/token", trusted, s.loginToken},
		{"GET /agents", trusted, s.listAgents},
		{"GET /agents/export/{file}", trusted, s.exportAgent},
		{"POST /agents/import", trusted, s.importAgent},
		{"DELETE /agents/{file}", trusted, s.deleteAgent},
		{"POST /agents/install/{file}", trusted, s.retryInstall},
		{"GET /voice", trusted, s.voiceMode},
		{"POST /voice/toggle", trusted, s.toggleVoice},
		{"GET /voice/config", trusted, s.voiceConfig},
		{"POST /voice/config", trusted, s.saveVoice},
		{"POST /voice/export", anyone, s.exportVoice},
		{"POST /voice/import", trusted, s.importVoice},
		{"GET /debug/auth", local, s.debugAuth},
		{"GET /diagnostics", trusted, s.diagnostics},
		{"GET /diagnostics/book.json", trusted, s.exportBook},
		{"POST /diagnostics/clear", trusted, s.clearBook},
		{"POST /diagnostics/report", trusted, s.report},
		{"GET /approvals", approver, s.listApprovals},
		{"GET /approvals/{id}", approver, s.showApproval},
		{"POST /approvals/{id}/approve", approver, s.decide(true)},
		{"POST /approvals/{id}/deny", approver, s.decide(false)},
		{"GET /governance/grants", approver, s.listGrants},
		{"DELETE /governance/grants/{id}", approver, s.revokeGrant},
		{"GET /governance/roadmaps", approver, s.listRoadmaps},
		{"GET /governance/roadmaps/{id}", approver, s.showRoadmap},
		{"GET /governance/changes", approver, s.listChanges},
		{"GET /governance/changes/{id}", approver, s.showChange},
		{"GET /governance/audit", approver, s.listAudit},
		{"GET /governance/audit/verify", approver, s.verifyAudit},
	}
}

// Handler serves the routes behind their guards.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(route, w, r) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.work.Add(1)
		defer s.work.Done()
		protect(w.Header())
		if err := s.guard.checkHost(r); err != nil {
			respond(w, nil, err)
		} else if !answerCORS(w, r) {
			mux.ServeHTTP(w, r)
		}
	})
}

func (s *Server) serve(route route, w http.ResponseWriter, r *http.Request) {
	started := time.Now()
	var answer any
	err := s.admit(route.access, r)
	if err == nil && r.ContentLength > maxBody {
		err = errTooLarge
	}
	if err == nil {
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		answer, err = route.handle(w, r)
	}
	// Only the pattern is logged: paths, bodies and errors may hold what a person typed.
	if status := respond(w, answer, err); status >= 400 {
		s.Log.Warn("http.failed", "route", route.pattern, "status", status)
	} else if strings.HasPrefix(route.pattern, "POST /chat") {
		s.Log.Info("chat.ended", "route", route.pattern, "ms", time.Since(started).Milliseconds())
	}
}

func protect(h http.Header) {
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-Frame-Options", "DENY")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
}
