//go:build unix

package workspace

import (
	"io/fs"
	"os"
	"syscall"
)

// Inherit gives a file that will replace old the permissions of old and, where
// we may, its owner.
func Inherit(file *os.File, old fs.FileInfo) error {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid))
	}
	return file.Chmod(old.Mode().Perm())
}
