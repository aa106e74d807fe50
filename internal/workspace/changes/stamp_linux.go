package changes

import (
	"io/fs"
	"syscall"
)

func stampOf(info fs.FileInfo) stamp {
	stat := info.Sys().(*syscall.Stat_t)
	return stamp{stat.Mtim.Nano(), stat.Ctim.Nano(), stat.Ino}
}
