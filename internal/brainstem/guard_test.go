package brainstem

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/gate/gatetest"
)

func TestHostAndCrossSiteGuards(t *testing.T) {
	f := start(t, "BRAINSTEM_ALLOWED_HOSTS=Brain.test, other.test")
	for host, status := range map[string]int{"LOCALHOST:1": 200, "[::1]:7071": 200, "127.0.0.9": 200, "brain.test:80": 200, "evil.test": 400, "localhost.evil.test": 400, "192.168.1.2": 400} {
		f.ask(status, "GET /version", "", "Host", host)
	}
	f.ask(200, "POST /chat", asking("hi"), "Origin", f.url)
	for _, foreign := range [][]string{{"Origin", "https://evil.test"}, {"Origin", "http://localhost:1"}, {"Origin", "null"}, {"Sec-Fetch-Site", "cross-site"}} {
		f.ask(403, "POST /chat", asking("hi"), foreign...)
		f.ask(403, "GET /health", "", append(foreign, secretHeader, "")...)
		f.ask(200, "GET /version", "", foreign...)
		secret := gatetest.Read(t, f.home(".brainstem_secret"))
		assert.Len(t, secret, 43)
		f.ask(200, "POST /chat", asking("hi"), append(foreign, secretHeader, secret)...)
	}
	for origin, echoed := range map[string]string{"http://localhost:3000": "http://localhost:3000", "http://localhost.evil.test": ""} {
		response, err := f.send(t.Context(), "OPTIONS /chat", "", "Origin", origin)
		require.NoError(t, err)
		response.Body.Close()
		assert.Equal(t, echoed, response.Header.Get("Access-Control-Allow-Origin"))
		assert.NotContains(t, response.Header.Get("Access-Control-Allow-Headers"), approverHeader)
	}
}

// The handler is called directly, as if by another machine; nothing is sent anywhere.
func TestEveryRouteKeepsOutOtherMachinesAndChatClients(t *testing.T) {
	f := start(t)
	idle, err := New(f.server.Config)
	require.NoError(t, err)
	f.server, idle.guard.lan = idle, true
	status := func(pattern string, header ...string) int {
		method, path, _ := strings.Cut(strings.NewReplacer("{$}", "", "{", "", "}", "").Replace(pattern), " ")
		request := httptest.NewRequest(method, "http://192.168.1.2:7071"+path, nil)
		for i := 0; i < len(header); i += 2 {
			request.Header.Set(header[i], header[i+1])
		}
		recorder := httptest.NewRecorder()
		f.server.Handler().ServeHTTP(recorder, request)
		return recorder.Code
	}
	var open []string
	secret := f.server.guard.secret()
	for _, route := range f.server.routes() {
		if status(route.pattern, f.key()...) != http.StatusForbidden {
			open = append(open, route.pattern)
		}
		if strings.Contains(route.pattern, "/approvals") || strings.Contains(route.pattern, "/governance") || strings.Contains(route.pattern, "/debug") {
			assert.Equal(t, http.StatusForbidden, status(route.pattern, secretHeader, secret, approverHeader, secret), route.pattern)
		}
	}
	assert.ElementsMatch(t, []string{"GET /{$}", "GET /static/{file}", "GET /session", "GET /version", "POST /voice/export"}, open)
	assert.Equal(t, http.StatusOK, status("GET /health", secretHeader, secret))
}

func TestTheOpenAPIFileMatchesTheRoutes(t *testing.T) {
	var api struct {
		Paths map[string]map[string]struct{ Security []map[string]any }
	}
	require.NoError(t, json.Unmarshal([]byte(gatetest.Read(t, "../../docs/openapi.json")), &api))
	documented, served := map[string]bool{}, map[string]bool{}
	for path, methods := range api.Paths {
		for method, operation := range methods {
			documented[strings.ToUpper(method)+" "+path] = len(operation.Security) > 0 && operation.Security[0]["approver"] != nil
		}
	}
	for _, route := range new(Server).routes() {
		served[strings.TrimSuffix(route.pattern, "{$}")] = route.access == approver
	}
	assert.Equal(t, served, documented)
}
