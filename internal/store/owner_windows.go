package store

import "io/fs"

func owner(fs.FileInfo) uint32 { return 0 }
