package changes

import (
	"bytes"
	"compress/zlib"
	"crypto/sha256"
	"io"
	"slices"

	"cyberbrain/internal/secrets"
	"cyberbrain/internal/store"
)

// Secrets are the values that must stay out of a snapshot.
type Secrets struct {
	// Known are looked for in every file that is read.
	Known      secrets.Set
	KnownNames []string
	// Given are the action's own, however short, and are looked for in what it wrote.
	Given secrets.Set
	// Partial means that the workspace has had secrets that Known lacks, so a
	// file that held one is taken to hold it still.
	Partial bool
	// Blind means that any new content may hold a secret whose value we lack, as
	// when another process finishes up after a crash.
	Blind bool
}

// holdsSecret looks inside a loose git object too, which is a zlib stream.
func holdsSecret(set secrets.Set, content []byte) bool {
	if len(set) == 0 || len(content) == 0 || content[0] != 0x78 {
		return set.In(content)
	}
	var inflated []byte
	if stream, err := zlib.NewReader(bytes.NewReader(content)); err == nil {
		inflated, _ = io.ReadAll(io.LimitReader(stream, MaxKept))
	}
	return set.In(content) || set.In(inflated)
}

// secretStamps identifies the files that hold a secret by what a rename leaves alone.
func secretStamps(t tree) map[stamp]bool {
	stamps := map[stamp]bool{}
	for _, e := range t {
		if e.Keeping == HoldsSecret {
			stamps[stamp{mtime: e.mtime, inode: e.inode}] = true
		}
	}
	return stamps
}

// screen drops the copies that were made before one of the secrets was known to be one.
func (t *Tracker) screen(tx store.Querier) error {
	fresh := false
	for _, name := range t.secrets.KnownNames {
		result, err := tx.Exec(`INSERT OR IGNORE INTO screened VALUES (?)`, name)
		if err != nil {
			return err
		}
		added, _ := result.RowsAffected()
		fresh = fresh || added > 0
	}
	if !fresh {
		return nil
	}
	dropped := map[[32]byte]bool{}
	err := store.Each(tx, store.Column[[]byte], func(content []byte) error {
		if holdsSecret(t.secrets.Known, content) {
			dropped[sha256.Sum256(content)] = true
		}
		return nil
	}, `SELECT content FROM objects`)
	for sum := range dropped {
		if err == nil {
			_, err = tx.Exec(`DELETE FROM objects WHERE sum = ?`, sum[:])
		}
	}
	t.seen = slices.DeleteFunc(t.seen, func(e entry) bool { return dropped[e.Sum] })
	return err
}
