package brainstem

import (
	"net/http"
	"os"

	"cyberbrain/internal/brainstem/agents"
	"cyberbrain/internal/model"
	"cyberbrain/internal/model/copilot"
	"cyberbrain/internal/version"
)

func (s *Server) version(http.ResponseWriter, *http.Request) (any, error) {
	return object{"version": version.Number}, nil
}

// signIn is the state of the model's credentials. A server of the user's own needs none.
func (s *Server) signIn() (status copilot.Status, own bool) {
	if fixed, own := s.Model.Provider.(model.Fixed); own {
		return copilot.Status{HasToken: true, Ready: true, Endpoint: fixed.String()}, true
	}
	return s.Account.Status(), false
}

func (s *Server) health(http.ResponseWriter, *http.Request) (any, error) {
	set, err := s.registry.Load(s.draining)
	if err != nil {
		return nil, err
	}
	status, own := s.signIn()
	health := object{"status": "ok", "version": version.Number, "model": s.Model.Selected(), "soul": s.Home.Soul,
		"agents": set.AgentNames(""), "quarantined": append([]agents.Problem{}, set.Quarantined...),
		"provider": map[bool]string{false: "copilot", true: "custom"}[own], "device_login": s.Account.CanUseCode()}
	if _, err := os.Stat(s.Home.Soul); err != nil {
		health["soul"] = "missing"
	}
	if !status.HasToken || status.Invalid {
		if health["status"], health["auth_error"] = "unauthenticated", nil; status.Invalid {
			health["auth_error"] = "invalid_credentials"
		}
		return health, nil
	}
	health["voice_mode"], health["brainstem_dir"], health["endpoint"] = s.voice.Load(), s.Home.Dir, status.Endpoint
	switch health["copilot"], health["copilot_username"] = "pending", nil; {
	case status.Ready:
		health["copilot"] = "✓"
	case status.NoAccess != "":
		health["copilot"], health["copilot_username"] = "no_access", status.NoAccess
	}
	return health, nil
}
