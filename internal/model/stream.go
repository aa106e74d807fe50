package model

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// Two answers to Stream after which Complete may be tried, since nothing was shown.
var (
	// ErrNoStream means that the server refused to stream.
	ErrNoStream = errors.New("the server does not stream")
	// ErrEmptyStream means that a stream ended with neither text nor calls.
	ErrEmptyStream = errors.New("the stream was empty")
)

// ErrInterrupted means that a stream broke off.
var ErrInterrupted = errors.New("The model's answer was interrupted. Try again.")

// StreamError is an error that the server sent in a stream. Its Detail may quote the chat.
type StreamError struct{ Detail string }

func (*StreamError) Error() string { return ErrInterrupted.Error() }

// Stream asks for a completion, and calls show with its text as that arrives.
func (c *Client) Stream(caller context.Context, r Request, show func(string)) (Reply, error) {
	model := c.Current(caller)
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	silence := time.AfterFunc(c.Timing.Silence, cancel)
	defer silence.Stop()

	var reply Reply
	response, err := c.send(ctx, "chat/completions", r.body(model, true), r.FollowUp)
	if err == nil {
		defer response.Body.Close()
		reply, err = readStream(response.Body, func() { silence.Reset(c.Timing.Silence) }, show)
	}
	if broken, ok := errors.AsType[*StreamError](err); ok {
		broken.Detail = detail(response.Request, broken.Detail)
	}
	reply.Model = model
	if timedOut(caller, ctx, err) {
		return reply, ErrTimeout
	}
	if refusal, ok := errors.AsType[*HTTPError](c.blame(model, err)); ok {
		if silence.Stop(); refusal.retryAfter == 0 || c.pause(caller, refusal) {
			err = ErrNoStream
		}
	}
	return reply, err
}

type chunk struct {
	Error   json.RawMessage
	Choices []struct {
		FinishReason string `json:"finish_reason"`
		Delta        struct {
			Content   json.RawMessage
			ToolCalls []fragment `json:"tool_calls"`
		}
	}
}

type fragment struct {
	Index    int
	ID       string
	Function struct{ Name, Arguments string }
}

// partialCall is a call whose fragments are still arriving.
type partialCall struct {
	id              string
	name, arguments strings.Builder
}

func readStream(body io.Reader, alive func(), show func(string)) (reply Reply, _ error) {
	var content strings.Builder
	calls := map[int]*partialCall{}
	finished, sawData := false, false
	lines := bufio.NewScanner(io.LimitReader(body, maxAnswer))
	for lines.Buffer(nil, maxAnswer); lines.Scan(); {
		alive()
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if sawData = sawData || isData; isData && string(bytes.TrimSpace(data)) == "[DONE]" {
			finished = true
			break
		}
		var c chunk
		if !isData || json.Unmarshal(data, &c) != nil {
			continue
		}
		if len(c.Error) > 0 && string(c.Error) != "null" {
			return reply, &StreamError{string(c.Error)}
		}
		for _, choice := range c.Choices {
			finished, reply.CutShort = finished || choice.FinishReason != "", reply.CutShort || choice.FinishReason == "length"
			if delta := textOf(choice.Delta.Content); delta != "" {
				content.WriteString(delta)
				show(delta)
			}
			// By their own index, which need not start at 0.
			for _, f := range choice.Delta.ToolCalls {
				call := cmp.Or(calls[f.Index], new(partialCall))
				calls[f.Index], call.id = call, cmp.Or(f.ID, call.id)
				call.name.WriteString(f.Function.Name)
				call.arguments.WriteString(f.Function.Arguments)
			}
		}
	}
	// With one choice finished, a broken connection may still have cut another.
	if lines.Err() != nil || !finished && sawData {
		return reply, ErrInterrupted
	}
	reply.Content = content.String()
	for position, index := range slices.Sorted(maps.Keys(calls)) {
		call := ToolCall{ID: calls[index].id, Name: calls[index].name.String(), Arguments: calls[index].arguments.String()}
		if call.Name == "" {
			call.Malformed = cmp.Or(call.Arguments, "{}")
		}
		reply.Calls = append(reply.Calls, call.settled(position))
	}
	if reply.Content == "" && len(reply.Calls) == 0 {
		return reply, ErrEmptyStream
	}
	return reply, nil
}
