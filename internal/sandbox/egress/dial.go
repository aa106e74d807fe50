package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"golang.org/x/net/proxy"
)

const dialTimeout = 20 * time.Second

// dial connects to one of the addresses that were checked. It gives each a head
// start, so that an address family with no route costs little.
func (r route) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if r.upstream != nil {
		return r.tunnel(ctx)
	}
	connected, failed := make(chan net.Conn), make(chan error, len(r.addresses))
	attempt := func(addr netip.Addr) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(addr, r.target.Port).String())
		if err != nil {
			failed <- err
			return
		}
		select {
		case connected <- conn:
		case <-ctx.Done():
			conn.Close()
			failed <- ctx.Err()
		}
	}
	err := errors.New("the name has no address")
	for started, ended := 0, 0; ended < len(r.addresses); {
		var next <-chan time.Time
		if started < len(r.addresses) {
			go attempt(r.addresses[started])
			started, next = started+1, time.After(250*time.Millisecond)
		}
		select {
		case conn := <-connected:
			return conn, nil
		case err = <-failed:
			ended++
		case <-next:
		}
	}
	return nil, err
}

// tunnel connects through the host's own proxy.
func (r route) tunnel(ctx context.Context) (net.Conn, error) {
	var dialer proxy.ContextDialer = new(net.Dialer)
	switch r.upstream.Scheme {
	case "http":
	case "https":
		dialer = new(tls.Dialer)
	default:
		socks, err := proxy.FromURL(r.upstream, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", r.target.String())
	}
	conn, err := dialer.DialContext(ctx, "tcp", HostOf(r.upstream))
	if err != nil {
		return nil, fmt.Errorf("the host's proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	connect := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: r.target.String()}, Host: r.target.String(), Header: http.Header{}}
	if user := r.upstream.User; user != nil {
		password, _ := user.Password()
		connect.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err = connect.Write(conn); err == nil {
		// Byte by byte, so that nothing the server says first is swallowed.
		var answer *http.Response
		answer, err = http.ReadResponse(bufio.NewReader(oneByte{conn}), connect) //nolint:bodyclose // its body is the tunnel
		if err == nil && answer.StatusCode != http.StatusOK {
			err = fmt.Errorf("it answered %s", answer.Status)
		}
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("the host's proxy: %w", err)
	}
	return conn, nil
}

type oneByte struct{ conn net.Conn }

func (o oneByte) Read(p []byte) (int, error) { return o.conn.Read(p[:min(1, len(p))]) }

// send makes one request over one new connection.
func send(request *http.Request, dial func(context.Context) (net.Conn, error), upstream *url.URL, config *tls.Config) (*http.Response, error) {
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, TLSClientConfig: config, MaxResponseHeaderBytes: 1 << 20}
	if upstream != nil {
		transport.Proxy = http.ProxyURL(upstream)
	} else {
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return dial(request.Context()) }
	}
	return transport.RoundTrip(request)
}

// Transport is an http.RoundTripper that puts each request, and so each
// redirect, through a filter.
type Transport struct {
	Filter *Filter
	TLS    *tls.Config
}

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	r, err := t.Filter.admit(request.Context(), request.URL.Scheme, HostOf(request.URL))
	if err != nil {
		return nil, err
	}
	return send(request, r.dial, r.upstream, t.TLS)
}
