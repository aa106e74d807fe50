//go:build !linux

package sandbox

import (
	"context"

	"cyberbrain/internal/action"
)

// Box cannot exist on this system: no launcher finds a bwrap to start one.
type Box struct{}

func start(string, []action.Mount, Profile) (*Box, error) { return nil, ErrUnavailable }

func (*Box) verify() error { return ErrUnavailable }

// Run refuses.
func (*Box) Run(context.Context, Command) (Exit, error) { return Exit{}, ErrUnavailable }

// Bounds reports that nothing is bounded.
func (*Box) Bounds() Bounds { return Bounds{} }

// Close does nothing.
func (*Box) Close() {}
