//go:build !linux

package sandbox

import (
	"context"
	"net"
	"net/netip"

	"cyberbrain/internal/action"
)

// Box cannot exist on this system: no launcher finds a bwrap to start one.
type Box struct{}

func start(*warden, string, []action.Mount, Profile) (*Box, error) { return nil, ErrUnavailable }

func (*Box) verify() error { return ErrUnavailable }

// Run refuses.
func (*Box) Run(context.Context, Command) (Exit, error) { return Exit{}, ErrUnavailable }

// Bounds reports that nothing is bounded.
func (*Box) Bounds() Bounds { return Bounds{} }

// Close does nothing.
func (*Box) Close() {}

// Listen refuses.
func (*Box) Listen(netip.AddrPort) (net.Listener, error) { return nil, ErrUnavailable }

// Dial refuses.
func (*Box) Dial(context.Context, netip.AddrPort) (net.Conn, error) { return nil, ErrUnavailable }

// BeHelperIfAsked does nothing.
func BeHelperIfAsked() {}

type warden struct{}

func (*warden) dismiss() {}
