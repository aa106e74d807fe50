package model

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"cyberbrain/internal/secrets"
	"cyberbrain/internal/text"
)

const maxAnswer = 32 << 20

// body is built by hand: the tools are already JSON, and large.
func (r Request) body(model string, stream bool) []byte {
	name, _ := json.Marshal(model)
	b := append(append(make([]byte, 0, 4096+len(r.Tools)), `{"model":`...), name...)
	b = append(b, `,"messages":[`...)
	for i, message := range r.Messages {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, message...)
	}
	b = append(b, ']')
	if r.Tools != nil {
		if b = append(append(b, `,"tools":`...), r.Tools...); !strings.Contains(model, "o1") {
			b = append(b, `,"tool_choice":"auto"`...)
		}
	}
	if stream {
		b = append(b, `,"stream":true`...)
	}
	return append(b, '}')
}

// send returns a response with status 200. After a 401 it tries once more, with
// a fresh token. With no body it is a GET.
func (c *Client) send(ctx context.Context, path string, body []byte, followUp bool) (*http.Response, error) {
	for attempt := 0; ; attempt++ {
		endpoint, err := c.Provider.Endpoint(ctx)
		if err != nil {
			return nil, err
		}
		request, err := endpoint.request(ctx, path, body, followUp)
		if err != nil {
			return nil, err
		}
		response, err := c.HTTP.Do(request)
		if failed, ok := errors.AsType[*url.Error](err); ok {
			// Its text would repeat the URL, whose query may hold a key.
			return nil, fmt.Errorf("Cannot reach the model at %s: %w", endpoint, failed.Err)
		} else if err != nil || response.StatusCode == http.StatusOK {
			return response, err
		}
		said, _ := io.ReadAll(io.LimitReader(response.Body, 8192))
		response.Body.Close()
		refusal := &HTTPError{Status: response.StatusCode, Detail: detail(request, string(said)), retryAfter: retryAfter(response.Header)}
		// A GitHub token shown directly is refused in more ways than an exchanged one.
		unlicensed := refusal.Status == http.StatusForbidden && (body == nil || strings.Contains(refusal.Detail, "licens"))
		if attempt > 0 || !endpoint.Copilot || refusal.Status != http.StatusUnauthorized && (!endpoint.Direct || !unlicensed && !refusal.refusesToken()) {
			return nil, refusal
		}
		if c.Provider.Rejected(endpoint); refusal.refusesToken() {
			if _, err := c.Provider.Endpoint(ctx); err != nil {
				return nil, refusal // it says best what to do
			}
		}
	}
}

// detail is the start of what a server said, without the token that it was sent.
func detail(request *http.Request, said string) string {
	token := strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")
	return text.Clip(secrets.Set{}.With(token).Hide(text.Clip(said, 8192)), 300)
}

func (e Endpoint) request(ctx context.Context, path string, body []byte, followUp bool) (*http.Request, error) {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, e.Base.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	header := request.Header
	header.Set("Content-Type", "application/json")
	header.Set("User-Agent", UserAgent)
	if e.Token != "" {
		header.Set("Authorization", "Bearer "+e.Token)
	}
	if strings.HasSuffix(e.Base.Hostname(), ".azure.com") {
		header.Set("Api-Key", e.Token)
	}
	if e.Copilot {
		header.Set("Editor-Version", UserAgent)
		header.Set("X-Initiator", map[bool]string{false: "user", true: "agent"}[followUp])
	}
	return request, nil
}

func retryAfter(header http.Header) time.Duration {
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	at, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return 0
	}
	return max(0, time.Until(at))
}

// timedOut tells our own deadline, or the network's, from the caller's leaving.
func timedOut(caller, limited context.Context, err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return err != nil && caller.Err() == nil && (limited.Err() != nil || ok && network.Timeout())
}
