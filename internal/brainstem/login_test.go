package brainstem

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/gate/gatetest"
	"cyberbrain/internal/model/modeltest"
)

const clientID = "CYBERBRAIN_GITHUB_CLIENT_ID=our-own-app"

func (f *fixture) awaitLogin(status string) {
	f.t.Helper()
	require.Eventually(f.t, func() bool { return f.ask(200, "POST /login/poll", "")["status"] == status }, gatetest.Patience, 10*time.Millisecond)
}

func TestDeviceLogin(t *testing.T) {
	f := withCopilot(t, clientID).serve()
	health := f.ask(200, "GET /health", "")
	assert.Equal(t, []any{"unauthenticated", nil}, []any{health["status"], health["auth_error"]})
	assert.Contains(t, f.ask(500, "POST /chat", asking("hi"))["error"], "Not authenticated")
	f.awaitLogin("expired")

	f.model.Set(func(s *modeltest.State) { s.Polls = []string{"authorization_pending", "access_denied", "hold"} })
	f.ask(200, "POST /login", "")
	f.awaitLogin("error")
	assert.Equal(t, "ABCD-1234", f.ask(200, "POST /login", "")["user_code"])

	// It goes on after a restart.
	require.NoError(t, f.stop())
	assert.Equal(t, true, f.serve().ask(200, "GET /login/status", "")["pending"])
	f.model.Set(func(s *modeltest.State) {
		s.Polls, s.Models = nil, []object{{"id": "claude-3-5-haiku-20241022"}, {"id": "claude-haiku-4.5-thinking"}, {"id": "claude-haiku-4.5"}, {"id": "claude-sonnet-5"},
			{"id": "claude-haiku-9", "policy": object{"state": "disabled"}}, {"id": "claude-haiku-8", "supported_endpoints": []string{"/responses"}},
			{"id": "e", "capabilities": object{"type": "embeddings"}}, {"id": "o1-mini"}}
	})
	f.awaitLogin("ok")
	assert.Equal(t, "claude-haiku-4.5", f.chat("hi")["model"])
	health = f.ask(200, "GET /health", "")
	assert.Equal(t, []any{"ok", "✓", f.model.URL + "/business"}, []any{health["status"], health["copilot"], health["endpoint"]})
	info, err := os.Stat(f.home(".copilot_token"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	assert.Len(t, f.ask(200, "GET /models", "")["models"], 6)
	f.ask(400, "POST /models/set", `{"model": "claude-haiku-9"}`)
	f.ask(200, "POST /models/set", `{"model": "o1-mini"}`)
	require.NoError(t, f.stop())
	f.model.Play()
	assert.Equal(t, "o1-mini", f.serve().chat("hi")["model"])
	assert.Empty(t, f.model.Requests()[0].ToolChoice)
	assert.Equal(t, 1, f.model.Get().Exchanges)
	assert.Equal(t, object{"model": "claude-haiku-4.5", "auto": true}, f.ask(200, "POST /models/set", `{"model": "Auto"}`))

	f.model.Set(func(s *modeltest.State) { s.Polls = []string{"hold"} })
	f.ask(200, "POST /login/switch", "")
	assert.NoFileExists(t, f.home(".copilot_token"))
	assert.NotRegexp(t, `(?i)vscode|integration`, fmt.Sprint(f.model.Get().Headers))
	assert.NotRegexp(t, `ghu_|session-|device-secret`, gatetest.Read(t, f.log))
}

func TestEachCompletionGetsALiveToken(t *testing.T) {
	f := withCopilot(t, clientID)
	gatetest.Write(t, f.home(".copilot_token"), `{"access_token": "ghu_expired", "refresh_token": "ghr_old"}`)
	f.model.Set(func(s *modeltest.State) { s.Lifetime = 30 * time.Second }) // too near its end to be used twice
	f.serve().allowAll()
	f.chat("call ContextMemory")
	sent := f.model.Requests()
	require.Len(t, sent, 2)
	assert.NotEqual(t, sent[0].Header.Get("Authorization"), sent[1].Header.Get("Authorization"))
	assert.Equal(t, []string{"user", "agent"}, []string{sent[0].Header.Get("X-Initiator"), sent[1].Header.Get("X-Initiator")})
	assert.Contains(t, gatetest.Read(t, f.home(".copilot_token")), "ghu_refreshed")

	f.model.Set(func(s *modeltest.State) { s.Lifetime = time.Hour })
	f.chat("hi")
	f.model.Set(func(s *modeltest.State) { s.Bearers = []string{} })
	assert.Equal(t, "delta delta done", types(f.stream(t.Context(), "hi")), "after a 401")

	f.model.Set(func(s *modeltest.State) { s.NoCopilot = "octocat" })
	assert.Equal(t, "octocat", f.ask(200, "POST /login/retry", "")["username"])
	assert.Equal(t, object{"error": "NO_COPILOT_ACCESS:octocat", "no_copilot_access": true, "copilot_username": "octocat"}, f.chat("hi"))
	assert.Equal(t, "no_access", f.ask(200, "GET /health", "")["copilot"])
	f.model.Set(func(s *modeltest.State) { s.NoCopilot = "" })
	assert.Equal(t, "hi", f.chat("hi")["response"])
}

func TestOtherKindsOfToken(t *testing.T) {
	f := withCopilot(t)
	f.model.Set(func(s *modeltest.State) { s.Bearers = []string{"gho_good"} })
	f.serve()
	assert.Contains(t, f.ask(400, "POST /login", "")["error"], "gh auth login")
	f.ask(200, "POST /login/token", `{"token": "gho_good"}`)
	assert.Equal(t, "hi", f.chat("hi")["response"])
	assert.Zero(t, f.model.Get().Exchanges)

	assert.Contains(t, f.ask(400, "POST /login/token", `{"token": "ghp_classic"}`, f.key()...)["error"], "personal access token")
	f.ask(403, "POST /login/token", `{"token": "gho_good"}`)
	f.ask(400, "POST /login/token", `{"token": "gho_bad"}`, f.key()...)
	f.ask(400, "POST /login/switch", "")
	assert.Equal(t, "hi", f.chat("hi")["response"], "the good one stays")

	f.model.Set(func(s *modeltest.State) { s.Bearers = []string{} })
	assert.Contains(t, f.ask(500, "POST /chat", asking("hi"))["error"], "Copilot auth failed")
	assert.Equal(t, "invalid_credentials", f.ask(200, "GET /health", "")["auth_error"])
	assert.FileExists(t, f.home(".copilot_token"))
}
