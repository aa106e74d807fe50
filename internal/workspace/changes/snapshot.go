package changes

import (
	"crypto/sha256"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"cyberbrain/internal/store"
)

//go:embed migrations/*.sql
var migrations embed.FS

// snapshotFormat is a database for each workspace, so that copying a large one
// never locks the main store, and dropping files gives their space back.
var snapshotFormat = store.Format{ApplicationID: 0x43594253, Setup: "PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL", Migrations: migrations}

const treeID = ""

func snapshotPath(db *store.DB, workspace string) string {
	return filepath.Join(db.Path+"-snapshots", store.Digest([]byte(workspace))[:32]+".db")
}

// loadList returns nil if there is no such list.
func loadList(q store.Querier, id string) (encoded []byte, err error) {
	if err = q.QueryRow(`SELECT encoded FROM lists WHERE id = ?`, id).Scan(&encoded); errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return encoded, err
}

func saveList(tx store.Querier, id string, encoded []byte) error {
	_, err := tx.Exec(`INSERT OR REPLACE INTO lists VALUES (?, ?)`, id, encoded)
	return err
}

func loadTree(q store.Querier) (tree, error) {
	encoded, err := loadList(q, treeID)
	if encoded == nil {
		return nil, err
	}
	return decodeTree(encoded)
}

func saveObject(tx store.Querier, sum [32]byte, content []byte) error {
	_, err := tx.Exec(`INSERT OR IGNORE INTO objects VALUES (?, coalesce(?, x''))`, sum[:], content)
	return err
}

func loadObject(q store.Querier, name string, s State) ([]byte, error) {
	var content []byte
	err := q.QueryRow(`SELECT content FROM objects WHERE sum = ?`, s.Sum[:]).Scan(&content)
	if err == nil && sha256.Sum256(content) != s.Sum {
		err = errDamaged
	}
	if err != nil {
		return nil, fmt.Errorf("the kept copy of '%s' cannot be read: %w", name, err)
	}
	return content, nil
}

// prune drops all changes but those in live, and the objects that nothing refers
// to. With idle it drops the copies of the present files too.
func prune(path string, live map[string]bool, idle bool) error {
	snapshot, err := snapshotFormat.Open(path)
	if errors.Is(err, store.ErrMissing) {
		return nil
	} else if err != nil {
		return err
	}
	defer snapshot.Close()
	return snapshot.Write(func(tx store.Querier) error {
		used, err := pruneLists(tx, live, idle)
		if err != nil {
			return err
		}
		sums, err := store.All(tx, store.Column[[]byte], `SELECT sum FROM objects`)
		for _, sum := range sums {
			if err == nil && !used[string(sum)] {
				_, err = tx.Exec(`DELETE FROM objects WHERE sum = ?`, sum)
			}
		}
		return err
	})
}

func pruneLists(tx store.Querier, live map[string]bool, idle bool) (used map[string]bool, err error) {
	present, err := loadTree(tx)
	if err != nil {
		return nil, err
	}
	if idle {
		// Which files hold a secret is remembered, so that none is copied later.
		present = slices.DeleteFunc(present, func(e entry) bool { return e.Keeping != HoldsSecret })
		if err := saveList(tx, treeID, encodeTree(present)); err != nil {
			return nil, err
		}
	}
	used = map[string]bool{}
	for _, e := range present {
		used[string(e.Sum[:])] = true
	}
	ids, err := store.All(tx, store.Column[string], `SELECT id FROM lists WHERE id != ?`, treeID)
	for _, id := range ids {
		var c Change
		switch {
		case err != nil:
		case live[id]:
			c, _, err = loadChange(tx, id)
		default:
			_, err = tx.Exec(`DELETE FROM lists WHERE id = ?`, id)
		}
		for _, d := range slices.Concat(c.Diffs, c.TakenBack) {
			used[string(d.Before.Sum[:])], used[string(d.After.Sum[:])] = true, true
		}
	}
	return used, err
}

func loadChange(q store.Querier, id string) (c Change, found bool, err error) {
	encoded, err := loadList(q, id)
	if encoded == nil {
		return c, false, err
	}
	c, err = decodeChange(encoded)
	return c, true, err
}
