package brainstem

import (
	"encoding/json"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"cyberbrain/internal/brainstem/diagnostics"
	"cyberbrain/internal/secrets"
	"cyberbrain/internal/version"
)

func (s *Server) scrubber() diagnostics.Scrubber {
	home, _ := os.UserHomeDir()
	scrubber := diagnostics.Scrubber{Paths: []string{s.Home.Dir, s.Gate.Settings.DataDir, home, os.TempDir()}}
	values := append(s.Account.Credentials(), s.ApproverKey, s.getenv("CYBERBRAIN_MODEL_KEY"), s.getenv("VOICE_ZIP_PASSWORD"))
	if secret, err := os.ReadFile(s.guard.secretFile); err == nil {
		values = append(values, string(secret))
	}
	for _, name := range s.Home.Variables {
		// A name does not tell what is secret, and only the model's is worth reporting.
		if value := s.getenv(name); !strings.HasSuffix(name, "_MODEL") && len(value) >= secrets.Distinctive {
			values = append(values, value)
		}
	}
	for _, value := range values {
		scrubber.Secrets = scrubber.Secrets.With(value)
	}
	return scrubber
}

func (s *Server) debugAuth(_ http.ResponseWriter, r *http.Request) (any, error) {
	_, own := s.signIn()
	report := s.Account.Debug(r.Context(), !own)
	if said, ok := report["exchange_error"].(string); ok {
		report["exchange_error"] = s.scrubber().Text(said)
	}
	return report, nil
}

func (s *Server) diagnostics(_ http.ResponseWriter, r *http.Request) (any, error) {
	events := s.book.All()
	count := len(events)
	if tail, err := strconv.Atoi(r.URL.Query().Get("tail")); err == nil && tail > 0 {
		events = events[max(0, count-tail):]
	}
	return object{"version": version.Number, "model": s.Model.Selected(), "uptime_events": count, "events": events}, nil
}

func (s *Server) exportBook(w http.ResponseWriter, _ *http.Request) (any, error) {
	set, err := s.registry.Load(s.draining)
	if err != nil {
		return nil, err
	}
	status, own := s.signIn()
	book, err := json.MarshalIndent(object{
		"title": "cyberbrain diagnostics", "exported_at": time.Now().UTC().Format(time.RFC3339), "version": version.String(),
		"config": object{"model": s.Model.Selected(), "own_model_server": own, "voice_mode": s.voice.Load(), "lan_mode": s.guard.lan,
			"scopes": s.Home.Scopes, "platform": runtime.GOOS + "/" + runtime.GOARCH},
		"auth_state":    object{"has_token": status.HasToken, "rejected": status.Invalid, "ready": status.Ready, "no_copilot_access": status.NoAccess != ""},
		"agents_loaded": set.AgentNames(""), "events": s.book.All(),
	}, "", "  ")
	if err != nil {
		return nil, err
	}
	return attach(w, "book.json", "application/json", book)
}

func (s *Server) clearBook(http.ResponseWriter, *http.Request) (any, error) {
	return ok("The diagnostics were cleared."), s.book.Clear()
}
