package copilot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"cyberbrain/internal/atomicfile"
	"cyberbrain/internal/model"
)

const (
	copilotURL    = "CYBERBRAIN_COPILOT_URL"
	directAPI     = "https://api.githubcopilot.com"
	individualAPI = "https://api.individual.githubcopilot.com"
)

// The ways in which there is no usable sign-in.
var (
	ErrSignedOut = errors.New("Not authenticated. Run 'cyberbrain login', or set CYBERBRAIN_MODEL_URL.")
	ErrRejected  = errors.New("Copilot auth failed: GitHub rejected the token. Sign in again.")
)

// NoAccessError means that the account has no Copilot.
type NoAccessError struct{ User string }

func (e *NoAccessError) Error() string { return "NO_COPILOT_ACCESS:" + e.User }

// session is the token that the Copilot API takes.
type session struct {
	Token     string  `json:"token"`
	Endpoint  string  `json:"endpoint"`
	ExpiresAt float64 `json:"expires_at"`
	Of        string  `json:"github_token_fingerprint"`

	// direct means that Token is the GitHub token itself, and refused that the API has rejected it.
	direct, refused bool
}

func fingerprint(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

func (s session) servesFor(token string) bool {
	return s.Token != "" && s.Of == fingerprint(token) && time.Until(moment(s.ExpiresAt)) > time.Minute
}

func (a *Account) liveSession(token string) (session, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var stored session
	if !a.session.servesFor(token) && atomicfile.ReadJSON(a.path(sessionFile), &stored) && stored.servesFor(token) {
		a.session = stored
	}
	return a.session, a.session.servesFor(token) && !a.session.refused
}

// Endpoint implements model.Provider.
func (a *Account) Endpoint(ctx context.Context) (model.Endpoint, error) {
	a.exchanging.Lock()
	defer a.exchanging.Unlock()
	token := a.token()
	if token == "" {
		return model.Endpoint{}, ErrSignedOut
	}
	s, live := a.liveSession(token)
	if !live {
		var err error
		if s, err = a.open(ctx, token, s.refused && s.Of == fingerprint(token)); err != nil {
			return model.Endpoint{}, err
		}
	}
	base, err := url.Parse(s.Endpoint)
	return model.Endpoint{Base: base, Token: s.Token, Copilot: true, Direct: s.direct}, err
}

// Rejected implements model.Provider.
func (a *Account) Rejected(e model.Endpoint) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.session.Token != e.Token {
		return // another request has already replaced it
	}
	if a.session.refused = true; !a.session.direct {
		a.session = session{}
		_ = a.remove(sessionFile)
	}
}

// open finds a session for a token. An app's user token is exchanged first. Any
// other, or one whose exchange is refused, is shown to the API itself; if that
// has failed, exchanging is what is left.
func (a *Account) open(ctx context.Context, token string, directFailed bool) (s session, err error) {
	direct := strings.HasPrefix(token, "gho_") || strings.HasPrefix(token, "github_pat_")
	if direct && !directFailed {
		err = ErrRejected
	} else if s, err = a.exchange(ctx, token); errors.Is(err, ErrRejected) {
		if refreshed := a.refresh(ctx, token); refreshed != "" {
			token, directFailed = refreshed, false
			s, err = a.exchange(ctx, token)
		}
	}
	if errors.Is(err, ErrRejected) && !directFailed {
		s, err = session{Token: token, Endpoint: a.host(copilotURL, directAPI), ExpiresAt: seconds(time.Now().Add(30 * time.Minute)), Of: fingerprint(token), direct: true}, nil
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if noAccess, ok := errors.AsType[*NoAccessError](err); ok {
		a.noAccess.of, a.noAccess.user = fingerprint(token), noAccess.User
	} else if errors.Is(err, ErrRejected) {
		a.session, a.invalid = session{}, fingerprint(token) // the next request tries it all again
	} else if err == nil {
		if a.session, a.invalid, a.noAccess.of = s, "", ""; !s.direct {
			_ = atomicfile.WriteJSON(a.path(sessionFile), s) // only a cache
		}
	}
	return s, err
}

// statusError is an answer from GitHub that is no token.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

func (a *Account) exchange(ctx context.Context, token string) (session, error) {
	scheme := "Bearer "
	if strings.HasPrefix(token, "ghu_") {
		scheme = "token "
	}
	var answer struct {
		Token     string
		ExpiresAt float64 `json:"expires_at"`
		Endpoints struct{ API string }
		Details   struct {
			ID      string `json:"notification_id"`
			Message string
		} `json:"error_details"`
	}
	status, err := a.call(ctx, a.host("CYBERBRAIN_GITHUB_API_URL", "https://api.github.com")+"/copilot_internal/v2/token", scheme+token, nil, &answer)
	switch {
	case err != nil:
		return session{}, err
	case answer.Details.ID == "no_copilot_access":
		user := "this account"
		if i := strings.LastIndex(answer.Details.Message, "as "); i >= 0 {
			user = cmp.Or(strings.TrimRight(strings.TrimSpace(answer.Details.Message[i+3:]), "."), user)
		}
		return session{}, statusError{&NoAccessError{user}, status}
	case slices.Contains([]int{401, 403, 404}, status):
		return session{}, statusError{ErrRejected, status}
	case status != http.StatusOK || answer.Token == "":
		return session{}, statusError{fmt.Errorf("GitHub answered %d when asked for a Copilot token. Try again later.", status), status}
	}
	// Business and enterprise seats are served only at the address in the answer.
	return session{Token: answer.Token, Endpoint: cmp.Or(answer.Endpoints.API, a.host(copilotURL, individualAPI)), Of: fingerprint(token),
		ExpiresAt: cmp.Or(answer.ExpiresAt, seconds(time.Now().Add(10*time.Minute)))}, nil
}

// refresh renews the saved token if it is the one given, and returns the new one or "".
func (a *Account) refresh(ctx context.Context, token string) string {
	saved := a.saved()
	if saved.AccessToken != token || saved.RefreshToken == nil || a.clientID() == "" {
		return ""
	}
	// A refresh token works once, so the answer must not be lost to a client that leaves.
	g, err := a.askForGrant(context.WithoutCancel(ctx), url.Values{"grant_type": {"refresh_token"}, "refresh_token": {*saved.RefreshToken}})
	if g.RefreshToken = cmp.Or(g.RefreshToken, *saved.RefreshToken); err != nil || g.AccessToken == "" || a.save(g) != nil {
		return ""
	}
	return g.AccessToken
}

// call makes one request to GitHub, a form POST if there is a form, and decodes what JSON comes back.
func (a *Account) call(ctx context.Context, address, authorization string, form url.Values, answer any) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, map[bool]string{false: http.MethodGet, true: http.MethodPost}[form != nil], address, strings.NewReader(form.Encode()))
	if err != nil {
		return 0, err
	}
	request.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {model.UserAgent}, "Editor-Version": {model.UserAgent}}
	if form != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	} else {
		request.Header.Set("Authorization", authorization)
	}
	response, err := a.HTTP.Do(request)
	if err != nil {
		return 0, fmt.Errorf("Cannot reach GitHub: %w", err)
	}
	defer response.Body.Close()
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(answer) // an error page is no JSON; the status tells
	return response.StatusCode, nil
}

// Debug describes the sign-in without any secret part of a token. With exchange
// and a token, it makes a live exchange.
func (a *Account) Debug(ctx context.Context, exchange bool) map[string]any {
	token, saved := a.token(), a.saved()
	var stored session
	cached := atomicfile.ReadJSON(a.path(sessionFile), &stored)
	_, live := a.liveSession(token)
	report := map[string]any{"github_token_exists": token != "", "github_token_prefix": nil, "github_token_length": len(token),
		"token_file_exists": saved.AccessToken != "", "token_file_has_refresh": saved.RefreshToken != nil,
		"copilot_cache_exists": cached, "copilot_cache_expires_in": nil, "copilot_memory_cache": live}
	for _, kind := range []string{"ghu_", "gho_", "ghp_", "github_pat_"} {
		if strings.HasPrefix(token, kind) {
			report["github_token_prefix"] = kind
		}
	}
	if cached {
		report["copilot_cache_expires_in"] = int(time.Until(moment(stored.ExpiresAt)).Seconds())
	}
	if token == "" || !exchange {
		return report
	}
	_, err := a.exchange(ctx, token)
	if refusal, answered := errors.AsType[statusError](err); answered || err == nil {
		report["exchange_http_status"], report["exchange_ok"] = cmp.Or(refusal.status, http.StatusOK), err == nil
	} else {
		report["exchange_error"] = err.Error()
	}
	return report
}
