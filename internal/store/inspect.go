package store

import (
	"errors"
	"os"
	"path/filepath"
)

// ErrNeedsRecovery means that the store cannot be read without changing it.
var ErrNeedsRecovery = errors.New("the store needs recovery after a crash")

// Inspect calls fn with the main store and its version, without creating,
// migrating or changing any file. fn may be called more than once.
func Inspect(path string, fn func(db *DB, version int) error) error {
	for attempt := 1; ; attempt++ {
		before, err := present(path)
		if err != nil {
			return err
		}
		err = inspectOnce(path, fn)
		// A writer that came or went meanwhile makes the answer unreliable.
		after, statErr := os.Stat(path)
		if attempt == 3 || err == nil && statErr == nil && after.ModTime().Equal(before.ModTime()) {
			return err
		}
	}
}

func inspectOnce(path string, fn func(*DB, int) error) error {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return explain(path, err)
	}
	// Plain mode=ro would create the side files, and immutable misses what is in them.
	options := "immutable=1"
	if _, err := os.Stat(resolved + "-wal"); err == nil {
		if _, err := os.Stat(resolved + "-shm"); err != nil {
			return ErrNeedsRecovery
		}
		options = "mode=ro&readonly_shm=1&_pragma=busy_timeout(2000)"
	}
	db, err := connect(path, options)
	if err != nil {
		return explain(path, err)
	}
	defer db.Close()
	version, err := Main.versionOf(db, path)
	if err != nil {
		return explain(path, err)
	}
	return fn(db, version)
}
