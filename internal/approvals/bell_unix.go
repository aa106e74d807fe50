//go:build unix

package approvals

import (
	"io"
	"os"
	"syscall"

	"cyberbrain/internal/store"
)

// hangBell makes a named pipe, or returns nil where the file system has none.
// A waiter blocked on it uses no CPU, and wakes only after the commit is visible.
func hangBell(path string) io.ReadCloser {
	if syscall.Mkfifo(path, 0o600) != nil {
		return nil
	}
	// Opened for writing too, it never reads end of file between rings.
	bell, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	return bell
}

func ring(db *store.DB, process string) {
	if fd, err := syscall.Open(bellPath(db, process), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0); err == nil {
		_, _ = syscall.Write(fd, []byte{0})
		_ = syscall.Close(fd)
	}
}
