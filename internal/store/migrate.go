package store

import (
	"embed"
	"fmt"
	"io/fs"

	"cyberbrain/internal/hint"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Format is one kind of database. Its version is the number of migrations
// applied, so a released migration is never edited: add the next one.
type Format struct {
	// ApplicationID marks a file as this kind.
	ApplicationID int32
	// Setup holds the pragmas that must come before the first table.
	Setup string
	// Migrations holds migrations/NNNN_name.sql.
	Migrations fs.FS
}

// Main is the database of requests, grants, progress and the audit.
var Main = Format{ApplicationID: 0x43594252, Setup: "PRAGMA journal_mode = WAL", Migrations: migrations}

func (f Format) scripts() []string {
	names, _ := fs.Glob(f.Migrations, "migrations/*.sql") // the pattern is valid
	return names
}

// Version is the version that this build writes.
func (f Format) Version() int { return len(f.scripts()) }

// versionOf refuses a database that we must not change.
func (f Format) versionOf(q Querier, path string) (int, error) {
	var id int32
	var version int
	var used bool
	err := q.QueryRow(`SELECT *, EXISTS (SELECT 1 FROM sqlite_schema) FROM pragma_application_id, pragma_user_version`).Scan(&id, &version, &used)
	if err != nil {
		return 0, err
	}
	if id != f.ApplicationID && (id != 0 || version != 0 || used) || version < 0 {
		return 0, notOurs(path)
	}
	if version > f.Version() {
		return 0, hint.With(fmt.Errorf("%s was written by a newer cyberbrain (format %d; this one reads up to %d)", path, version, f.Version()),
			"upgrade cyberbrain; the file was left untouched")
	}
	return version, nil
}

func (f Format) migrate(db *DB) error {
	version, err := f.versionOf(db, db.Path)
	if err != nil || version == f.Version() {
		return err
	}
	if _, err := db.Exec(f.Setup); err != nil {
		return err
	}
	return db.Write(func(tx Querier) error {
		// Another process may have migrated while we waited for the lock.
		version, err := f.versionOf(tx, db.Path)
		if err != nil {
			return err
		}
		for _, name := range f.scripts()[version:] {
			script, err := fs.ReadFile(f.Migrations, name)
			if err != nil {
				return err
			}
			if _, err := tx.Exec(string(script)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		_, err = tx.Exec(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", f.ApplicationID, f.Version()))
		return err
	})
}
