package brainstem

import (
	"errors"
	"net/http"

	"cyberbrain/internal/model/copilot"
)

func (s *Server) login(_ http.ResponseWriter, r *http.Request) (any, error) {
	return s.startLogin(r, object{})
}

func (s *Server) startLogin(r *http.Request, answer object) (any, error) {
	code, err := s.Account.StartLogin(r.Context())
	if errors.Is(err, copilot.ErrNoClientID) {
		return nil, badRequest("%w", err)
	}
	answer["user_code"], answer["verification_uri"] = code.UserCode, code.URI
	return answer, err
}

func (s *Server) loginPoll(http.ResponseWriter, *http.Request) (any, error) {
	_, pending, outcome := s.Account.Login()
	switch {
	case pending:
		return object{"status": "pending"}, nil
	case errors.Is(outcome, copilot.ErrExpired):
		return object{"status": "expired", "error": outcome.Error()}, nil
	case outcome == nil && s.Account.Status().NoAccess != "":
		outcome = &copilot.NoAccessError{User: s.Account.Status().NoAccess}
	case outcome == nil:
		return ok("Signed in."), nil
	}
	return object{"status": "error", "error": outcome.Error()}, nil
}

func (s *Server) loginStatus(http.ResponseWriter, *http.Request) (any, error) {
	code, pending, _ := s.Account.Login()
	if !pending {
		return object{"pending": false}, nil
	}
	return object{"pending": true, "user_code": code.UserCode, "verification_uri": code.URI, "expires_in": int(code.Left().Seconds())}, nil
}

var errTokenInEnvironment = fail(http.StatusConflict, "GITHUB_TOKEN is set, and would override a new sign-in. Unset it and restart the server.")

func (s *Server) loginSwitch(_ http.ResponseWriter, r *http.Request) (any, error) {
	if s.Account.FromEnvironment() {
		return nil, errTokenInEnvironment
	}
	// With no way to sign in again, the token is kept.
	if s.Account.CanUseCode() {
		if err := s.Account.SignOut(); err != nil {
			return nil, err
		}
	}
	return s.startLogin(r, object{"status": "ok"})
}

func (s *Server) loginRetry(_ http.ResponseWriter, r *http.Request) (any, error) {
	err := s.Account.Reset()
	if err == nil {
		err = s.Model.Verify(r.Context())
	}
	denied, noAccess := errors.AsType[*copilot.NoAccessError](err)
	switch {
	case err == nil:
		return object{"status": "ok"}, nil
	case noAccess:
		return object{"status": "no_copilot_access", "username": denied.User, "error": err.Error()}, nil
	case errors.Is(err, copilot.ErrSignedOut), errors.Is(err, copilot.ErrRejected):
		return object{"status": "unauthenticated", "error": err.Error()}, nil
	}
	return object{"status": "error", "error": err.Error()}, nil
}

func (s *Server) loginToken(w http.ResponseWriter, r *http.Request) (any, error) {
	fields, err := readObject(w, r, false)
	if err != nil {
		return nil, err
	}
	if s.Account.FromEnvironment() {
		return nil, errTokenInEnvironment
	}
	// Or whoever chats could have the prompts, memories included, go to an account of theirs.
	if s.Account.Status().HasToken && !s.Account.Status().Invalid && !s.isApprover(r) {
		return nil, errNeedsKey
	}
	var token string
	field(fields, "token", &token)
	if err := s.Account.SignIn(r.Context(), token, s.Model); err != nil {
		return nil, badRequest("%w", err)
	}
	return ok("Signed in."), nil
}
