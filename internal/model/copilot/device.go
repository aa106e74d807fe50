package copilot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"cyberbrain/internal/atomicfile"
)

// The ways in which a device sign-in does not happen.
var (
	ErrNoClientID = errors.New("Signing in with a code needs the client id of a GitHub app of your own, in CYBERBRAIN_GITHUB_CLIENT_ID. " +
		"Without one, run 'gh auth login', give a token, or set CYBERBRAIN_MODEL_URL.")
	ErrExpired = errors.New("The sign-in code has expired, or none was asked for. Start again.")
)

// Code is what a person types at GitHub.
type Code struct {
	DeviceCode string  `json:"device_code"`
	UserCode   string  `json:"user_code"`
	URI        string  `json:"verification_uri"`
	Interval   float64 `json:"interval"`
	ExpiresAt  float64 `json:"expires_at"`
}

// Left is how long the code stays good.
func (c Code) Left() time.Duration { return time.Until(moment(c.ExpiresAt)) }

// login is the latest device sign-in. It is under way from when done is made until it closes.
type login struct {
	code    Code
	done    chan struct{}
	stop    context.CancelFunc
	outcome error
}

type grant struct {
	AccessToken  string `json:"access_token"`
	RefreshToken string `json:"refresh_token"`
	Error        string
	Description  string `json:"error_description"`
}

func (a *Account) clientID() string { return a.Getenv("CYBERBRAIN_GITHUB_CLIENT_ID") }
func (a *Account) github() string   { return a.host("CYBERBRAIN_GITHUB_URL", "https://github.com") }

// CanUseCode reports whether StartLogin can work.
func (a *Account) CanUseCode() bool { return a.clientID() != "" }

// StartLogin returns a live code, and waits for its use in the background.
func (a *Account) StartLogin(ctx context.Context) (Code, error) {
	if !a.CanUseCode() {
		return Code{}, ErrNoClientID
	}
	a.exchanging.Lock()
	defer a.exchanging.Unlock()
	if code, pending, _ := a.Login(); pending {
		return code, nil
	}
	var answer struct {
		Code
		grant
		ExpiresIn float64 `json:"expires_in"`
	}
	status, err := a.call(ctx, a.github()+"/login/device/code", "", url.Values{"client_id": {a.clientID()}}, &answer)
	if err != nil {
		return Code{}, err
	}
	if answer.DeviceCode == "" {
		return Code{}, fmt.Errorf("GitHub gave no sign-in code (%d %s). Check CYBERBRAIN_GITHUB_CLIENT_ID, and that its app has the device flow enabled.", status, answer.Error)
	}
	code := answer.Code
	code.Interval, code.ExpiresAt = cmp.Or(code.Interval, 5), seconds(time.Now())+cmp.Or(answer.ExpiresIn, 900)
	if err := atomicfile.WriteJSON(a.path(pendingFile), code); err != nil {
		return Code{}, err
	}
	a.await(code)
	return code, nil
}

// Resume goes on with a sign-in that was under way at the last shutdown.
func (a *Account) Resume() {
	var code Code
	if a.CanUseCode() && atomicfile.ReadJSON(a.path(pendingFile), &code) && code.Left() > 0 {
		a.await(code)
	}
}

func (a *Account) await(code Code) {
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	a.mu.Lock()
	defer a.mu.Unlock()
	a.login = login{code: code, done: done, stop: stop}
	go func() {
		defer close(done)
		outcome := a.poll(ctx, code)
		if ctx.Err() == nil {
			_ = a.remove(pendingFile)
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.login.outcome = outcome
	}()
}

func (a *Account) poll(ctx context.Context, code Code) error {
	for interval := max(time.Duration(code.Interval*float64(time.Second)), 10*time.Millisecond); ; {
		select {
		case <-time.After(min(interval, code.Left())):
		case <-ctx.Done():
		}
		if ctx.Err() != nil || code.Left() <= 0 {
			return ErrExpired
		}
		g, err := a.askForGrant(ctx, url.Values{"device_code": {code.DeviceCode}, "grant_type": {"urn:ietf:params:oauth:grant-type:device_code"}})
		switch {
		case g.AccessToken != "":
			if err := a.save(g); err != nil {
				return err
			}
			_, _ = a.Endpoint(ctx) // Status has the result
			return nil
		case err != nil, g.Error == "", g.Error == "authorization_pending":
		case g.Error == "slow_down":
			interval += 5 * time.Second
		case g.Error == "expired_token":
			return ErrExpired
		default:
			return fmt.Errorf("GitHub refused the sign-in: %s", cmp.Or(g.Description, g.Error))
		}
	}
}

func (a *Account) askForGrant(ctx context.Context, form url.Values) (g grant, err error) {
	form.Set("client_id", a.clientID())
	_, err = a.call(ctx, a.github()+"/login/oauth/access_token", "", form, &g)
	return g, err
}

// Login returns the code of the sign-in under way, or else how the last one ended.
func (a *Account) Login() (code Code, pending bool, outcome error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.login.done == nil {
		return Code{}, false, ErrExpired
	}
	select {
	case <-a.login.done:
		return Code{}, false, a.login.outcome
	default:
		return a.login.code, true, nil
	}
}

// Close stops waiting for a sign-in. Resume can take it up again.
func (a *Account) Close() {
	a.mu.Lock()
	l := a.login
	a.mu.Unlock()
	if l.done != nil {
		l.stop()
		<-l.done
	}
}
