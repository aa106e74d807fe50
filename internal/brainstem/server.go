// Package brainstem is the chat server. It speaks the HTTP interface of RAPP
// Brainstem, and puts every tool call through the gate. Whoever chats can ask
// for things; only the approver key, or a terminal, can approve them.
package brainstem

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/brainstem/agents"
	"cyberbrain/internal/brainstem/diagnostics"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/model"
	"cyberbrain/internal/model/copilot"
)

const (
	// DefaultPort is used when neither --port nor PORT gives one.
	DefaultPort = 7071
	maxBody     = 16 << 20
	// maxRunning bounds the agents that run at once.
	maxRunning = 64
	// grace is how long a shutdown waits for turns that are under way.
	grace = 10 * time.Second
)

// Config is what a server is made of.
type Config struct {
	Gate    *gate.Gate
	Home    agents.Home
	Account *copilot.Account
	Model   *model.Client
	Log     *slog.Logger
	// Announce shows the person something that must not be logged.
	Announce func(line string)
	// Asked is told of each request that waits for a person.
	Asked           func(approvals.Record)
	ApprovalTimeout time.Duration
	// TLS is nil for plain HTTP.
	TLS *tls.Config
}

// Server serves one home.
type Server struct {
	Config
	// ApproverKey lets its holder decide requests over HTTP.
	ApproverKey string

	registry *agents.Registry
	guard    guard
	book     *diagnostics.Book
	installs installs
	voice    atomic.Bool
	running  chan struct{}
	// draining ends when a shutdown begins, and with it every wait for a person.
	draining context.Context
	drain    context.CancelFunc
	// work counts the handlers and background tasks that may still use the gate.
	work sync.WaitGroup
}

// New prepares the home, and returns a server that is not yet listening.
func New(c Config) (*Server, error) {
	s := &Server{Config: c, registry: agents.NewRegistry(c.Gate, c.Home), running: make(chan struct{}, maxRunning)}
	s.registry.ApprovalTimeout, c.Gate.Serving = c.ApprovalTimeout, true
	s.draining, s.drain = context.WithCancel(context.Background())
	s.book = diagnostics.Open(filepath.Join(c.Home.Dir, ".brainstem_book.json"), s.scrubber)
	s.Log = slog.New(slog.NewMultiHandler(c.Log.Handler(), s.book.Handler()))
	s.installs.asked, s.installs.latest, s.registry.NeedsPackage = map[[2]string]bool{}, map[string]*install{}, s.needPackage
	s.registry.Credentials = c.Account.Credentials
	s.registry.Warn = func(file string, err error) { s.Log.Warn("context.failed", "file", file, "error", err) }
	s.guard = newGuard(s.Config)
	s.voice.Store(isOn(s.getenv("VOICE_MODE")))
	_, err := c.Gate.Policy()
	if err == nil {
		err = c.Home.Prepare(c.Gate)
	}
	if err == nil {
		s.ApproverKey, _, err = loadKey(c.Gate.Settings.ApproverKeyFile())
	}
	return s, err
}

func (s *Server) getenv(name string) string { return s.Gate.Settings.Getenv(name) }

func isOn(value string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(value)))
}

// Port reads the variable PORT.
func Port(getenv func(string) string) int {
	if port, err := strconv.ParseUint(strings.TrimSpace(getenv("PORT")), 10, 16); err == nil && port > 0 {
		return int(port)
	}
	return DefaultPort
}

// OnLAN reports whether other machines can connect.
func (s *Server) OnLAN() bool { return s.guard.lan }

// Listen opens the port; 0 takes any free one. It returns the server's local URL.
func (s *Server) Listen(port int) (net.Listener, string, error) {
	host, scheme := "127.0.0.1", "http"
	if s.guard.lan {
		host = "0.0.0.0"
	}
	listener, err := net.Listen("tcp4", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, "", hint.With(fmt.Errorf("cannot listen on port %d: %w", port, err), "stop whatever uses it, such as another Brainstem, or choose another with --port")
	}
	if s.Gate.OwnPort = uint16(listener.Addr().(*net.TCPAddr).Port); s.TLS != nil {
		listener, scheme = tls.NewListener(listener, s.TLS), "https"
	}
	if err := s.Home.Remember(s.Gate.DB); err != nil {
		listener.Close()
		return nil, "", err
	}
	return listener, fmt.Sprintf("%s://localhost:%d", scheme, s.Gate.OwnPort), nil
}

// ErrCutShort means that a shutdown had to stop turns that were under way.
var ErrCutShort = errors.New("turns that were still under way were stopped")

// Serve answers until ctx ends. It then cancels the requests that wait for a
// person, and gives the other turns a few seconds to finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	alive, abort := context.WithCancel(context.Background())
	defer abort()
	server := &http.Server{Handler: s.Handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return alive }, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn)}
	if s.guard.lan {
		s.guard.secret()
	}
	s.Account.Resume()
	defer s.Account.Close()
	s.work.Go(s.housekeep)

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	s.Log.Info("server.stopping")
	s.drain()
	patience, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if server.Shutdown(patience) != nil {
		err = ErrCutShort
	}
	abort()
	server.Close()
	s.work.Wait()
	s.tidy()
	return err
}

// housekeep gets ready for the first turn, and then does a command's tidying now and then.
func (s *Server) housekeep() {
	if set, err := s.registry.Load(s.draining); err == nil && s.draining.Err() == nil {
		s.Log.Info("agents.loaded", "agents", len(set.Agents), "quarantined", len(set.Quarantined))
		for _, problem := range set.Quarantined {
			s.Log.Warn("agent.quarantined", "file", problem.File, "reason", problem.Reason)
		}
		s.registry.Anticipate(set)
	}
	s.Model.Models(s.draining)
	for {
		select {
		case <-s.draining.Done():
			return
		case <-time.After(30 * time.Second):
			s.tidy()
		}
	}
}

func (s *Server) tidy() {
	if err := errors.Join(s.Gate.Tidy(), s.book.Save()); err != nil {
		s.Log.Warn("server.untidy", "error", err)
	}
}
