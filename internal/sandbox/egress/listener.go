package egress

import (
	"context"
	"net"
	"sync"
)

// limitedListener bounds the connections open at once. Unlike netutil's, it lets
// the TCP connection be reached, which half-closing and splice(2) need.
type limitedListener struct {
	net.Listener
	open chan struct{}
	ctx  context.Context
}

type countedConn struct {
	net.Conn
	release func()
}

func (l *limitedListener) Accept() (net.Conn, error) {
	select {
	case l.open <- struct{}{}:
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
	conn, err := l.Listener.Accept()
	if err != nil {
		<-l.open
		return nil, err
	}
	return &countedConn{conn, sync.OnceFunc(func() { <-l.open })}, nil
}

func (c *countedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func bare(conn net.Conn) net.Conn {
	if counted, ok := conn.(*countedConn); ok {
		return counted.Conn
	}
	return conn
}
