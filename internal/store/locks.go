package store

import (
	"fmt"
	"os"
	"path/filepath"

	"cyberbrain/internal/hint"

	"github.com/gofrs/flock"
)

// LockDir is the folder of the lock files shared by the users of this store.
func (db *DB) LockDir() string { return db.Path + "-locks" }

// Lock returns the lock, not yet taken, that every process with this store
// knows by kind and name. The system releases it when its holder dies.
func (db *DB) Lock(kind, name string) *flock.Flock {
	return flock.New(filepath.Join(db.LockDir(), kind+"-"+Digest([]byte(name))[:32]))
}

// Held reports whether a live process holds lock exclusively. It creates nothing.
func Held(lock *flock.Flock) bool {
	probe := flock.New(lock.Path(), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	got, err := probe.TryRLock()
	return !got && !os.IsNotExist(err)
}

// MakeLockDir must come before a lock is taken.
func (db *DB) MakeLockDir() error {
	if db.IsAnothers() {
		return hint.With(fmt.Errorf("%s belongs to another user, who could no longer use it after root had run work with it", db.Path), "run this as that user")
	}
	if err := os.MkdirAll(db.LockDir(), 0o700); err != nil {
		return explain(db.Path, err)
	}
	return nil
}

// IsAnothers reports whether root has opened another user's store.
func (db *DB) IsAnothers() bool {
	if os.Geteuid() != 0 {
		return false
	}
	info, err := os.Stat(db.Path)
	return err == nil && owner(info) != 0
}
