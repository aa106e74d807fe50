package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate"
)

const (
	// maxOpen bounds the calls under way, and maxKept the ended ones that wait can still collect.
	maxOpen, maxKept = 32, 64
	noticeEvery      = 5 * time.Second
)

// job is one call to the gate, which may outlive the tool call that made it.
type job struct {
	gate.Unobserved
	server *Server
	cancel context.CancelFunc
	// id is that of its first request. It makes another if its grant ends before it starts.
	id    string
	stage atomic.Pointer[stage]
	moved chan struct{}
	// result is set when done is closed.
	done   chan struct{}
	result gate.Result
}

// stage is how far an unfinished job has come.
type stage struct{ status, request string }

func (j *job) reach(status, request string) {
	j.stage.Store(&stage{status, request})
	select {
	case j.moved <- struct{}{}:
	default:
	}
}

func (j *job) Asked(r approvals.Record) {
	j.reach(statusPending, r.ID)
	j.server.Asked(r)
}

func (j *job) Started(r approvals.Record) { j.reach(statusRunning, r.ID) }

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// start takes the call to the gate, or records the door's own refusal of it.
func (s *Server) start(call gate.Call, refusal error) *job {
	ctx, cancel := context.WithCancel(s.life)
	j := &job{server: s, id: uuid.NewString(), cancel: cancel, moved: make(chan struct{}, 1), done: make(chan struct{})}
	j.stage.Store(&stage{status: statusQueued})
	call.ID, call.Observer = j.id, j
	if s.count(1) > maxOpen && refusal == nil {
		refusal = fmt.Errorf("%d calls are under way already, which is the limit; collect some with the tool wait", maxOpen)
	}
	s.running.Go(func() {
		defer close(j.done)
		defer s.count(-1)
		defer cancel()
		if refusal != nil {
			j.result.Outcome, j.result.Err = approvals.NotRun, s.Gate.Refuse(call.Origin, refusal)
		} else {
			j.result = s.Gate.Do(ctx, call)
		}
	})
	return j
}

func (s *Server) count(change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open += change
	return s.open
}

// follow reports on a job until it ends or patience does. A cancelled call stops its job.
func (s *Server) follow(ctx context.Context, r *sdk.CallToolRequest, j *job) *sdk.CallToolResult {
	patience := time.After(s.Patience)
	for notices := 1.0; ; notices++ {
		select {
		case <-j.done:
			return s.outcome(j.result)
		case <-ctx.Done():
			j.cancel()
			<-j.done
			return s.outcome(j.result)
		case <-patience:
			return unfinished(s.leave(j), *j.stage.Load())
		case <-j.moved:
		case <-time.After(noticeEvery):
		}
		if token := r.Params.GetProgressToken(); token != nil {
			_ = r.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: notices, Message: j.stage.Load().String()})
		}
	}
}

// leave keeps a job for wait, and returns its id.
func (s *Server) leave(j *job) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.left, j) {
		s.left = append(s.left, j)
	}
	if oldest := slices.IndexFunc(s.left, (*job).ended); len(s.left) > maxOpen+maxKept && oldest >= 0 {
		s.left = slices.Delete(s.left, oldest, oldest+1)
	}
	return j.id
}

type waitArguments struct {
	RequestID string `json:"request_id" jsonschema:"the request_id of the unfinished call"`
}

func (s *Server) wait(ctx context.Context, r *sdk.CallToolRequest, a waitArguments) (*sdk.CallToolResult, any, error) {
	if j := s.find(a.RequestID); j != nil {
		return s.follow(ctx, r, j), nil, nil
	}
	return nil, nil, fmt.Errorf("no call of this connection was left with the request_id %.40q", a.RequestID)
}

func (s *Server) find(id string) *job {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.left {
		if len(id) >= 8 && strings.HasPrefix(j.id, id) {
			return j
		}
	}
	return nil
}
