// Package model is a small client for the chat-completions API of GitHub Copilot
// and of any OpenAI-compatible server. A completion that has shown any text is
// never sent again.
package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/version"
)

// UserAgent is the name we speak under.
const UserAgent = "cyberbrain/" + version.Number

// Provider says where and as whom to send a request.
type Provider interface {
	// Endpoint is asked before every request, since a token can expire while a
	// person decides.
	Endpoint(ctx context.Context) (Endpoint, error)
	// Rejected reports that the server answered 401 to this endpoint's token.
	Rejected(Endpoint)
}

// Endpoint is a base URL and the token to show there.
type Endpoint struct {
	Base  *url.URL
	Token string
	// Copilot asks for the headers and the model list that GitHub has.
	Copilot bool
	// Direct means that Token is a GitHub token that was not exchanged.
	Direct bool
}

// Fixed is an OpenAI-compatible server.
type Fixed struct{ endpoint Endpoint }

// NewFixed returns the provider for a base URL; key may be empty.
func NewFixed(base, key string) (Fixed, error) {
	u, err := url.Parse(strings.TrimSuffix(strings.TrimSpace(base), "/chat/completions"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return Fixed{}, hint.With(errors.New("CYBERBRAIN_MODEL_URL is not an http or https URL"), "write it as http://localhost:11434/v1")
	}
	return Fixed{Endpoint{Base: u, Token: strings.TrimSpace(key)}}, nil
}

// Endpoint implements Provider.
func (f Fixed) Endpoint(context.Context) (Endpoint, error) { return f.endpoint, nil }

// Rejected implements Provider.
func (Fixed) Rejected(Endpoint) {}

// String is the base URL without anything that could be a credential.
func (e Endpoint) String() string {
	return (&url.URL{Scheme: e.Base.Scheme, Host: e.Base.Host, Path: e.Base.Path}).String()
}

func (f Fixed) String() string { return f.endpoint.String() }

// Client talks to one provider. It is safe for use by many goroutines.
type Client struct {
	Provider Provider
	HTTP     *http.Client
	// Pinned is the model that the settings name, or "".
	Pinned string
	// PickFile remembers the model that a person chose.
	PickFile string
	Timing   Timing

	mu        sync.Mutex
	catalogue []Model
	failedAt  time.Time
	pick      *string
}

// Timing holds the waits of a client.
type Timing struct {
	// Answer bounds a first plain completion, and Retry each later attempt.
	Answer, Retry time.Duration
	// Silence bounds a gap in a stream.
	Silence time.Duration
	// Backoff is the pause before another model is tried, if the server names none.
	Backoff time.Duration
}

// DefaultTiming suits hosted models.
func DefaultTiming() Timing {
	return Timing{Answer: 120 * time.Second, Retry: 60 * time.Second, Silence: 30 * time.Second, Backoff: 500 * time.Millisecond}
}

// NewHTTP returns a client that uses the given proxy and follows no redirect,
// since its requests carry tokens.
func NewHTTP(proxy func(*url.URL) (*url.URL, error)) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:       func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
			DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext, TLSHandshakeTimeout: 10 * time.Second,
			ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Request is one completion to ask for.
type Request struct {
	Messages []json.RawMessage
	// Tools is a JSON array, or nil.
	Tools json.RawMessage
	// FollowUp marks a round that tools caused and no person did, which Copilot does not bill.
	FollowUp bool
}

// Message encodes a message of plain text.
func Message(role, content string) json.RawMessage {
	encoded, _ := json.Marshal(map[string]string{"role": role, "content": content})
	return encoded
}

// Reply is a completion, with its choices merged.
type Reply struct {
	Content string
	Calls   []ToolCall
	// Model is the id that was asked for in the call that succeeded.
	Model string
	// CutShort means that the model ran out of room.
	CutShort bool

	// extra holds the keys that some servers want back, such as reasoning signatures.
	extra map[string]json.RawMessage
}

// HTTPError is an answer other than 200.
type HTTPError struct {
	Status int
	Model  string
	// Detail is the start of the body.
	Detail     string
	retryAfter time.Duration
}

func (e *HTTPError) Error() string {
	switch {
	case e.Status == http.StatusTooManyRequests || strings.Contains(strings.ToLower(e.Detail), "quota"):
		if e.retryAfter > 0 {
			return fmt.Sprintf("Model '%s' has reached a usage limit. Try again in %s.", e.Model, e.retryAfter.Round(time.Second))
		}
		return fmt.Sprintf("Model '%s' has reached a usage limit. Try again later, or choose another model.", e.Model)
	case e.refusesToken():
		return "Copilot does not take a personal access token here. Run 'gh auth login', and unset GITHUB_TOKEN."
	case e.Status == http.StatusMisdirectedRequest:
		return fmt.Sprintf("Model '%s' returned 421: this Copilot seat is served at another address. Put it in CYBERBRAIN_COPILOT_URL.", e.Model)
	}
	return fmt.Sprintf("Model '%s' returned %d.", e.Model, e.Status)
}

func (e *HTTPError) refusesToken() bool {
	return strings.Contains(e.Detail, "Personal Access Tokens are not supported")
}

// ErrTimeout means that the model did not answer in time.
var ErrTimeout = errors.New("The model did not answer in time. Try again.")
