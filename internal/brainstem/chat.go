package brainstem

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"cyberbrain/internal/model"
	"cyberbrain/internal/model/copilot"
)

const heartbeat = 10 * time.Second

// question is a valid chat request.
type question struct {
	input   string
	history []json.RawMessage
	session any
}

var (
	errNoInput   = badRequest("user_input is required")
	errInputType = badRequest("user_input must be a string")
)

func readQuestion(w http.ResponseWriter, r *http.Request) (q question, _ error) {
	fields, err := readObject(w, r, false)
	if err != nil {
		return q, err
	}
	if !field(fields, "user_input", &q.input) {
		return q, errInputType
	}
	if raw := fields["conversation_history"]; raw != nil && json.Unmarshal(raw, &q.history) != nil {
		return q, badRequest("conversation_history must be an array")
	}
	for i, raw := range q.history {
		var entry map[string]any
		_ = json.Unmarshal(raw, &entry)
		role, _ := entry["role"].(string)
		switch _, isText := entry["content"].(string); {
		case entry == nil:
			return q, badRequest("conversation_history[%d] must be an object", i)
		case !slices.Contains([]string{"user", "assistant", "tool"}, role):
			return q, badRequest("conversation_history[%d].role is invalid", i)
		case !isText:
			return q, badRequest("conversation_history[%d].content must be a string", i)
		}
	}
	if q.input = strings.TrimSpace(q.input); q.input == "" {
		return q, errNoInput
	}
	if q.session = fields["session_id"]; isFalsy(fields["session_id"]) {
		q.session = uuid.NewString()
	}
	return q, nil
}

func isFalsy(raw json.RawMessage) bool {
	var value any
	_ = json.Unmarshal(raw, &value)
	return slices.ContainsFunc([]any{nil, false, 0.0, "", []any{}, object{}}, func(falsy any) bool { return reflect.DeepEqual(value, falsy) })
}

// chat is the loop with its events dropped.
func (s *Server) chat(w http.ResponseWriter, r *http.Request) (any, error) {
	q, err := readQuestion(w, r)
	if err != nil {
		return nil, err
	}
	return (&turn{Server: s, emit: func(object) {}}).run(r.Context(), q)
}

// chatStream is the loop with its events sent.
func (s *Server) chatStream(w http.ResponseWriter, r *http.Request) (any, error) {
	q, err := readQuestion(w, r)
	if errors.Is(err, errNotObject) || errors.Is(err, errInputType) {
		err = errNoInput
	}
	if err != nil {
		return nil, err
	}
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	w.Header().Set("Cache-Control", "no-cache, no-transform")
	w.Header().Set("X-Accel-Buffering", "no")
	events := &eventStream{w: w}
	events.write("")
	defer events.beat()()

	t := &turn{Server: s, emit: events.send, streams: true, streamed: true}
	last, err := t.run(r.Context(), q)
	if err != nil {
		_, last = describe(err)
		last["type"] = "error"
	} else {
		last["type"], last["streamed"] = "done", t.streamed
	}
	events.send(last)
	return nil, nil
}

type eventStream struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

// write ignores failure: when the client has left, the request's context ends.
func (e *eventStream) write(frame string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	control := http.NewResponseController(e.w)
	_ = control.SetWriteDeadline(time.Now().Add(time.Minute))
	fmt.Fprint(e.w, frame)
	_ = control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
}

func (e *eventStream) send(event object) {
	encoded, _ := json.Marshal(event)
	e.write("data: " + string(encoded) + "\n\n")
}

// beat sends comments, so that no proxy drops the stream while a person decides.
func (e *eventStream) beat() (stop func()) {
	stopped := make(chan struct{})
	go func() {
		for tick := time.Tick(heartbeat); ; {
			select {
			case <-tick:
				e.write(": waiting\n\n")
			case stopped <- struct{}{}:
				return
			}
		}
	}()
	return func() { <-stopped }
}

// modelFailure gives an error of the model its place on the wire.
func modelFailure(err error) *failure {
	if refusal, ok := errors.AsType[*model.HTTPError](err); ok {
		return &failure{http.StatusBadGateway, err, object{"model": refusal.Model, "detail": refusal.Detail}}
	}
	if broken, ok := errors.AsType[*model.StreamError](err); ok {
		return &failure{http.StatusBadGateway, err, object{"detail": broken.Detail}}
	}
	// Clients expect this one with status 200.
	if denied, ok := errors.AsType[*copilot.NoAccessError](err); ok {
		return &failure{http.StatusOK, err, object{"no_copilot_access": true, "copilot_username": denied.User}}
	}
	return &failure{http.StatusInternalServerError, err, object{}}
}
