package gate_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	. "cyberbrain/internal/gate/gatetest"
)

func hello(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }

func TestClientsReachOnlyListedHosts(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/hello", hello)
	mux.Handle("/team/", GitServer(t, "", map[string]string{"greeting": "hello"}))
	mux.Handle("/simple/", PackageIndex(t, "greeter", "greeter", "hello"))
	plain, secure, unlisted := Serve(t, false, mux), Serve(t, true, mux), Serve(t, false, mux)
	s := New(t, secure.Trust(t))
	for client, code := range map[string]string{
		"urllib": `python3 -c "import urllib.request as r; print(r.urlopen('URL/hello').read().decode(), end='')"`,
		"curl":   `curl -fsS URL/hello`,
		"git":    `git clone -q URL/team/app.git && cat app/greeting`,
		"pip":    `python3 -m pip install -q --retries 0 --disable-pip-version-check --target . --index-url URL/simple greeter && cat greeter.py`,
	} {
		call := func(url string) action.Payload {
			return Shell(strings.ReplaceAll(code, "URL", url), "workspace", nil, "hosts", []any{plain.Host, secure.Host})
		}
		assert.Equal(t, "hello", s.Succeed(call(plain.URL)), client)
		assert.Equal(t, "hello", s.Succeed(call(secure.URL)), client)
		for _, scheme := range []string{"http://", "https://"} {
			blocked := s.Run(call(scheme + unlisted.Host))
			assert.ErrorContains(t, blocked.Err, "blocked: "+unlisted.Host, client)
			assert.Contains(t, s.Events(blocked.ID), "blocked")
		}
	}
	assert.Error(t, s.Run(Shell("curl --noproxy '*' "+unlisted.URL, "hosts", []any{plain.Host})).Err)
	assert.Zero(t, unlisted.Connections.Load())

	audited := 0
	for _, entry := range s.Audit() {
		if entry.Event == "connected" {
			audited++
		}
	}
	assert.EqualValues(t, plain.Connections.Load()+secure.Connections.Load(), audited)
}

func TestAListedLoopbackPortAndTheJobsOwnBothWork(t *testing.T) {
	server := Serve(t, false, http.HandlerFunc(hello))
	s := New(t)
	Write(t, s.Path("index.html"), "mine")
	result := s.Run(Python(fmt.Sprintf(`
import glob, http.client, http.server, os, threading, urllib.request
own = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=own.serve_forever, daemon=True).start()
for url in "%s", f"http://127.0.0.1:{own.server_port}", f"http://localhost:{own.server_port}":
    print(urllib.request.urlopen(url).read().decode())
direct = http.client.HTTPConnection("%s")
direct.request("GET", "/")
print(direct.getresponse().read().decode())
print([p for p in glob.glob("/proc/[0-9]*/exe") if os.path.exists(p) and "python" not in os.readlink(p)])
`, server.URL, server.Host), "hosts", []any{server.Host}))
	require.NoError(t, result.Err, "%s", result.Stderr)
	assert.Equal(t, "hello\nmine\nmine\nhello\n[]\n", string(result.Stdout))
	assert.Empty(t, result.Blocked)

	for _, host := range []string{"127.0.0.1", "localhost:80", "0.0.0.0:80"} {
		assert.ErrorContains(t, s.Refused(s.Call(Shell("true", "hosts", []any{host}))), "cannot be reached")
	}
	Write(t, s.Settings.PolicyFile(), `private_hosts = ["localhost"]`)
	named := strings.Replace(server.Host, "127.0.0.1", "localhost", 1)
	assert.Equal(t, "hello", s.Succeed(Shell("curl -fsS http://"+named, "hosts", []any{named})))
}

func TestAccessNetworkChecksRedirects(t *testing.T) {
	target := Serve(t, true, http.HandlerFunc(hello))
	mux := http.NewServeMux()
	mux.Handle("/moved", http.RedirectHandler(target.URL, http.StatusFound))
	mux.HandleFunc("/slow", func(w http.ResponseWriter, r *http.Request) {
		hello(w, r)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	first := Serve(t, false, mux)
	s := New(t, target.Trust(t))
	get := func(path string, more ...any) action.Payload {
		return Payload(action.AccessNetwork, append(more, "url", first.URL+path, "path", "file")...)
	}
	assert.ErrorContains(t, s.Run(get("/moved")).Err, "blocked: "+target.Host)
	assert.Zero(t, target.Connections.Load())
	s.Succeed(get("/moved", "hosts", []any{target.Host}))

	assert.ErrorContains(t, s.Run(get("/missing")).Err, "404")
	assert.Equal(t, approvals.TimedOut, s.Run(get("/slow", "timeout_seconds", 0.2)).Outcome)
	assert.Equal(t, "-rw-r--r-- hello", Tree(t, s.Workspace)["/file"])
	assert.Len(t, Tree(t, s.Workspace), 2)

	Write(t, s.Settings.PolicyFile(), "[[rule]]\neffect = 'deny'\nhost = '127.0.0.1'")
	assert.ErrorContains(t, s.Refused(s.Call(get("/moved"))), "Policy denies")
}

func TestSecretsAreMaskedAndStoredNowhere(t *testing.T) {
	const token = "tok-3f9a'$x 71c2"
	t.Setenv("TOKEN", token)
	t.Setenv("OTHER", "not-asked-for")
	s := New(t)
	with := []any{"secrets", []any{"TOKEN"}}
	result := s.Run(Python(`
import os, sys, time
for char in os.environ["TOKEN"]:
    os.write(1, char.encode())
    time.sleep(0.002)
print(os.environ, file=sys.stderr)
open("saved", "w").write(os.environ["TOKEN"])`, with...))
	require.NoError(t, result.Err)
	assert.Equal(t, "***", string(result.Stdout))
	assert.NotContains(t, string(result.Stderr), "not-asked-for")
	assert.Equal(t, token, Read(t, s.Path("saved")))

	// A later step that was given no secret comes across it.
	assert.Equal(t, "***", s.Succeed(Shell("cat saved; cp saved copy")))
	assert.ErrorContains(t, s.Run(Shell(`touch "name-$TOKEN"`, with...)).Err, "taken back: name-***")
	assert.ErrorContains(t, s.Refused(s.Call(Shell("echo "+token, with...))), "holds the value of one of its secrets")
	t.Setenv("TOKEN", "")
	s.Succeed(Shell("mv saved renamed; echo more >>copy"))
	assert.ElementsMatch(t, []string{"/workspaces/w/renamed", "/workspaces/w/copy"}, Holding(t, s.Settings.DataDir, token))

	assert.ErrorContains(t, s.Refused(s.Call(Shell("true", with...))), "secret TOKEN is not set")
	assert.ErrorContains(t, s.Refused(s.Call(Shell("true", "secrets", []any{"CYBERBRAIN_MODEL_KEY"}))), "cannot be passed as a secret")
	report := s.Run(Payload(action.AccessSecrets, "secrets", []any{"TOKEN", "OTHER"}))
	assert.Equal(t, "OTHER: set\nTOKEN: not set\n", string(report.Stdout))
	assert.Error(t, report.Err)
}
