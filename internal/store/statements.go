package store

import (
	"database/sql"
	"slices"
)

// maxStatements bounds the cache; our queries are constants, and fewer than this.
const maxStatements = 256

// cachingTx reuses compiled statements, since compiling one costs more than running it.
type cachingTx struct {
	*sql.Tx
	db *DB
	// unknown collects the queries to compile once the connection is free again.
	unknown []string
}

func (t *cachingTx) statement(query string) *sql.Stmt {
	t.db.mu.Lock()
	defer t.db.mu.Unlock()
	statement, seen := t.db.statements[query]
	switch {
	case statement != nil:
		return t.Stmt(statement)
	case len(t.db.statements) >= maxStatements:
	case !seen: // a short command runs most queries once
		t.db.statements[query] = nil
	case !slices.Contains(t.unknown, query):
		t.unknown = append(t.unknown, query)
	}
	return nil
}

func (t *cachingTx) Exec(query string, args ...any) (sql.Result, error) {
	if statement := t.statement(query); statement != nil {
		return statement.Exec(args...)
	}
	return t.Tx.Exec(query, args...)
}

func (t *cachingTx) QueryRow(query string, args ...any) *sql.Row {
	if statement := t.statement(query); statement != nil {
		return statement.QueryRow(args...)
	}
	return t.Tx.QueryRow(query, args...)
}

// compile must wait for the transaction's end: it needs the one connection.
func (t *cachingTx) compile() {
	for _, query := range t.unknown {
		if statement, err := t.db.Prepare(query); err == nil { // if not, the query stays uncached
			t.db.mu.Lock()
			t.db.statements[query] = statement
			t.db.mu.Unlock()
		}
	}
}
