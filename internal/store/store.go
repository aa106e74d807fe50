// Package store opens cyberbrain's SQLite databases and brings them up to
// date. A commit is durable when it returns, any number of processes can share
// a database, and a file that is not ours, or is newer than us, is never changed.
package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"cyberbrain/internal/hint"
)

const busyTimeout = 30 * time.Second

// ErrMissing means that there is no store at the path yet.
var ErrMissing = errors.New("there is no store")

// Querier is a database or a transaction.
type Querier interface {
	Exec(query string, args ...any) (sql.Result, error)
	Query(query string, args ...any) (*sql.Rows, error)
	QueryRow(query string, args ...any) *sql.Row
}

// DB is an open database with a single connection: inside Write, use only the
// transaction, and finish reading rows before the next query.
type DB struct {
	*sql.DB
	// Path has its links resolved, so every process finds the same locks beside it.
	Path string

	mu         sync.Mutex
	statements map[string]*sql.Stmt
}

// Create opens the main store, making it and its folder if need be.
func Create(path string) (*DB, error) { return Main.Create(path) }

// Open opens the main store, or returns ErrMissing.
func Open(path string) (*DB, error) { return Main.Open(path) }

// Create opens a database of this format, making it and its folder if need be.
func (f Format) Create(path string) (*DB, error) {
	if _, err := os.Stat(path); err != nil {
		if err := touch(path); err != nil {
			return nil, explain(path, err)
		}
	}
	return f.open(path)
}

// touch makes the file private before SQLite sees it; the side files copy its mode.
func touch(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// Open opens a database of this format, or returns ErrMissing.
func (f Format) Open(path string) (*DB, error) {
	if _, err := present(path); err != nil {
		return nil, err
	}
	return f.open(path)
}

func present(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && info.Mode().IsRegular() && info.Size() == 0:
		return nil, fmt.Errorf("%w at %s", ErrMissing, path)
	case err != nil:
		return nil, explain(path, err)
	}
	return info, nil
}

func (f Format) open(path string) (*DB, error) {
	db, err := connect(path, fmt.Sprintf("mode=rw&_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=synchronous(FULL)&_pragma=secure_delete(ON)",
		busyTimeout.Milliseconds()))
	if err != nil {
		return nil, explain(path, err)
	}
	// Switching a new file to WAL can fail as busy without waiting at all.
	for deadline := time.Now().Add(busyTimeout); ; {
		if err = f.migrate(db); code(err) != codes.SQLITE_BUSY || time.Now().After(deadline) {
			break
		}
		time.Sleep(time.Millisecond + rand.N(10*time.Millisecond))
	}
	if err != nil {
		db.Close()
		return nil, explain(path, err)
	}
	return db, nil
}

func connect(path, options string) (*DB, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(resolved); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(resolved), "/"), RawQuery: options}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return &DB{DB: db, Path: resolved, statements: map[string]*sql.Stmt{}}, nil
}

// Write runs fn in a transaction and commits it, unless fn fails.
func (db *DB) Write(fn func(tx Querier) error) error {
	tx, err := db.Begin()
	if err != nil {
		return explain(db.Path, err)
	}
	caching := &cachingTx{Tx: tx, db: db}
	defer caching.compile()
	defer tx.Rollback()
	if err = fn(caching); err == nil {
		err = tx.Commit()
	}
	if code(err) != 0 {
		return explain(db.Path, err)
	}
	return err
}

func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

func explain(path string, err error) error {
	if hint.Of(err) != "" {
		return err
	}
	next := "check that you can write to this file and its folder, or choose another with --db"
	switch code(err) {
	case codes.SQLITE_NOTADB:
		return notOurs(path)
	case codes.SQLITE_CORRUPT:
		next = "the file is damaged: restore it from a backup, or move it aside to start afresh"
	case codes.SQLITE_FULL:
		next = "free some disk space and try again"
	case codes.SQLITE_IOERR: // a full disk shows as this too, when the side files cannot grow
		next = "free some disk space if it is full; if not, check the disk"
	case codes.SQLITE_BUSY:
		next = "another program holds it locked; close that program and try again"
	}
	return hint.With(fmt.Errorf("cannot use the store %s: %w", path, err), "%s", next)
}

func notOurs(path string) error {
	return hint.With(fmt.Errorf("%s is not a cyberbrain database, and was left untouched", path),
		"point --db or CYBERBRAIN_DB_PATH at another file")
}
