//go:build !linux

package changes

import "io/fs"

// No step code runs here, so nothing forges an mtime.
func stampOf(info fs.FileInfo) stamp {
	return stamp{mtime: info.ModTime().UnixNano(), ctime: info.ModTime().UnixNano()}
}
