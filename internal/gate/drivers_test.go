package gate_test

import (
	"fmt"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate"
	. "cyberbrain/internal/gate/gatetest"
)

func TestBrowserReadsWhatScriptsMakeAndReachesOnlyItsHosts(t *testing.T) {
	unlisted := Serve(t, false, http.HandlerFunc(hello))
	mux := http.NewServeMux()
	mux.HandleFunc("/late", hello)
	mux.Handle("/away", http.RedirectHandler(unlisted.URL, http.StatusFound))
	mux.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<html><body><img src="%s/pixel"><script>alert(1); document.body.append("made by " + 6 * 7)
			fetch("/late").then(r => r.text()).then(text => document.body.append(" " + text))</script>`, unlisted.URL)
	})
	site := Serve(t, false, mux)
	s := New(t)
	browse := func(path string, more ...any) gate.Result {
		return s.Run(Payload(action.AccessBrowser, append(more, "url", site.URL+path, "timeout_seconds", 120)...))
	}
	result := browse("/page", "path", "shots/page.png")
	require.NoError(t, result.Err, "%s", result.Stderr)
	assert.Equal(t, "made by 42 hello\n", string(result.Stdout))
	assert.Equal(t, []string{unlisted.Host}, result.Blocked)
	shot, err := png.DecodeConfig(strings.NewReader(Read(t, s.Path("shots/page.png"))))
	require.NoError(t, err)
	assert.Equal(t, 1280, shot.Width)

	missing := browse("/missing")
	assert.Error(t, missing.Err)
	assert.Contains(t, string(missing.Stderr), "The page answered 404")
	assert.ErrorContains(t, browse("/away").Err, "blocked: "+unlisted.Host)
	assert.Zero(t, unlisted.Connections.Load())
}

func TestARealMCPServerSeesOnlyTheWorkspace(t *testing.T) {
	modules := NodeModules(t)
	s := New(t)
	Write(t, s.Settings.PolicyFile(), fmt.Sprintf("[sandbox]\nread_only = [%q]\n", modules))
	Write(t, s.Path("note.txt"), "inside")
	outside := filepath.Join(t.TempDir(), "private.txt")
	Write(t, outside, "outside")
	// The server itself is told that it may read everything.
	command := []any{"node", modules + "/@modelcontextprotocol/server-filesystem/dist/index.js", "/workspace", "/tmp", "/"}
	call := func(tool string, arguments map[string]any) gate.Result {
		return s.Run(Payload(action.AccessMCP, "command", command, "tool", tool, "arguments", arguments, "timeout_seconds", 120))
	}
	read := call("read_text_file", map[string]any{"path": "/workspace/note.txt"})
	require.NoError(t, read.Err, "%s", read.Stderr)
	assert.Equal(t, "inside\n", string(read.Stdout))

	refused := call("read_text_file", map[string]any{"path": outside})
	assert.Error(t, refused.Err)
	assert.Regexp(t, "ENOENT|does not exist", string(refused.Stdout))

	written := call("write_file", map[string]any{"path": "/workspace/new.txt", "content": "é"})
	require.NoError(t, written.Err)
	assert.Equal(t, "é", Read(t, s.Path("new.txt")))
	assert.Equal(t, 1, written.Change.Counts().Added)
}

func TestAnMCPServerThatDoesNotAnswerFailsTheStep(t *testing.T) {
	s := New(t)
	for command, said := range map[string]string{"true": "ended before it answered initialize", "no-such-server": "did not start"} {
		result := s.Run(Payload(action.AccessMCP, "command", []any{command}, "tool", "any"))
		assert.Error(t, result.Err)
		assert.Contains(t, string(result.Stderr), said)
	}
	Write(t, s.Path("server.py"), "")
	changed := s.Ask(s.Call(Payload(action.AccessMCP, "command", []any{"python3", "server.py"}, "tool", "any")), func(r approvals.Record) {
		require.NoError(t, os.WriteFile(s.Path("server.py"), []byte("print()"), 0o644))
		s.Approve(r)
	})
	assert.ErrorContains(t, changed.Err, "'server.py' changed after the request was made")
}
