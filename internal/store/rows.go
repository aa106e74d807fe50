package store

import (
	"crypto/sha256"
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"cyberbrain/internal/hint"
)

// Each runs a query, scans each row into the fields that columns picks, and
// calls fn with it.
func Each[T any](q Querier, columns func(*T) []any, fn func(T) error, query string, args ...any) error {
	rows, err := q.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return err
		}
		if err := fn(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// All is Each into a slice, which is never nil.
func All[T any](q Querier, columns func(*T) []any, query string, args ...any) ([]T, error) {
	all := []T{}
	err := Each(q, columns, func(row T) error { all = append(all, row); return nil }, query, args...)
	return all, err
}

// Column is the columns function of a query with one column.
func Column[T any](value *T) []any { return []any{value} }

// FullID returns the one id in table that starts with prefix. noun names such
// a row, and list is the command that shows them.
func FullID(q Querier, table, prefix, noun, list string) (string, error) {
	low := strings.ToLower(strings.TrimSpace(prefix))
	ids, err := All(q, Column[string], `SELECT id FROM `+table+` WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2`, low)
	switch {
	case err != nil:
		return "", err
	case len(ids) == 0 || low == "":
		return "", hint.With(fmt.Errorf("no %s has the id '%s'", noun, prefix), "see the ids with: cyberbrain %s", list)
	case len(ids) > 1:
		return "", hint.With(fmt.Errorf("more than one %s has an id that starts with '%s'", noun, prefix), "type more of the id")
	}
	return ids[0], nil
}

// ShortID is the part of an id that is shown to people.
func ShortID(id string) string { return id[:min(len(id), 8)] }

// Digest is the SHA-256 of data in hexadecimal.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// PutDocument keeps body for good under its digest.
func PutDocument(tx Querier, digest string, body []byte) error {
	_, err := tx.Exec(`INSERT OR IGNORE INTO documents VALUES (?, coalesce(?, x''))`, digest, body)
	return err
}

// Document returns what PutDocument kept, after checking it against its digest.
func Document(q Querier, digest string) ([]byte, error) {
	var body []byte
	if err := q.QueryRow(`SELECT body FROM documents WHERE digest = ?`, digest).Scan(&body); err != nil {
		return nil, fmt.Errorf("cannot read the stored text %s: %w", digest, err)
	}
	if Digest(body) != digest {
		return nil, fmt.Errorf("the stored text %s no longer matches its digest: the database was altered", digest)
	}
	return body, nil
}

// Time is a moment as the store keeps it: UTC text of fixed width, empty when zero.
type Time struct{ time.Time }

const timeLayout = "2006-01-02T15:04:05.000000Z"

// Now is the present moment.
func Now() Time { return Time{time.Now()} }

func (t Time) String() string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(timeLayout)
}

// Value implements driver.Valuer.
func (t Time) Value() (driver.Value, error) { return t.String(), nil }

// Scan implements sql.Scanner.
func (t *Time) Scan(value any) (err error) {
	if s, _ := value.(string); s != "" {
		t.Time, err = time.Parse(timeLayout, s)
	}
	return err
}

// MarshalJSON writes null for the zero time.
func (t Time) MarshalJSON() ([]byte, error) {
	if t.IsZero() {
		return []byte("null"), nil
	}
	return []byte(`"` + t.String() + `"`), nil
}

// Period is a span of time; a zero end is open.
type Period struct{ Since, Until Time }

// Bounds gives the period as the two arguments of BETWEEN.
func (p Period) Bounds() []any {
	if p.Until.IsZero() {
		return []any{p.Since, "~"}
	}
	return []any{p.Since, p.Until}
}
