// Package hint attaches the next step to an error, so that every failure can
// say what to do as well as what went wrong.
package hint

import (
	"errors"
	"fmt"
)

type hinted struct {
	error
	next  string
	block bool
}

func (h *hinted) Unwrap() error { return h.error }

// With returns err with a next step. The message of err is unchanged.
func With(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return &hinted{err, fmt.Sprintf(format, args...), false}
}

// Of returns the outermost next step in err's chain, or "".
func Of(err error) string {
	if h, ok := errors.AsType[*hinted](err); ok {
		return h.next
	}
	return ""
}

// WithBlock is With for a next step of several lines, all of them our own text.
func WithBlock(err error, lines string) error { return &hinted{err, lines, true} }

// IsBlock reports whether the next step came from WithBlock. In any other, a line
// break came from untrusted text.
func IsBlock(err error) bool {
	h, ok := errors.AsType[*hinted](err)
	return ok && h.block
}
