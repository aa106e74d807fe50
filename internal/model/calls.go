package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// ToolCall is a call that the model asks for.
type ToolCall struct {
	ID, Name string
	// Arguments is text that should be a JSON object. None reads as "{}".
	Arguments string
	// Malformed holds a call that has no id or name, as it came. It gets both, so
	// that it can be answered, and must not be run.
	Malformed string

	extra map[string]json.RawMessage
}

func parseCall(raw json.RawMessage, position int) ToolCall {
	var wire struct {
		ID       string
		Function struct {
			Name      string
			Arguments json.RawMessage
		}
	}
	call := ToolCall{}
	_, _ = json.Unmarshal(raw, &wire), json.Unmarshal(raw, &call.extra) // what cannot be read counts as missing
	if call.ID, call.Name = wire.ID, wire.Function.Name; json.Unmarshal(wire.Function.Arguments, &call.Arguments) != nil {
		call.Arguments = string(wire.Function.Arguments) // some servers send the object itself
	}
	if call.ID == "" || call.Name == "" {
		call.Malformed = string(raw)
	}
	return call.settled(position)
}

func (c ToolCall) settled(position int) ToolCall {
	c.ID, c.Name, c.Arguments = cmp.Or(c.ID, fmt.Sprint("call_", position)), cmp.Or(c.Name, "unnamed"), cmp.Or(strings.TrimSpace(c.Arguments), "{}")
	return c
}

// Answer encodes the result of the call as a message.
func (c ToolCall) Answer(content string) json.RawMessage {
	encoded, _ := json.Marshal(map[string]string{"role": "tool", "tool_call_id": c.ID, "name": c.Name, "content": content})
	return encoded
}

// Message encodes the reply as the assistant's turn in the next request.
func (r Reply) Message() json.RawMessage {
	message := withExtra(r.extra, map[string]any{"role": "assistant", "content": r.Content})
	delete(message, "tool_calls")
	var calls []any
	for _, c := range r.Calls {
		calls = append(calls, withExtra(c.extra, map[string]any{"id": c.ID, "type": "function", "function": map[string]string{"name": c.Name, "arguments": c.Arguments}}))
	}
	if calls != nil {
		if message["tool_calls"] = calls; r.Content == "" {
			message["content"] = nil
		}
	}
	encoded, _ := json.Marshal(message)
	return encoded
}

func withExtra(extra map[string]json.RawMessage, fields map[string]any) map[string]any {
	for key, value := range extra {
		if _, ours := fields[key]; !ours {
			fields[key] = value
		}
	}
	return fields
}
