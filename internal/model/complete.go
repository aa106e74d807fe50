package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"cyberbrain/internal/text"
)

const (
	maxFallbacks = 2
	// maxWait is the longest Retry-After that we sit out; a longer one is reported.
	maxWait = 30 * time.Second
)

// Complete asks for a whole completion. It tries once more after a timeout or a
// Retry-After, and then up to two other models.
func (c *Client) Complete(ctx context.Context, r Request) (Reply, error) {
	selected := c.Current(ctx)
	reply, err := c.attempt(ctx, r, selected, c.Timing.Answer)
	if refusal, _ := errors.AsType[*HTTPError](err); errors.Is(err, ErrTimeout) || refusal != nil && refusal.retryAfter > 0 && c.pause(ctx, refusal) {
		reply, err = c.attempt(ctx, r, selected, c.Timing.Retry)
	}
	for _, other := range c.fallbacks(selected, err) {
		if refusal, _ := errors.AsType[*HTTPError](err); refusal == nil || !c.pause(ctx, refusal) {
			break
		}
		reply, err = c.attempt(ctx, r, other, c.Timing.Retry)
	}
	return reply, err
}

// pause waits as a refusal asks, and reports whether another try makes sense.
func (c *Client) pause(ctx context.Context, e *HTTPError) bool {
	if !slices.Contains([]int{400, 429, 500, 502, 503}, e.Status) || e.refusesToken() || e.retryAfter > maxWait {
		return false
	}
	wait := e.retryAfter
	if wait == 0 && e.Status != http.StatusBadRequest {
		wait = c.Timing.Backoff
	}
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *Client) attempt(caller context.Context, r Request, model string, timeout time.Duration) (Reply, error) {
	ctx, cancel := context.WithTimeout(caller, timeout)
	defer cancel()
	var answer []byte
	response, err := c.send(ctx, "chat/completions", r.body(model, false), r.FollowUp)
	if err == nil {
		answer, err = text.ReadAll(response.Body, "the model's answer", maxAnswer)
		response.Body.Close()
	}
	if timedOut(caller, ctx, err) {
		err = ErrTimeout
	}
	if err != nil {
		return Reply{Model: model}, c.blame(model, err)
	}
	return parseReply(model, answer)
}

// blame names the model in a refusal, and stops choosing one that cannot chat.
func (c *Client) blame(model string, err error) error {
	if refusal, ok := errors.AsType[*HTTPError](err); ok {
		if refusal.Model = model; strings.Contains(refusal.Detail, "unsupported_api_for_model") {
			c.markUnavailable(model)
		}
	}
	return err
}

func parseReply(model string, answer []byte) (Reply, error) {
	var parsed struct {
		Choices []struct {
			Message      map[string]json.RawMessage
			FinishReason string `json:"finish_reason"`
		}
	}
	reply := Reply{Model: model, extra: map[string]json.RawMessage{}}
	if json.Unmarshal(answer, &parsed) != nil || len(parsed.Choices) == 0 {
		return reply, fmt.Errorf("Model '%s' returned no choices.", model)
	}
	for _, choice := range parsed.Choices {
		var calls []json.RawMessage
		_ = json.Unmarshal(choice.Message["tool_calls"], &calls) // absent or null: none
		for _, raw := range calls {
			reply.Calls = append(reply.Calls, parseCall(raw, len(reply.Calls)))
		}
		reply.Content += textOf(choice.Message["content"])
		reply.CutShort = reply.CutShort || choice.FinishReason == "length"
		maps.Copy(reply.extra, choice.Message)
	}
	return reply, nil
}

// textOf reads content that is a string, null, or a list of text parts.
func textOf(content json.RawMessage) (whole string) {
	var parts []struct{ Text string }
	if json.Unmarshal(content, &whole) != nil && json.Unmarshal(content, &parts) == nil {
		for _, part := range parts {
			whole += part.Text
		}
	}
	return whole
}
