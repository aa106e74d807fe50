package approvals

import (
	"io"

	"cyberbrain/internal/store"
)

// Windows has no named pipes in the file system, so a waiter polls.
func hangBell(string) io.ReadCloser { return nil }

func ring(*store.DB, string) {}
