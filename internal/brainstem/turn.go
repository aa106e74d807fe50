package brainstem

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/brainstem/agents"
	"cyberbrain/internal/model"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
)

const (
	// toolRounds is how many completions may call agents. One more, with no tools, ends the turn.
	toolRounds  = 3
	voiceMarker = "|||VOICE|||"
	voicePrompt = "\n\nAfter your reply, write " + voiceMarker + " and then a version to be spoken aloud: at most two or three plain sentences."
	plainSoul   = "You are a helpful assistant."
	outOfSteps  = "Sorry, I ran out of steps before I could finish. Try again, or ask for one part at a time."
)

// turn is one message and all that it leads to.
type turn struct {
	*Server
	emit func(event object)
	// streams is whether the next round asks for a stream, and streamed whether all have had one.
	streams, streamed bool
	// wantsDeltas is whether text is to be emitted even when it did not come as a stream.
	wantsDeltas bool

	request model.Request
	logs    []string
	model   string
}

// run is the chat loop.
func (t *turn) run(ctx context.Context, q question) (object, error) {
	set, err := t.registry.Load(t.draining)
	if err != nil {
		return nil, err
	}
	voice := t.voice.Load()
	t.wantsDeltas = t.streams
	t.request = model.Request{Tools: set.Tools, Messages: slices.Concat(
		[]json.RawMessage{model.Message("system", t.systemMessage(set, voice))}, q.history, []json.RawMessage{model.Message("user", q.input)})}
	requested := t.Model.Current(ctx)

	reply, err := t.converse(ctx, set)
	if err != nil {
		f := modelFailure(err)
		if t.Log.Warn("model.failed", "model", t.model, "error", err); len(t.logs) > 0 {
			f.extra["agent_logs"] = strings.Join(t.logs, "\n")
		}
		return nil, f
	}
	answer := object{"response": reply, "session_id": q.session, "agent_logs": strings.Join(t.logs, "\n"), "voice_mode": voice, "model": t.model, "requested_model": requested}
	if shown, spoken, found := strings.Cut(reply, voiceMarker); found && voice {
		answer["response"], answer["voice_response"] = strings.TrimSpace(shown), strings.TrimSpace(spoken)
	}
	return answer, nil
}

func (t *turn) converse(ctx context.Context, set *agents.Set) (string, error) {
	for range toolRounds {
		reply, err := t.complete(ctx)
		if err != nil || len(reply.Calls) == 0 {
			return reply.Content, err
		}
		t.request.Messages, t.request.FollowUp = append(t.request.Messages, reply.Message()), true
		before := len(t.logs)
		for _, call := range reply.Calls {
			if ctx.Err() != nil {
				return "", ctx.Err()
			}
			t.request.Messages = append(t.request.Messages, call.Answer(t.callAgent(ctx, set, call)))
		}
		t.emit(object{"type": "agent", "logs": strings.Join(t.logs[before:], "\n")})
	}
	t.request.Tools = nil
	reply, err := t.complete(ctx)
	if err != nil && t.wantsDeltas {
		return "", err
	}
	return cmp.Or(strings.TrimSpace(reply.Content), outOfSteps), nil
}

// complete gets one completion. It falls back from a stream only while nothing has been shown.
func (t *turn) complete(ctx context.Context) (reply model.Reply, err error) {
	show := func(delta string) { t.emit(object{"type": "delta", "text": delta}) }
	if err = model.ErrNoStream; t.streams {
		reply, err = t.Model.Stream(ctx, t.request, show)
	}
	if refused := errors.Is(err, model.ErrNoStream); refused || errors.Is(err, model.ErrEmptyStream) {
		t.streams, t.streamed = !refused, false
		if reply, err = t.Model.Complete(ctx, t.request); reply.Content != "" {
			show(reply.Content)
		}
	}
	if err == nil {
		t.model = reply.Model
	}
	return reply, err
}

func (t *turn) callAgent(ctx context.Context, set *agents.Set, call model.ToolCall) string {
	if call.Malformed != "" {
		t.logs = append(t.logs, "[?] Skipped malformed tool call: "+text.Clip(call.Malformed, 80))
		return "Error: this tool call had no id or no name, and was not run."
	}
	watcher, ctx := t.watch(ctx, func(id string, status approvals.Status) {
		t.emit(object{"type": "approval", "id": id, "agent": call.Name, "status": status})
	})
	defer watcher.close()
	outcome := t.registry.Invoke(ctx, set, call.Name, call.Arguments, watcher)
	if t.logs = append(t.logs, outcome.Log...); outcome.Result != nil {
		watcher.settle(outcome.Result.Record)
		t.Log.Info("agent.called", "agent", call.Name, "request", store.ShortID(outcome.Result.ID), "decision", outcome.Result.Status, "result", outcome.Result.Outcome)
	}
	return outcome.Content
}

func (t *turn) systemMessage(set *agents.Set, voice bool) string {
	message := t.soul() + t.registry.Context(t.draining, set)
	if voice {
		message += voicePrompt
	}
	return message
}

func (s *Server) soul() string {
	raw, err := text.ReadFile(s.Home.Soul, 1<<20)
	if err == nil {
		raw, err = text.Decode(raw, s.Home.Soul)
	}
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			s.Log.Warn("soul.unreadable", "error", err)
		}
		return plainSoul
	}
	return strings.TrimSpace(string(raw))
}
