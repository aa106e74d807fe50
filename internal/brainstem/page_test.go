package brainstem

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/audit"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/gate/gatetest"
	"cyberbrain/internal/model/modeltest"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/roadmap"
	"cyberbrain/internal/store"
)

func TestPageSignsInChatsAndDecides(t *testing.T) {
	f := withCopilot(t, clientID).serve()
	f.model.Set(func(s *modeltest.State) {
		s.Polls, s.Models = []string{"hold"}, []object{{"id": "gpt-4o"}, {"id": "other"}}
	})
	p := f.browse(true)
	assert.NotContains(t, p.MustInfo().URL, f.server.ApproverKey)
	for _, way := range []string{"gh auth login", "With a GitHub token", "CYBERBRAIN_MODEL_URL"} {
		p.see(way)
	}
	p.click("Sign in with GitHub")
	p.see("ABCD-1234")
	f.model.Set(func(s *modeltest.State) { s.Polls = nil })
	p.find("select", "other").MustSelect("other")
	require.Eventually(t, func() bool { return f.server.Model.Selected() == "other" }, gatetest.Patience, 10*time.Millisecond)

	p.say("some **bold** text")
	p.find(".assistant strong", "bold")
	p.say(`call ManageMemory {"content": "denied"}`)
	p.see(`{"content":"denied"}`)
	p.click("Deny")
	p.find(".markdown", "Approval denied")
	p.say(`call ManageMemory {"content": "once"}`)
	p.click("Allow once")
	p.find(".markdown", `shared memory: "once"`)
	p.say(`call ManageMemory {"content": "granted"}`)
	p.find(".approval select", "").MustSelect("30 days")
	p.click("Allow this version")
	p.find(".markdown", `shared memory: "granted"`)
	p.say(`call ManageMemory {"content": "unasked"}`)
	p.find(".markdown", `shared memory: "unasked"`)
	assert.NotContains(t, gatetest.Read(t, f.home(".brainstem_data/shared_memories/memory.json")), "denied")
	sent := f.model.Requests()
	assert.Len(t, sent[len(sent)-1].Messages, 12, "the history goes along")

	p.say("call ContextMemory")
	asked := f.pending()
	p.click("Stop")
	p.see("Stopped.")
	assert.Eventually(t, func() bool { return slices.Contains(f.Events(asked.ID), "cancelled") }, gatetest.Patience, 10*time.Millisecond)

	p.click("Export")
	exported := p.downloaded("chat.json")
	p.click("Clear")
	p.clickOn("dialog button", "Clear")
	p.see("What should we do?")
	p.pick(exported)
	p.find(".assistant strong", "bold")
	p.MustReload()
	p.find(".markdown", "unasked")

	p.click("Governance")
	p.click("Grants")
	p.see("used 1×")
	p.click("Revoke")
	p.see("There are no grants")
}

func TestPageWithoutTheKeyShowsTheCommand(t *testing.T) {
	f := start(t)
	p := f.browse(false)
	p.say("call ContextMemory")
	asked := f.pending()
	p.see("cyberbrain approvals approve " + store.ShortID(asked.ID))
	assert.Empty(t, p.MustElements(".approval .primary"))
	f.Approve(asked)
	p.find(".markdown", "No memories were found")
	p.click("Governance")
	p.see("This needs the approver key")
	p.find("input", "").MustInput(f.server.ApproverKey)
	p.click("Unlock")
	p.see("Nothing waits for you")
}

// startRun runs a roadmap with a gate of its own, as another process would.
func (f *fixture) startRun(id string, steps ...object) func() *roadmap.Summary {
	file, _ := json.Marshal(object{id: object{"id": id, "name": id, "steps": steps}})
	gatetest.Write(f.t, f.Settings.RoadmapsFile(), string(file))
	return later(func() *roadmap.Summary {
		other := gate.New(f.Settings, f.DB)
		defer other.Close()
		summary, err := roadmap.Run(f.t.Context(), other, id, roadmap.Options{Scopes: policy.AllScopes(), ApprovalTimeout: 2 * gatetest.Patience, Jobs: 2}, silent{})
		assert.NoError(f.t, err)
		return summary
	})
}

type silent struct{}

func (silent) Began(*roadmap.Roadmap)                      {}
func (silent) Note(*roadmap.Step, string)                  {}
func (silent) Asked(*roadmap.Step, approvals.Record)       {}
func (silent) Started(*roadmap.Step, approvals.Record)     {}
func (silent) Output(*roadmap.Step) (io.Writer, io.Writer) { return nil, nil }
func (silent) Ended(roadmap.Outcome)                       {}
func (silent) Warn(error)                                  {}

func step(id, code string, after ...string) object {
	return object{"id": id, "role": "coder", "description": "about " + id, "depends_on": after, "payload": gatetest.Shell(code)}
}

func TestPageApprovesAWaitingRun(t *testing.T) {
	f := start(t)
	p := f.browse(true)
	ended := f.startRun("job", step("first", "echo line >file"), step("second", "echo so $((1+1)) far; until test -e go; do sleep 0.1; done", "first"))
	p.clickOn("#waiting", "1")
	p.see("execute_shell from job / first")
	p.click("Allow once")
	p.click("Roadmaps")
	p.clickOn(".node", "secondwaiting")
	p.find(".node", "firstcompleted")
	p.click("Allow once")
	p.find(".node", "secondrunning")
	p.see("so 2 far")
	gatetest.Write(t, f.Path("go"), "")
	assert.Equal(t, 2, ended().Executed)
	p.see("2 of 2 done")

	p.click("Changes")
	p.click("job / first")
	p.find(".diff .good", "+line")
	p.click("Audit")
	p.see("The chain verifies")
	_, err := f.DB.Exec(`DROP TRIGGER audit_no_update; UPDATE audit SET time = 'x' || time WHERE seq = 2`)
	require.NoError(t, err)
	p.click("Verify again")
	p.see("audit entry 2 was altered")
	_, err = f.DB.Exec(`UPDATE audit SET time = substr(time, 2) WHERE seq = 2`)
	require.NoError(t, err)
}

// serveCatalogue serves agents by title, and returns the variable that points at them.
func serveCatalogue(t *testing.T, sources map[string]string) string {
	mux := http.NewServeMux()
	var entries []object
	for title, source := range sources {
		file := fmt.Sprintf("agents/@someone/n%d_agent.py", len(entries))
		entries = append(entries, object{"name": title, "description": title, "_file": file, "_sha256": store.Digest([]byte(strings.TrimSuffix(source, "#tampered")))})
		mux.HandleFunc("/"+cataloguePin+"/"+file, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, source) })
	}
	mux.HandleFunc("/"+cataloguePin+"/registry.json", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(object{"agents": entries}) })
	return "CYBERBRAIN_CATALOGUE_URL=" + gatetest.Serve(t, false, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		mux.ServeHTTP(w, r)
	})).URL
}

func TestPageInstallsAgents(t *testing.T) {
	index := gatetest.Serve(t, false, gatetest.PackageIndex(t, "greeter", "greeter", ""))
	f := start(t, "CYBERBRAIN_PIP_INDEX_URL="+index.URL+"/simple",
		serveCatalogue(t, map[string]string{"Honest": agentSource("Honest", "", "pass"), "Swapped": agentSource("Swapped", "", "pass") + "#tampered"}))
	p := f.browse(true)
	p.click("Agents")
	p.click("Open the catalogue")
	for title, outcome := range map[string]string{"Honest": "Installed n", "Swapped": "does not match its SHA-256"} {
		p.clickOn(`[aria-label="`+title+`"] button`, "Install")
		p.clickOn("dialog button", "Install")
		p.see(outcome)
	}
	assert.Equal(t, []any{"ContextMemory", "HackerNews", "ManageMemory", "Honest"}, f.ask(200, "GET /health", "")["agents"])

	source := agentSource("Dropped", "import greeter", "pass")
	p.MustEval(`(source) => {
		const dataTransfer = new DataTransfer();
		dataTransfer.items.add(new File([source], "dropped.py"));
		document.querySelector("section:not([hidden])").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
	}`, source)
	p.see("it needs the package greeter")
	p.click("Allow once")
	p.find("h3", "Dropped")
	p.clickOn(`[aria-label="dropped_agent.py"] button`, "Export")
	assert.Equal(t, source, gatetest.Read(t, p.downloaded("dropped_agent.py")))
	p.clickOn(`[aria-label="dropped_agent.py"] button`, "Delete")
	p.clickOn("dialog button", "Delete")
	p.see("Deleted dropped_agent.py")
	assert.NoFileExists(t, f.home("agents/dropped_agent.py"))
}

func TestPageShowsMarkupAsText(t *testing.T) {
	outside := gatetest.Serve(t, false, http.NotFoundHandler())
	markup := func(where string) string { return "<img src=x id=" + where + ">" }
	f := start(t, serveCatalogue(t, map[string]string{markup("catalogue"): ""}))
	f.model.Set(func(s *modeltest.State) { s.Models = []object{{"id": "gpt-4o", "name": markup("model")}} })
	f.server.Model.Forget()
	gatetest.Write(t, f.home("agents/a_agent.py"), agentSource("A", "# "+markup("source"), fmt.Sprintf("return %q", markup("result")))+fmt.Sprintf("    metadata = {'description': %q}", markup("description")))
	gatetest.Write(t, f.home("agents/"+markup("file")+"_agent.py"), fmt.Sprintf("raise Exception(%q)", markup("reason")))
	p := f.browse(true)
	inert := func(places ...string) {
		t.Helper()
		for _, where := range places {
			p.find("body *", markup(where))
		}
		assert.Empty(t, p.MustElements("main img, main script, main iframe, main a[href^=javascript]"))
	}

	f.model.Play(say("", "A", `{"x": "`+markup("argument")+`\u202e"}`), say(markup("reply")+"\n\n<script>alert(1)</script> ![leak]("+outside.URL+"/secret) [x](javascript:alert(1))"),
		refuse(403, ""), refuse(403, markup("error")))
	p.say(markup("question"))
	inert("question", "argument", "source", "model")
	p.find("mark", `\u202e`)
	p.click("Allow this version")
	inert("result", "reply")
	p.find(".markdown a", "Image: leak")
	p.say("again")
	inert("error")
	p.click("Agents")
	p.click("Open the catalogue")
	inert("description", "file", "reason", "catalogue")

	ended := f.startRun(markup("roadmap"), step(markup("step"), "printf '<img src=x id=%s>' output | tee '"+markup("path")+"'"))
	p.click("Governance")
	inert("roadmap", "step", "path")
	p.click("Allow this version")
	ended()
	p.click("Grants")
	p.see("used 0")
	inert("path")
	p.click("Roadmaps")
	inert("output", "roadmap", "step")
	p.click("Changes")
	p.click(markup("step"))
	inert("path", "output")
	p.click("Audit")
	inert("roadmap")
	assert.Zero(t, outside.Connections.Load())

	response, err := f.send(t.Context(), "GET /", "")
	require.NoError(t, err)
	response.Body.Close()
	assert.Regexp(t, `^default-src 'none'; script-src 'self';.* img-src 'self';.* frame-ancestors 'none'`, response.Header.Get("Content-Security-Policy"))
}

func TestPageSpeaks(t *testing.T) {
	f := start(t, "VOICE_MODE=true")
	p := f.browse(true)
	// The speech services are answered inside the browser, so nothing is sent.
	spoken := make(chan string, 4)
	router := p.HijackRequests()
	router.MustAdd("https://*", func(h *rod.Hijack) {
		h.Response.SetHeader("Access-Control-Allow-Origin", "*", "Access-Control-Allow-Headers", "*", "Content-Type", "audio/wav")
		h.Response.SetBody("RIFF\x24\x08\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00\x40\x1f\x00\x00\x40\x1f\x00\x00\x01\x00\x08\x00data\x00\x08\x00\x00" + strings.Repeat("\x00", 2048))
		if h.Request.Method() == http.MethodPost {
			spoken <- h.Request.URL().String() + " " + strings.ReplaceAll(h.Request.Header("Ocp-Apim-Subscription-Key")+h.Request.Header("xi-api-key"), "<nil>", "") + " " + h.Request.Body()
		}
	})
	go router.Run()
	p.MustEval(`() => { speechSynthesis.speak = (utterance) => { window.uttered = utterance.text; }; }`)
	speak := func(service string, fields ...string) {
		p.click("Settings")
		p.find("label select", "").MustSelect(service)
		for i := 0; i < len(fields); i += 2 {
			p.find("label", fields[i]).MustElement("input").MustInput(fields[i+1])
		}
		p.click("Chat")
		f.model.Play(say("Shown. |||VOICE||| a < b"))
		p.say("hi")
	}
	speak("This browser")
	p.Timeout(gatetest.Patience).MustWait(`() => window.uttered === "a < b"`)
	speak("Azure Speech", "Key", "azure-key")
	assert.Regexp(t, `^https://eastus.tts.speech.microsoft.com/cognitiveservices/v1 azure-key .*JennyNeural">a &#60; b<`, <-spoken)
	speak("ElevenLabs", "Key", "eleven-key", "Voice id", "v/1", "Password", "pässword")
	assert.Regexp(t, `^https://api.elevenlabs.io/v1/text-to-speech/v%2F1 eleven-key \{"text":"a < b"`, <-spoken)
	assert.NotContains(t, p.MustElement(".messages").MustText(), "VOICE")
	assert.Empty(t, p.MustElements("#toasts .bad"))

	p.click("Settings")
	p.click("Save")
	p.see("Saved voice.zip")
	p.click("Load")
	p.see("Loaded voice.zip")
	assert.Equal(t, "eleven-key", f.ask(200, "GET /voice/config", "", "X-Voice-Password", "pässword")["api_key"])
	p.find("label textarea", "").MustInput("It broke for me@example.com")
	p.click("Draft a report")
	p.find("pre", "It broke for [email]")
}

func TestPageCopesWithALongChatAndAudit(t *testing.T) {
	f := start(t)
	require.NoError(t, f.DB.Write(func(tx store.Querier) (err error) {
		for i := 0; i < 1000 && err == nil; i++ {
			err = audit.Append(tx, "filler", "", audit.Data{})
		}
		return err
	}))
	var turns []object
	for i := range 500 {
		turns = append(turns, object{"role": []string{"user", "assistant"}[i%2], "content": fmt.Sprintf("**message %d**", i)})
	}
	chat, _ := json.Marshal(object{"turns": turns})
	gatetest.Write(t, f.Path("chat.json"), string(chat))
	p := f.browse(true)
	p.pick(f.Path("chat.json"))
	p.find("strong", "message 499")
	p.say("one more")
	p.find(".markdown", "one more")
	assert.Len(t, f.model.Requests()[0].Messages, 42)

	p.MustSetViewport(360, 700, 1, true)
	for _, view := range []string{"Agents", "Settings", "Governance", "Audit", "Older"} {
		p.click(view)
		assert.False(t, p.MustEval(`() => [document.body, ...document.querySelectorAll("section")].some((n) => n.scrollWidth > n.clientWidth)`).Bool(), "%s scrolls sideways", view)
	}
	p.see("#850")
	assert.Len(t, p.MustElements(".list details"), pageSize)
}
