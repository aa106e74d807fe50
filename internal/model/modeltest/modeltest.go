// Package modeltest is a scripted loopback server that plays a model and GitHub.
// It is for tests and benchmarks, and is never a provider.
package modeltest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"
)

// Object is a JSON object.
type Object = map[string]any

// Request is a completion that was asked for.
type Request struct {
	Header     http.Header
	Model      string
	Stream     bool
	ToolChoice string `json:"tool_choice"`
	Messages   []Object
	Tools      []struct{ Function struct{ Name string } }
}

// Text is the content of a message, counting from the end if i is negative.
func (r Request) Text(i int) string {
	content, _ := r.Messages[(i+len(r.Messages))%len(r.Messages)]["content"].(string)
	return content
}

// Turn answers one completion.
type Turn func(http.ResponseWriter, Request)

// Server plays its script, one turn for each completion. With none left it plays Echo.
type Server struct {
	*httptest.Server
	mu       sync.Mutex
	script   []Turn
	requests []Request
	state    State
}

// State is what the server believes; change it with Set.
type State struct {
	Models []Object
	// GitHubTokens can be exchanged, and Bearers are taken by the API. With no
	// Bearers, the API takes anything.
	GitHubTokens, Bearers []string
	// Lifetime is that of an exchanged token.
	Lifetime time.Duration
	// NoCopilot is a user who has none.
	NoCopilot string
	// Polls are the errors that the device flow answers before it succeeds; "hold" is repeated.
	Polls     []string
	Exchanges int
	// Headers has every request's.
	Headers []http.Header
}

// New starts a server for the length of the test.
func New(t testing.TB) *Server {
	s := &Server{state: State{Models: []Object{{"id": "gpt-4o"}}, Lifetime: time.Hour}}
	mux := http.NewServeMux()
	for _, base := range []string{"/v1", "/direct", "/business"} {
		mux.HandleFunc("POST "+base+"/chat/completions", s.authorized(s.complete))
		mux.HandleFunc("GET "+base+"/models", s.authorized(func(w http.ResponseWriter, _ *http.Request) { answer(w, 200, Object{"data": s.Get().Models}) }))
	}
	mux.HandleFunc("GET /copilot_internal/v2/token", s.exchange)
	mux.HandleFunc("POST /login/device/code", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, 200, Object{"device_code": "device-secret", "user_code": "ABCD-1234", "verification_uri": s.URL + "/login/device", "interval": 0.02})
	})
	mux.HandleFunc("POST /login/oauth/access_token", s.grant)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Set(func(state *State) { state.Headers = append(state.Headers, r.Header) })
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

// AsModel is the variable that makes this the OpenAI-compatible server.
func (s *Server) AsModel() string { return "CYBERBRAIN_MODEL_URL=" + s.URL + "/v1" }

// AsGitHub is the variables that make this GitHub and Copilot.
func (s *Server) AsGitHub() []string {
	return []string{"CYBERBRAIN_GITHUB_URL=" + s.URL, "CYBERBRAIN_GITHUB_API_URL=" + s.URL, "CYBERBRAIN_COPILOT_URL=" + s.URL + "/direct"}
}

// Set changes the state.
func (s *Server) Set(change func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

// Get returns the state.
func (s *Server) Get() (state State) {
	s.Set(func(now *State) { state = *now })
	return state
}

// Play replaces the script, and forgets the requests so far.
func (s *Server) Play(turns ...Turn) { s.Set(func(*State) { s.script, s.requests = turns, nil }) }

// Requests returns the completions asked for since Play.
func (s *Server) Requests() (all []Request) {
	s.Set(func(*State) { all = slices.Clone(s.requests) })
	return all
}

func answer(w http.ResponseWriter, status int, body Object) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func bearer(r *http.Request) string {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token
}

func (s *Server) authorized(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch token, known := bearer(r), s.Get().Bearers; {
		case strings.HasPrefix(token, "ghp_"):
			http.Error(w, "bad request: Personal Access Tokens are not supported for this endpoint", http.StatusBadRequest)
		case strings.HasPrefix(token, "session-") && !strings.HasPrefix(r.URL.Path, "/business"):
			w.WriteHeader(http.StatusMisdirectedRequest)
		case known != nil && !slices.Contains(known, token):
			w.WriteHeader(http.StatusUnauthorized)
		default:
			next(w, r)
		}
	}
}

func (s *Server) exchange(w http.ResponseWriter, r *http.Request) {
	s.Set(func(state *State) {
		switch state.Exchanges++; {
		case state.NoCopilot != "":
			answer(w, 403, Object{"error_details": Object{"notification_id": "no_copilot_access", "message": "You are signed in as " + state.NoCopilot + "."}})
		case !slices.Contains(state.GitHubTokens, bearer(r)):
			answer(w, 401, Object{"message": "Bad credentials"})
		default:
			state.Bearers = append(state.Bearers, fmt.Sprint("session-", state.Exchanges))
			answer(w, 200, Object{"token": fmt.Sprint("session-", state.Exchanges), "expires_at": time.Now().Add(state.Lifetime).Unix(), "endpoints": Object{"api": s.URL + "/business"}})
		}
	})
}

func (s *Server) grant(w http.ResponseWriter, r *http.Request) {
	s.Set(func(state *State) {
		token := "ghu_from_device"
		switch {
		case r.FormValue("client_id") == "":
			answer(w, 200, Object{"error": "incorrect_client_credentials"})
			return
		case r.FormValue("refresh_token") != "":
			token = "ghu_refreshed"
		case len(state.Polls) > 0 && state.Polls[0] == "hold":
			answer(w, 200, Object{"error": "authorization_pending"})
			return
		case len(state.Polls) > 0:
			answer(w, 200, Object{"error": state.Polls[0]})
			state.Polls = state.Polls[1:]
			return
		}
		state.GitHubTokens = append(state.GitHubTokens, token)
		answer(w, 200, Object{"access_token": token, "refresh_token": "ghr_refresh"})
	})
}

func (s *Server) complete(w http.ResponseWriter, r *http.Request) {
	request, turn := Request{Header: r.Header}, Turn(Echo)
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.Set(func(*State) {
		if s.requests = append(s.requests, request); len(s.script) > 0 {
			turn, s.script = s.script[0], s.script[1:]
		}
	})
	turn(w, request)
}

// Echo calls a tool when the user says "call NAME ARGUMENTS", and otherwise repeats the last message.
func Echo(w http.ResponseWriter, r Request) {
	if words := strings.SplitN(r.Text(-1)+" ", " ", 3); words[0] == "call" && r.Messages[len(r.Messages)-1]["role"] == "user" {
		Say("", words[1], strings.TrimSpace(words[2]))(w, r)
		return
	}
	Say(r.Text(-1))(w, r)
}

// Say answers with text, and with a call for each name and arguments. As Copilot
// does, it puts the calls in a choice of their own, and numbers them from 1.
func Say(content string, namesAndArguments ...string) Turn {
	return func(w http.ResponseWriter, r Request) {
		var calls []Object
		deltas := []Object{{"content": content[:len(content)/2]}, {"content": content[len(content)/2:]}}
		if !utf8.ValidString(content[:len(content)/2]) {
			deltas = []Object{{"content": content}}
		}
		for i := 0; i < len(namesAndArguments); i += 2 {
			id, name, arguments := fmt.Sprint("id", i/2), namesAndArguments[i], namesAndArguments[i+1]
			calls = append(calls, Object{"id": id, "type": "function", "function": Object{"name": name, "arguments": arguments}})
			deltas = append(deltas, Object{"tool_calls": []Object{{"index": i/2 + 1, "id": id, "function": Object{"name": name}}}},
				Object{"tool_calls": []Object{{"index": i/2 + 1, "function": Object{"arguments": arguments}}}})
		}
		if !r.Stream {
			answer(w, 200, Object{"choices": []Object{{"message": Object{"role": "assistant", "content": content}}, {"message": Object{"tool_calls": calls}}}})
			return
		}
		fmt.Fprint(w, ": comment\n\ndata: {\"choices\":[]}\n\ndata: not json\n\n")
		for _, delta := range deltas {
			encoded, _ := json.Marshal(Object{"choices": []Object{{"delta": delta}}})
			fmt.Fprintf(w, "data: %s\n\n", encoded)
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
}

// Raw answers with a status, a body, and header names and values.
func Raw(status int, body string, header ...string) Turn {
	return func(w http.ResponseWriter, _ Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}
