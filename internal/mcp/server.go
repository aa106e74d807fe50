// Package mcp is the door for other programs' agents: a stdio MCP server whose
// tools are the actions that its scopes allow. No tool approves.
package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/version"
)

// DefaultPatience stays under the minute after which most clients give up on a call.
const DefaultPatience = 45 * time.Second

const maxMessage = 32 << 20

// Server serves one client.
type Server struct {
	Gate   *gate.Gate
	Scopes policy.Scopes
	// Workspace is a real path, or "" for a folder that is thrown away after each call.
	Workspace       string
	ApprovalTimeout time.Duration
	// Patience is how long a call is held before it is left for the tool wait.
	Patience time.Duration
	// Asked hears of each request that waits for a person.
	Asked func(approvals.Record)

	// life ends every job.
	life    context.Context
	running sync.WaitGroup
	mu      sync.Mutex
	open    int
	left    []*job
}

// Serve returns when the client has gone or ctx has ended, and every action has stopped.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	var end context.CancelFunc
	s.life, end = context.WithCancel(ctx)
	defer s.running.Wait()
	defer end()
	server := sdk.NewServer(&sdk.Implementation{Name: "cyberbrain", Version: version.Number}, &sdk.ServerOptions{Instructions: s.instructions()})
	for _, kind := range action.Kinds() {
		if kind != action.ExecuteDocker && s.holds(kind) {
			server.AddTool(s.tool(kind), func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return s.call(ctx, kind, r), nil
			})
		}
	}
	sdk.AddTool(server, waitTool(), s.wait)
	if s.holds(action.ExecutePython) {
		s.Gate.Anticipate(s.callOf(action.ExecutePython, action.Payload{"code": "pass"}))
	}
	err := server.Run(s.life, &sdk.IOTransport{Reader: io.NopCloser(in), Writer: unclosed{out}, MaxLineLength: maxMessage})
	if ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

func (s *Server) holds(kind action.Kind) bool { return s.Scopes.Check("mcp", kind) == nil }

func (s *Server) callOf(kind action.Kind, p action.Payload) gate.Call {
	if p["action"] = string(kind); s.Workspace != "" {
		p["workspace"] = s.Workspace
	}
	return gate.Call{Identity: "mcp", Origin: "mcp", Scopes: s.Scopes, Payload: p, ApprovalTimeout: s.ApprovalTimeout}
}

func (s *Server) call(ctx context.Context, kind action.Kind, r *sdk.CallToolRequest) *sdk.CallToolResult {
	var given action.Payload
	var refusal error
	decoder := json.NewDecoder(bytes.NewReader(r.Params.Arguments))
	decoder.UseNumber()
	if err := decoder.Decode(&given); err != nil && !errors.Is(err, io.EOF) {
		refusal = errors.New("the arguments must be an object")
	}
	payload := action.Payload{}
	for key, value := range given {
		if key == "action" || key == "workspace" {
			refusal = fmt.Errorf("a call cannot choose its '%s': the person who started this server did", key)
		} else if value != nil { // models fill the optional arguments with null
			payload[key] = value
		}
	}
	return s.follow(ctx, r, s.start(s.callOf(kind, payload), refusal))
}
