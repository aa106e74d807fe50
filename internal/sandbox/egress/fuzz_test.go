package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// pipes is a sandbox's network with no sockets, in which the job serves nothing.
type pipes chan net.Conn

func (p pipes) Listen(netip.AddrPort) (net.Listener, error) { return p, nil }
func (p pipes) Addr() net.Addr                              { return &net.TCPAddr{} }
func (p pipes) Close() error                                { return nil }

func (p pipes) Dial(context.Context, netip.AddrPort) (net.Conn, error) {
	return nil, errors.New("refused")
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// With no host listed, no request gets a connection.
func FuzzProxy(f *testing.F) {
	for _, seed := range []string{"CONNECT a.invalid:443 HTTP/1.1\r\n\r\n", "GET http://u@a.invalid:80/?x HTTP/1.1\r\nHost: b.invalid\r\n\r\n", "CONNECT [::1%25x]:1 HTTP/1.0\n\n"} {
		f.Add([]byte(seed))
	}
	var admitted atomic.Bool
	inside := make(pipes)
	proxy, err := Serve(&Filter{Record: func(c Connection) error {
		if c.Blocked == "" {
			admitted.Store(true)
			return errors.New("stopped before it dials")
		}
		return nil
	}}, inside)
	require.NoError(f, err)
	f.Cleanup(func() { close(inside); proxy.Close() })
	f.Fuzz(func(t *testing.T, request []byte) {
		client, server := net.Pipe()
		defer client.Close()
		inside <- server
		require.NoError(t, client.SetDeadline(time.Now().Add(5*time.Millisecond)))
		go func() { _, _ = client.Write(request) }()
		answer, _ := io.ReadAll(client)
		require.NotContains(t, string(answer), "HTTP/1.1 200 Connection established\r\n")
		require.False(t, admitted.Load())
	})
}
