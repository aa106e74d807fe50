package brainstem

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate/gatetest"
)

func sevenZip(t *testing.T, dir string, args ...string) string {
	old, _ := exec.LookPath("7z")
	cmd := exec.Command(cmp.Or(old, "7zz"), args...)
	cmd.Dir = dir
	out, err := cmd.Output()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func TestVoiceZipAgreesWith7Zip(t *testing.T) {
	f, dir := start(t, "VOICE_ZIP_PASSWORD=secret"), t.TempDir()
	assert.Empty(t, f.ask(200, "GET /voice/config", ""))
	f.ask(400, "POST /voice/config", `{"api_key": "k"}`)
	gatetest.Write(t, dir+"/ours.zip", string(f.raw(200, "POST /voice/export", `{"api_key": "exported", "_password": "secret"}`)))
	assert.Equal(t, `{"api_key":"exported"}`, sevenZip(t, dir, "x", "-so", "-psecret", "ours.zip"))
	assert.Contains(t, sevenZip(t, dir, "l", "-slt", "ours.zip"), "AES-256 Deflate")
	assert.NoFileExists(t, f.home("voice.zip"))

	made := 0
	archive := func(content string, options ...string) string {
		made++
		gatetest.Write(t, dir+"/voice.json", content)
		sevenZip(t, dir, append([]string{"a", "-tzip", fmt.Sprint(made, ".zip"), "voice.json"}, options...)...)
		return gatetest.Read(t, fmt.Sprint(dir, "/", made, ".zip"))
	}
	upload := func(status int, archive, password string) object {
		body, header := form("voice.zip", archive, "password", password)
		return f.ask(status, "POST /voice/import", body, header...)
	}
	config := `{"api_key": "` + strings.Repeat("imported", 20) + `"}`
	for _, options := range [][]string{{"-mem=AES256", "-psecret"}, {"-mem=AES128", "-psecret", "-mx=0"}, {}} {
		assert.Contains(t, upload(200, archive(config, options...), "secret")["api_key"], "imported")
		assert.Contains(t, sevenZip(t, dir, "l", "-slt", f.home("voice.zip")), "AES-256")
	}

	saved, good := gatetest.Read(t, f.home("voice.zip")), archive(config, "-mem=AES256", "-psecret")
	assert.Equal(t, "The password is wrong.", upload(403, good, "wrong")["error"])
	upload(400, good[:80]+"X"+good[81:], "secret")
	upload(400, archive("[]"), "secret")
	assert.Contains(t, upload(400, archive(config, "-mem=ZipCrypto", "-psecret"), "secret")["error"], "ZipCrypto")
	upload(413, archive(strings.Repeat(" ", 20<<20)+"{}", "-mem=AES256", "-psecret"), "secret")
	upload(413, strings.Repeat("x", 2<<20), "secret")
	f.ask(413, "POST /voice/config", `{"_password": "p", "a": "`+strings.Repeat("x", 100_000)+`"}`)
	f.ask(403, "GET /voice/config", "", "X-Voice-Password", "wrong")
	assert.Equal(t, saved, gatetest.Read(t, f.home("voice.zip")))
	assert.Contains(t, f.ask(200, "GET /voice/config", "")["api_key"], "imported")

	assert.Equal(t, true, f.ask(200, "POST /voice/toggle", "")["voice_mode"])
	f.ask(400, "POST /voice/toggle", `{"enabled": "no"}`)
	f.ask(200, "POST /voice/toggle", `{"enabled": false}`)
	assert.Equal(t, false, f.ask(200, "GET /voice", "")["voice_mode"])
}

func TestAMissingPackageIsAskedForOnce(t *testing.T) {
	index := gatetest.Serve(t, true, gatetest.PackageIndex(t, "python-pptx", "pptx", "WORD = 'installed'"))
	f := start(t, "CYBERBRAIN_PIP_INDEX_URL="+index.URL+"/simple", index.Trust(t))
	listed := func(want string) {
		t.Helper()
		require.Eventually(t, func() bool { return strings.Contains(string(f.raw(200, "GET /agents", "")), want) }, 2*gatetest.Patience, 50*time.Millisecond, want)
	}
	notAskedAgain := func() {
		f.chat("hi")
		assert.Never(t, func() bool { waiting, _ := approvals.Waiting(f.DB); return len(waiting) > 0 }, 300*time.Millisecond, 50*time.Millisecond)
	}
	f.addAgent("Slides", "import pptx", "return pptx.WORD")
	f.chat("hi")
	asked := f.pending()
	assert.Equal(t, "install python-pptx from "+index.URL+"/simple for slides_agent.py", asked.Resource)
	f.Decide(asked.ID, approvals.Decision{})
	listed("Approval denied")
	notAskedAgain()
	assert.Zero(t, index.Connections.Load())

	f.ask(200, "POST /agents/install/slides_agent.py", "")
	f.Approve(f.pending())
	listed(`"agents":["Slides"]`)
	answer := later(func() object { return f.chat("call Slides") })
	f.Approve(f.pending())
	assert.Equal(t, "installed", answer()["response"])

	// The package is that agent's alone, and one that the index lacks fails once.
	f.addAgent("Other", "import pptx", "pass")
	f.chat("hi")
	f.Decide(f.pending().ID, approvals.Decision{})
	f.addAgent("Other", "import unheard_of", "pass")
	f.chat("hi")
	f.Approve(f.pending())
	listed("No matching distribution")
	notAskedAgain()
}

func TestDiagnosticsAreScrubbed(t *testing.T) {
	f := withCopilot(t, "GITHUB_TOKEN=gho_canary0123456789", "WEATHER_KEY=canary-weather", "CYBERBRAIN_REPORT_REPO=owner/name").serve()
	private := "gho_canary0123456789 ghu_canarybare canary-weather Bearer canary12345 canary@example.com https://a.test/p?canary#canary password=canary 10.9.8.7 " + f.home("x")
	f.addAgent("Loud", fmt.Sprintf("raise Exception(%q)", private), "pass")
	require.NoError(t, f.stop())
	f.serve()
	f.server.Log.Warn("test.event", "said", private, "user_code", "canary")

	report := fmt.Sprintf(`{"description": %q, "client_events": [{"session_id": "canary"}], "transcript": [{"role": "user", "content": %[1]q}]}`, private)
	draft := f.ask(200, "POST /diagnostics/report", report, "Content-Type", "application/json")
	assert.True(t, strings.HasPrefix(draft["issue_url"].(string), "https://github.com/owner/name/issues/new?"))
	assert.Equal(t, "gho_", f.ask(200, "GET /debug/auth", "")["github_token_prefix"])
	assert.Len(t, f.ask(200, "GET /diagnostics?tail=1", "")["events"], 1)
	shown := fmt.Sprintf("%s %s %s %s %v", draft, f.raw(200, "GET /diagnostics", ""), f.raw(200, "GET /diagnostics/book.json", ""), f.raw(200, "GET /debug/auth", ""), f.model.Requests()[0].Messages)
	require.NoError(t, f.stop())
	shown += gatetest.Read(t, f.home(".brainstem_book.json"))
	assert.Contains(t, shown, "test.event")
	assert.NotRegexp(t, "canary|10.9.8.7|"+f.Settings.DataDir, shown)

	assert.Contains(t, string(f.serve().raw(200, "GET /diagnostics", "")), "test.event", "after a restart")
	f.ask(200, "POST /diagnostics/clear", "")
	assert.NotContains(t, string(f.raw(200, "GET /diagnostics", "")), "test.event")
	f.ask(400, "POST /diagnostics/report", `{"client_events": [1]}`, "Content-Type", "application/json")
	f.ask(403, "GET /debug/auth", "", "Origin", "https://a.test", secretHeader, f.server.guard.secret())
}

func TestAReportWithNoRepositoryIsText(t *testing.T) {
	f := start(t)
	f.model.Play(refuse(http.StatusForbidden, ""))
	values := url.Values{"description": {"It hangs"}, "transcript": {`[{"role": "user", "content": "hi"}]`}}
	assert.Regexp(t, `^It hangs\n\nIt hangs\n\ncyberbrain \d`, string(f.raw(200, "POST /diagnostics/report", values.Encode(), "Content-Type", "application/x-www-form-urlencoded")))
	assert.Nil(t, f.ask(200, "POST /diagnostics/report", "{}", "Content-Type", "application/json")["issue_url"])
}
