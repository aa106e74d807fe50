package workspace

import (
	"io/fs"
	"os"
)

// Inherit gives a file that will replace old the permissions of old.
func Inherit(file *os.File, old fs.FileInfo) error { return file.Chmod(old.Mode().Perm()) }
