package brainstem

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate/gatetest"
	"cyberbrain/internal/model/modeltest"
)

func TestChatValidation(t *testing.T) {
	f := start(t)
	for body, want := range map[string]string{
		`[]`: "The request body must be a JSON object.", `{"user_input": null}`: "user_input must be a string", `{"user_input": " "}`: "user_input is required",
		`{"conversation_history": {}}`:                                  "conversation_history must be an array",
		`{"conversation_history": [1]}`:                                 "conversation_history[0] must be an object",
		`{"conversation_history": [{"role": "system", "content": ""}]}`: "conversation_history[0].role is invalid",
		`{"conversation_history": [{"role": [], "content": ""}]}`:       "conversation_history[0].role is invalid",
		`{"conversation_history": [{"role": "user"}]}`:                  "conversation_history[0].content must be a string",
	} {
		assert.Equal(t, want, f.ask(400, "POST /chat", body)["error"])
	}
	assert.Equal(t, "user_input is required", f.ask(400, "POST /chat/stream", `{"user_input": 5}`)["error"])
	f.ask(413, "POST /chat", asking(strings.Repeat("x", maxBody)))
	assert.Empty(t, f.model.Requests())
}

func TestAPlainTurn(t *testing.T) {
	f := start(t, "VOICE_MODE=true")
	gatetest.Write(t, f.home("soul.md"), "\ufeff Be brief.\r\n")
	gatetest.Write(t, f.home("agents/ctx_agent.py"), agentSource("Ctx", "", "pass")+"    def system_context(self): return 'extra'\n")
	f.model.Play(say("Hi. |||VOICE||| Spoken."))
	assert.Equal(t, object{"response": "Hi.", "voice_response": "Spoken.", "session_id": []any{7.0}, "agent_logs": "", "voice_mode": true, "model": "gpt-4o", "requested_model": "gpt-4o"},
		f.ask(200, "POST /chat", `{"user_input": " hi ", "session_id": [7], "conversation_history": [{"role": "user", "content": "a", "x": 1}]}`))
	sent := f.model.Requests()[0]
	assert.Equal(t, []object{{"role": "system", "content": "Be brief.\nextra" + voicePrompt}, {"role": "user", "content": "a", "x": 1.0}, {"role": "user", "content": "hi"}}, sent.Messages)
	assert.Len(t, sent.Tools, 4)
	assert.Equal(t, "auto", sent.ToolChoice)
	assert.Len(t, f.chat("hi")["session_id"], 36)
}

func TestBothRoutesShareOneLoop(t *testing.T) {
	f := start(t)
	f.allowAll()
	f.addAgent("Echo", "", "print('noise'); return k['x'] if k else {'none': None}")
	script := []modeltest.Turn{say("thinking", "Echo", "", "Echo", `{"x": "é<"}`), say("", "Echo", `{"y": 1}`, "Echo", `[1]`), say("", "Nope", `{}`, "", `{}`), say(" end ")}
	const logs = "[Echo] {'none': None}\n[Echo] é<\n[Echo] ERROR: 'x'\n[Echo] Error: the arguments must be a JSON object.\nAgent 'Nope' not found.\n[?] Skipped malformed tool call: "
	for _, turn := range []func() object{
		func() object { return f.chat("go") },
		func() object {
			events := f.stream(t.Context(), "go")
			assert.Equal(t, "delta delta agent agent agent delta delta done", types(events))
			assert.Equal(t, true, events[len(events)-1]["streamed"])
			return events[len(events)-1]
		},
	} {
		f.model.Play(script...)
		answer := turn()
		assert.Equal(t, "end", answer["response"])
		assert.True(t, strings.HasPrefix(answer["agent_logs"].(string), logs), answer["agent_logs"])
		sent := f.model.Requests()
		require.Len(t, sent, 4)
		assert.Equal(t, object{"role": "tool", "tool_call_id": "id1", "name": "Echo", "content": "é<"}, sent[1].Messages[4])
		assert.Len(t, sent[1].Messages[2]["tool_calls"], 2)
		assert.Equal(t, "Error: 'x'", sent[2].Text(-2))
		assert.Contains(t, sent[3].Text(-1), "was not run")
		assert.Empty(t, sent[3].Tools)
	}

	call := say("", "Echo", "{}")
	f.model.Play(call, call, call, refuse(403, ""))
	assert.Equal(t, outOfSteps, f.chat("go")["response"])
	f.model.Play(call, call, call, refuse(403, ""), refuse(403, ""))
	assert.Equal(t, "agent agent agent error", types(f.stream(t.Context(), "go")))
	f.model.Play(call, refuse(403, "no"))
	assert.Equal(t, object{"error": "Model 'gpt-4o' returned 403.", "model": "gpt-4o", "detail": "no", "agent_logs": "[Echo] {'none': None}"}, f.ask(502, "POST /chat", asking("go")))
}

func TestAStreamFallsBackOnlyBeforeItHasShownAnything(t *testing.T) {
	f := start(t)
	f.allowAll()
	streams := func() (asked []bool) {
		for _, r := range f.model.Requests() {
			asked = append(asked, r.Stream)
		}
		return asked
	}
	f.model.Play(refuse(400, ""), say("", "ContextMemory", ""), say("whole"))
	events := f.stream(t.Context(), "go")
	assert.Equal(t, "agent delta done", types(events))
	assert.Equal(t, false, events[2]["streamed"])
	assert.Equal(t, []bool{true, false, false}, streams())

	f.model.Play(refuse(200, "data: [DONE]\n\n"), say("", "ContextMemory", ""), say("again"))
	f.stream(t.Context(), "go")
	assert.Equal(t, []bool{true, false, true}, streams())

	f.model.Play(refuse(200, `data: {"choices": [{"delta": {"content": "half", "tool_calls": [{"function": {"name": "ContextMemory"}}]}}]}`+"\n\n"))
	assert.Equal(t, "delta error", types(f.stream(t.Context(), "go")))
	assert.Len(t, f.model.Requests(), 1)
}

func TestRetriesAndFallbacks(t *testing.T) {
	model := modeltest.New(t)
	model.Set(func(s *modeltest.State) { s.Models = []object{{"id": "a"}, {"id": "b"}, {"id": "c"}, {"id": "gpt-4o"}} })
	f := newFixture(t, model, model.AsModel(), "CYBERBRAIN_MODEL=a").serve(func(c *Config) {
		c.Model.Timing.Answer, c.Model.Timing.Silence = 500*time.Millisecond, 500*time.Millisecond
	})
	tried := func() (models string) {
		for _, r := range model.Requests() {
			models += r.Model + " "
		}
		return models
	}
	model.Play(refuse(500, ""), refuse(429, ""), refuse(429, "slow"))
	assert.Contains(t, f.ask(502, "POST /chat", asking("hi"))["error"], "usage limit")
	assert.Equal(t, "a gpt-4o b ", tried())

	var first time.Time
	model.Play(func(w http.ResponseWriter, r modeltest.Request) {
		first = time.Now()
		refuse(429, "", "Retry-After", "1")(w, r)
	})
	f.chat("hi")
	assert.Equal(t, "a a ", tried())
	assert.GreaterOrEqual(t, time.Since(first), time.Second)
	model.Play(refuse(429, "", "Retry-After", "3600"))
	assert.Contains(t, f.ask(502, "POST /chat", asking("hi"))["error"], "Try again in 1h")
	assert.Equal(t, "a ", tried())

	model.Play(refuse(400, `{"code": "unsupported_api_for_model"}`))
	answer := f.chat("hi")
	assert.Equal(t, []any{"gpt-4o", "a"}, []any{answer["model"], answer["requested_model"]})
	f.ask(400, "POST /models/set", `{"model": "a"}`)

	hang := func(http.ResponseWriter, modeltest.Request) { time.Sleep(time.Second) }
	model.Play(hang)
	assert.Equal(t, "hi", f.chat("hi")["response"])
	model.Play(hang)
	assert.Equal(t, "error", types(f.stream(t.Context(), "hi")))
	assert.Len(t, model.Requests(), 1)
	model.Play(refuse(200, `{"choices": []}`))
	f.ask(500, "POST /chat", asking("hi"))
}

func TestAToolCallWaitsForAPerson(t *testing.T) {
	f := start(t)
	f.addAgent("Mark", "from utils.storage_factory import get_storage_manager", "return get_storage_manager().write_file(k['n'], 'ran')")
	decide := func(path, body string) func(object) {
		return func(event object) {
			if event["status"] != "pending" {
				return
			}
			url := "/approvals/" + event["id"].(string)
			f.ask(403, "POST "+url+path, body)
			f.ask(403, "GET "+url, "", secretHeader, f.server.guard.secret())
			assert.Contains(t, string(f.raw(200, "GET "+url, "", f.key()...)), "write_file(k['n']")
			f.ask(200, "POST "+url+path, body, f.key()...)
			f.ask(409, "POST "+url+path, body, f.key()...)
		}
	}
	events := f.stream(t.Context(), `call Mark {"n": "denied"}`, decide("/deny", `{"reason": "no thanks"}`))
	assert.Equal(t, "approval approval agent delta delta done", types(events))
	assert.Equal(t, "denied", events[1]["status"])
	assert.Regexp(t, "^Error: Approval denied for action 'execute_python'.*no thanks", events[5]["response"], "what the model was told")
	assert.NoFileExists(t, f.home(".brainstem_data/denied"))

	events = f.stream(t.Context(), `call Mark {"n": "first"}`, decide("/approve", `{"for": "1h"}`))
	assert.Equal(t, object{"type": "approval", "id": events[0]["id"], "agent": "Mark", "status": "approved"}, events[1])
	assert.Equal(t, []string{"requested", "approved", "started", "finished"}, f.Events(events[0]["id"].(string)))
	assert.Equal(t, "[Mark] True", f.chat(`call Mark {"n": "other arguments"}`)["agent_logs"])
	assert.FileExists(t, f.home(".brainstem_data/other arguments"))

	// An edit asks again, and a client that leaves cancels its request.
	f.addAgent("Mark", "", "return 'edited'")
	ctx, leave := context.WithCancel(t.Context())
	var asked approvals.Record
	f.stream(ctx, "call Mark", func(object) { asked = f.pending(); leave() })
	assert.Contains(t, asked.Note, "differs from grant")
	assert.Eventually(t, func() bool { return len(f.Events(asked.ID)) == 2 }, gatetest.Patience, 5*time.Millisecond)
	assert.Equal(t, []string{"requested", "cancelled"}, f.Events(asked.ID))
}

func TestShutdownCancelsWhatWaitsAndFinishesWhatRuns(t *testing.T) {
	f := start(t)
	f.addAgent("Slow", "import time", "time.sleep(0.5); return 'finished'")
	running := later(func() object { return f.chat("call Slow") })
	first := f.pending()
	f.Approve(first)
	waiting := later(func() object { return f.chat("call Slow") })
	f.pending()
	require.Eventually(t, func() bool { return len(f.Events(first.ID)) > 2 }, gatetest.Patience, time.Millisecond)
	require.NoError(t, f.stop())
	assert.Equal(t, "finished", running()["response"])
	assert.Contains(t, waiting()["response"], "Approval cancelled/expired")
}
