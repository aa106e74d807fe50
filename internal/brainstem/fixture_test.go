package brainstem

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/brainstem/agents"
	"cyberbrain/internal/gate/gatetest"
	"cyberbrain/internal/model/copilot"
	"cyberbrain/internal/model/modeltest"
)

func TestMain(m *testing.M) { gatetest.Main(m) }

// fixture is a running server, with a scripted model behind it.
type fixture struct {
	*gatetest.Site
	t      *testing.T
	model  *modeltest.Server
	server *Server
	url    string
	log    string
	stop   func() error
}

// start serves a new home with a server of the user's own as the model.
func start(t *testing.T, env ...string) *fixture {
	model := modeltest.New(t)
	return newFixture(t, model, append(env, model.AsModel())...).serve()
}

// withCopilot prepares a home whose model is Copilot; serve starts it.
func withCopilot(t *testing.T, env ...string) *fixture {
	model := modeltest.New(t)
	return newFixture(t, model, append(env, model.AsGitHub()...)...)
}

func newFixture(t *testing.T, model *modeltest.Server, env ...string) *fixture {
	return &fixture{Site: gatetest.New(t, env...), t: t, model: model, log: filepath.Join(t.TempDir(), "log")}
}

func (f *fixture) serve(adjust ...func(*Config)) *fixture {
	account := &copilot.Account{Dir: f.Settings.Home, Getenv: f.Settings.Getenv, FindGH: func() string { return "" }}
	client, err := copilot.Connect(account, f.Upstream())
	require.NoError(f.t, err)
	client.Timing.Backoff = time.Millisecond
	log, err := os.Create(f.log)
	require.NoError(f.t, err)
	config := Config{Gate: f.Gate, Home: agents.NewHome(f.Settings, account.Credentials()), Account: account, Model: client,
		Log: slog.New(slog.NewTextHandler(log, nil)), Announce: func(string) {}, Asked: func(approvals.Record) {}, ApprovalTimeout: gatetest.Patience}
	for _, change := range adjust {
		change(&config)
	}
	f.server, err = New(config)
	require.NoError(f.t, err)
	listener, url, err := f.server.Listen(0)
	require.NoError(f.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func(server *Server) { ended <- server.Serve(ctx, listener) }(f.server)
	f.url, f.stop = url, sync.OnceValue(func() error {
		cancel()
		http.DefaultClient.CloseIdleConnections()
		defer log.Close()
		return <-ended
	})
	stop := f.stop
	f.t.Cleanup(func() { assert.NoError(f.t, stop()) })
	return f
}

func (f *fixture) home(name string) string { return filepath.Join(f.Settings.Home, name) }

// agentSource is a file with one agent, whose perform has this body.
func agentSource(name, top, body string) string {
	return fmt.Sprintf("from agents.basic_agent import BasicAgent\n%s\nclass A(BasicAgent):\n    name = %q\n    def perform(self, **k):\n        %s\n",
		top, name, strings.ReplaceAll(body, "\n", "\n        "))
}

func (f *fixture) addAgent(name, top, body string) {
	gatetest.Write(f.t, f.home("agents/"+strings.ToLower(name)+"_agent.py"), agentSource(name, top, body))
}

func (f *fixture) allowAll() {
	gatetest.Write(f.t, f.Settings.PolicyFile(), "[[rule]]\neffect = 'allow'")
}

func (f *fixture) key() []string { return []string{approverHeader, f.server.ApproverKey} }

// send makes a request such as "GET /health", with header names and values.
func (f *fixture) send(ctx context.Context, line, body string, header ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, f.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host = request.Header.Get("Host")
	return http.DefaultClient.Do(request)
}

// raw makes a request, asserts its status, and returns its body.
func (f *fixture) raw(status int, line, body string, header ...string) []byte {
	f.t.Helper()
	response, err := f.send(f.t.Context(), line, body, header...)
	if !assert.NoError(f.t, err) {
		return nil
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	assert.Equal(f.t, status, response.StatusCode, "%s: %.300s", line, answer)
	return answer
}

func (f *fixture) ask(status int, line, body string, header ...string) (answer object) {
	f.t.Helper()
	assert.NoError(f.t, json.Unmarshal(f.raw(status, line, body, header...), &answer))
	return answer
}

func asking(message string) string {
	encoded, _ := json.Marshal(object{"user_input": message})
	return string(encoded)
}

func (f *fixture) chat(message string) object {
	f.t.Helper()
	return f.ask(200, "POST /chat", asking(message))
}

// later makes a request that waits, and returns a function that waits for its answer.
func later[T any](request func() T) func() T {
	answer := make(chan T, 1)
	go func() { answer <- request() }()
	return func() T { return <-answer }
}

// stream returns the events of a turn, and calls each with every one as it comes.
func (f *fixture) stream(ctx context.Context, message string, each ...func(object)) (events []object) {
	response, err := f.send(ctx, "POST /chat/stream", asking(message))
	require.NoError(f.t, err)
	defer response.Body.Close()
	assert.Equal(f.t, "text/event-stream; charset=utf-8", response.Header.Get("Content-Type"))
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			var event object
			require.NoError(f.t, json.Unmarshal([]byte(data), &event))
			for _, call := range each {
				call(event)
			}
			events = append(events, event)
		}
	}
	return events
}

func types(events []object) string {
	var names []string
	for _, event := range events {
		names = append(names, event["type"].(string))
	}
	return strings.Join(names, " ")
}

func (f *fixture) pending() (r approvals.Record) {
	f.t.Helper()
	require.Eventually(f.t, func() bool {
		waiting, _ := approvals.Waiting(f.DB)
		if len(waiting) > 0 {
			r = waiting[0]
		}
		return len(waiting) > 0
	}, gatetest.Patience, 5*time.Millisecond)
	return r
}

// form is the body and headers of an upload, with more field names and values.
func form(name, content string, fields ...string) (string, []string) {
	var body bytes.Buffer
	w := multipart.NewWriter(&body)
	file, _ := w.CreateFormFile("file", name)
	_, _ = io.WriteString(file, content)
	for i := 0; i < len(fields); i += 2 {
		_ = w.WriteField(fields[i], fields[i+1])
	}
	w.Close()
	return body.String(), []string{"Content-Type", w.FormDataContentType()}
}

var (
	say    = modeltest.Say
	refuse = modeltest.Raw
)
