package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strings"
	"sync"
	"time"

	"cyberbrain/internal/action"
	"cyberbrain/internal/text"
)

const maxOpen = 256

// Network is the private network of a sandbox, used from outside it.
type Network interface {
	Listen(netip.AddrPort) (net.Listener, error)
	Dial(context.Context, netip.AddrPort) (net.Conn, error)
}

// Proxy serves one sandbox.
type Proxy struct {
	// URL is the proxy's address inside the sandbox.
	URL string

	filter *Filter
	inside Network
	ctx    context.Context
	cancel context.CancelFunc
	// busy is read-locked by whatever may still record a connection.
	busy sync.RWMutex
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Serve starts an HTTP proxy on the sandbox's loopback.
func Serve(filter *Filter, inside Network) (*Proxy, error) {
	p := &Proxy{filter: filter, inside: inside}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	// Many clients never use a proxy for loopback, so a listed port is also there directly.
	for _, host := range filter.Hosts {
		if address, ok := loopbackAddress(host); ok {
			if listener, err := p.listen(address); err == nil {
				go p.forward(listener, host)
			}
		}
	}
	listener, err := p.listen(netip.AddrPortFrom(loopback, 0))
	if err != nil {
		p.Close()
		return nil, err
	}
	p.URL = "http://" + listener.Addr().String()
	server := &http.Server{Handler: p, MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: time.Minute, IdleTimeout: 10 * time.Second,
		ErrorLog: log.New(io.Discard, "", 0), BaseContext: func(net.Listener) context.Context { return p.ctx }}
	context.AfterFunc(p.ctx, func() { server.Close() })
	go func() { _ = server.Serve(listener) }()
	return p, nil
}

// Close ends every connection. None is recorded after it returns.
func (p *Proxy) Close() {
	p.cancel()
	p.busy.Lock()
	defer p.busy.Unlock()
}

func (p *Proxy) listen(address netip.AddrPort) (net.Listener, error) {
	listener, err := p.inside.Listen(address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(p.ctx, func() { listener.Close() })
	return &limitedListener{Listener: listener, open: make(chan struct{}, maxOpen), ctx: p.ctx}, nil
}

func loopbackAddress(h action.Host) (netip.AddrPort, bool) {
	addr, _ := netip.ParseAddr(h.Name)
	if h.Name == "localhost" {
		addr = loopback
	}
	return netip.AddrPortFrom(addr, h.Port), addr.IsLoopback() && h.Port != 0
}

func (p *Proxy) forward(listener net.Listener, target action.Host) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			if server, err := p.connect(p.ctx, target.String()); err == nil {
				p.join(client, server)
			}
		}()
	}
}

// own connects to a server that the job itself runs on its loopback, if the
// target is one. That never leaves the sandbox, so it needs no listing.
func (p *Proxy) own(ctx context.Context, hostPort string) net.Conn {
	target, _ := parseTarget(hostPort)
	address, ok := loopbackAddress(target)
	if !ok || p.filter.lists(target) {
		return nil
	}
	conn, err := p.inside.Dial(ctx, address)
	if err != nil && target.Name == "localhost" {
		conn, _ = p.inside.Dial(ctx, netip.AddrPortFrom(netip.IPv6Loopback(), target.Port))
	}
	return conn
}

func (p *Proxy) admit(ctx context.Context, scheme, hostPort string) (route, error) {
	p.busy.RLock()
	defer p.busy.RUnlock()
	if err := p.ctx.Err(); err != nil {
		return route{}, err
	}
	return p.filter.admit(ctx, scheme, hostPort)
}

func (p *Proxy) connect(ctx context.Context, hostPort string) (net.Conn, error) {
	if conn := p.own(ctx, hostPort); conn != nil {
		return conn, nil
	}
	r, err := p.admit(ctx, "https", hostPort)
	if err != nil {
		return nil, err
	}
	return r.dial(ctx)
}

// RoundTrip implements http.RoundTripper.
func (p *Proxy) RoundTrip(request *http.Request) (*http.Response, error) {
	if conn := p.own(request.Context(), HostOf(request.URL)); conn != nil {
		context.AfterFunc(request.Context(), func() { conn.Close() })
		return send(request, func(context.Context) (net.Conn, error) { return conn, nil }, nil, nil)
	}
	r, err := p.admit(request.Context(), "http", HostOf(request.URL))
	if err != nil {
		return nil, err
	}
	return send(request, r.dial, r.upstream, nil)
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	switch {
	case request.Method == http.MethodConnect:
		p.tunnel(w, request)
	case request.URL.Scheme == "http":
		(&httputil.ReverseProxy{
			Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
			Transport: p, ErrorHandler: refuse, ErrorLog: log.New(io.Discard, "", 0), FlushInterval: -1, BufferPool: buffers{},
		}).ServeHTTP(w, request)
	default:
		http.Error(w, "this proxy takes http:// URLs and CONNECT", http.StatusBadRequest)
	}
}

func (p *Proxy) tunnel(w http.ResponseWriter, request *http.Request) {
	server, err := p.connect(p.ctx, request.URL.Host)
	if err != nil {
		refuse(w, request, err)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	if _, err := io.CopyN(server, buffered, int64(buffered.Reader.Buffered())); err == nil {
		p.join(client, server)
	}
}

// refuse puts the reason in the status line, the only part that most clients show.
func refuse(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if _, blocked := errors.AsType[*BlockedError](err); blocked {
		status = http.StatusForbidden
	}
	client, _, hijackErr := http.NewResponseController(w).Hijack()
	if hijackErr != nil {
		return
	}
	defer client.Close()
	reason := "cyberbrain: " + strings.ToValidUTF8(text.Line(err.Error()), "?")
	fmt.Fprintf(client, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n", status, reason, len(reason)+1)
	// Closing with a request body unread would reset the connection, and lose the answer.
	closeWrite(client)
	_ = client.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.Copy(io.Discard, client)
}

// join copies both ways until both sides have finished.
func (p *Proxy) join(client, server net.Conn) {
	defer server.Close()
	defer context.AfterFunc(p.ctx, func() { client.Close(); server.Close() })()
	pour := func(to, from net.Conn) {
		if _, err := io.Copy(bare(to), bare(from)); err != nil {
			to.Close()
		}
		closeWrite(to)
	}
	var both sync.WaitGroup
	both.Go(func() { pour(server, client) })
	pour(client, server)
	both.Wait()
}

func closeWrite(conn net.Conn) {
	if half, ok := bare(conn).(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	} else {
		conn.Close()
	}
}

// buffers are large, since each read costs two system calls and a flush.
type buffers struct{}

func (buffers) Get() []byte { return make([]byte, 128<<10) }
func (buffers) Put([]byte)  {}
