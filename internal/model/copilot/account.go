// Package copilot signs in to GitHub Copilot, under cyberbrain's own name, and
// keeps its tokens in the files that a Brainstem folder has for them.
package copilot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cyberbrain/internal/atomicfile"
	"cyberbrain/internal/model"
	"cyberbrain/internal/text"
)

const (
	tokenFile   = ".copilot_token"
	sessionFile = ".copilot_session"
	pendingFile = ".copilot_pending"
)

// Account is one person's sign-in. It is a model.Provider.
type Account struct {
	// Dir holds the token files.
	Dir    string
	Getenv func(string) string
	HTTP   *http.Client
	// FindGH returns the path of a gh that is safe to run, or "".
	FindGH func() string
	// SavedOnly ignores every token but the one from signing in here.
	SavedOnly bool
	// Changed, if set, is called when the account may have become another.
	Changed func()

	// exchanging lets one exchange run at a time, without holding up Status.
	exchanging sync.Mutex
	mu         sync.Mutex
	session    session
	// invalid and noAccess hold what the last exchange said of a token, by its fingerprint.
	invalid  string
	noAccess struct{ of, user string }
	gh       struct {
		token string
		until time.Time
	}
	login login
}

type savedToken struct {
	AccessToken  string  `json:"access_token"`
	RefreshToken *string `json:"refresh_token"`
	SavedAt      float64 `json:"saved_at"`
}

func (a *Account) path(name string) string { return filepath.Join(a.Dir, name) }

func (a *Account) host(variable, usual string) string {
	return strings.TrimRight(cmp.Or(a.Getenv(variable), usual), "/")
}

func seconds(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }
func moment(s float64) time.Time  { return time.UnixMicro(int64(s * 1e6)) }

// saved reads the token file, which is JSON or a bare token.
func (a *Account) saved() (t savedToken) {
	raw, _ := text.ReadFile(a.path(tokenFile), 64<<10)
	content, _ := text.Decode(raw, tokenFile)
	if bare := strings.TrimSpace(string(content)); json.Unmarshal(content, &t) != nil && !strings.ContainsAny(bare, "{ \n") {
		t.AccessToken = bare
	}
	return t
}

// HasSaved reports whether someone has signed in here.
func (a *Account) HasSaved() bool { return a.saved().AccessToken != "" }

// FromEnvironment reports whether GITHUB_TOKEN overrides any sign-in.
func (a *Account) FromEnvironment() bool { return a.environmentToken() != "" }

func (a *Account) environmentToken() string {
	if a.SavedOnly {
		return ""
	}
	return strings.TrimSpace(a.Getenv("GITHUB_TOKEN"))
}

// token returns the first GitHub token in the chain, or "".
func (a *Account) token() string {
	if token := cmp.Or(a.environmentToken(), a.saved().AccessToken); token != "" || a.SavedOnly {
		return token
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Now().After(a.gh.until) {
		a.gh.token, a.gh.until = a.GHToken(), time.Now().Add(10*time.Second)
	}
	return a.gh.token
}

// GHToken asks the gh program for its token; "" if there is none.
func (a *Account) GHToken() string {
	gh := a.FindGH()
	if gh == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, gh, "auth", "token")
	cmd.Dir, cmd.WaitDelay = string(filepath.Separator), time.Second
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

// Credentials lists the values that must reach no agent and no log.
func (a *Account) Credentials() []string {
	saved := a.saved()
	a.mu.Lock()
	defer a.mu.Unlock()
	return []string{a.environmentToken(), saved.AccessToken, *cmp.Or(saved.RefreshToken, new("")), a.gh.token, a.session.Token}
}

// SignIn saves a token that the person supplies, if Copilot takes it. Otherwise
// the sign-in that there was stays.
func (a *Account) SignIn(ctx context.Context, token string, client *model.Client) error {
	token = strings.TrimSpace(token)
	if token == "" || len(token) > 4096 || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("That is not a token: it must be one word of printable ASCII.")
	}
	trial := &Account{Dir: a.Dir, HTTP: a.HTTP, Getenv: func(name string) string {
		return cmp.Or(map[string]string{"GITHUB_TOKEN": token}[name], a.Getenv(name))
	}}
	if err := (&model.Client{Provider: trial, HTTP: client.HTTP}).Verify(ctx); err != nil {
		return err
	}
	return a.save(grant{AccessToken: token})
}

func (a *Account) save(g grant) error {
	t := savedToken{AccessToken: g.AccessToken, SavedAt: seconds(time.Now())}
	if g.RefreshToken != "" {
		t.RefreshToken = &g.RefreshToken
	}
	if err := atomicfile.WriteJSON(a.path(tokenFile), t); err != nil {
		return err
	}
	return a.Reset()
}

// Reset forgets the Copilot token and what is known of the GitHub one, so that
// the next request exchanges afresh.
func (a *Account) Reset() error {
	a.mu.Lock()
	a.session, a.invalid, a.noAccess.of, a.gh.until = session{}, "", "", time.Time{}
	a.mu.Unlock()
	if a.Changed != nil {
		a.Changed()
	}
	return a.remove(sessionFile)
}

// SignOut deletes the saved tokens, and abandons a sign-in under way.
func (a *Account) SignOut() error {
	a.Close()
	return errors.Join(a.remove(tokenFile), a.remove(pendingFile), a.Reset())
}

func (a *Account) remove(name string) error {
	if err := os.Remove(a.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Status is what is known without asking GitHub.
type Status struct {
	HasToken, Invalid, Ready bool
	// NoAccess is the user who has no Copilot, or "".
	NoAccess string
	Endpoint string
}

// Status contacts nobody.
func (a *Account) Status() Status {
	token := a.token()
	s, ready := a.liveSession(token)
	a.mu.Lock()
	defer a.mu.Unlock()
	status := Status{HasToken: token != "", Invalid: a.invalid == fingerprint(token), Ready: ready, Endpoint: cmp.Or(s.Endpoint, a.host(copilotURL, individualAPI))}
	if a.noAccess.of == fingerprint(token) {
		status.NoAccess = a.noAccess.user
	}
	return status
}
