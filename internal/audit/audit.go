// Package audit keeps the append-only record of what was asked, decided and
// done. Each entry hashes the one before it, so none can be changed, removed or
// reordered without Verify noticing. Entries hold digests and metadata, never
// code, output or secrets.
package audit

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"

	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
)

// Genesis is the hash that the first entry follows.
const Genesis = "0000000000000000000000000000000000000000000000000000000000000000"

// Data is what an entry says about its event.
type Data map[string]any

type entry struct {
	seq                                    int64
	time, event, request, data, prev, hash string
}

const columns = `seq, time, event, request, data, prev, hash`

func (e *entry) fields() []any {
	return []any{&e.seq, &e.time, &e.event, &e.request, &e.data, &e.prev, &e.hash}
}

// open appends the entry's JSON up to, but without, its hash and closing brace.
func (e *entry) open(b []byte) []byte {
	b = strconv.AppendInt(append(b, `{"seq":`...), e.seq, 10)
	b = strconv.AppendQuote(append(b, `,"time":`...), e.time)
	b = strconv.AppendQuote(append(b, `,"event":`...), e.event)
	b = strconv.AppendQuote(append(b, `,"request":`...), e.request)
	b = append(append(b, `,"data":`...), e.data...)
	return strconv.AppendQuote(append(b, `,"prev":`...), e.prev)
}

func (e *entry) sum(scratch []byte) string { return store.Digest(append(e.open(scratch[:0]), '}')) }

// Append adds an entry inside the caller's transaction, so that it and the
// change it describes are durable together. request may be empty.
func Append(tx store.Querier, event, request string, data Data) error {
	seq, prev, err := Head(tx)
	if err != nil {
		return err
	}
	for key, value := range data {
		if value == "" {
			delete(data, key)
		}
	}
	encoded, err := json.Marshal(data)
	if err != nil {
		return err
	}
	e := entry{seq: seq + 1, time: store.Now().String(), event: event, request: request, data: string(text.InertJSON(encoded)), prev: prev}
	_, err = tx.Exec(`INSERT INTO audit (`+columns+`) VALUES (?, ?, ?, ?, ?, ?, ?)`, e.seq, e.time, e.event, e.request, e.data, e.prev, e.sum(nil))
	return err
}

// Head returns the number and hash of the last entry.
func Head(q store.Querier) (seq int64, hash string, err error) {
	err = q.QueryRow(`SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1`).Scan(&seq, &hash)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, Genesis, nil
	}
	return seq, hash, err
}

// Export writes the entries of a period as JSON Lines, and counts them.
func Export(q store.Querier, w io.Writer, period store.Period) (int, error) {
	return write(q, w, `time BETWEEN ? AND ?`, period.Bounds()...)
}

// Tail writes the last n entries as JSON Lines.
func Tail(q store.Querier, w io.Writer, n int) error {
	_, err := write(q, w, `seq > (SELECT max(seq) FROM audit) - ?`, n)
	return err
}

// Page returns the n entries before the one numbered before, newest first; with 0, the last n.
func Page(q store.Querier, before int64, n int) ([]json.RawMessage, error) {
	page := []json.RawMessage{}
	err := store.Each(q, (*entry).fields, func(e entry) error {
		// An altered entry must not make its whole page unreadable.
		if !json.Valid([]byte(e.data)) {
			e.data = `{"unreadable":true}`
		}
		page = append(page, e.line(nil))
		return nil
	}, `SELECT `+columns+` FROM audit WHERE seq < ? ORDER BY seq DESC LIMIT ?`, cmp.Or(before, math.MaxInt64), n)
	return page, err
}

func (e *entry) line(b []byte) []byte {
	return append(strconv.AppendQuote(append(e.open(b), `,"hash":`...), e.hash), "}\n"...)
}

func write(q store.Querier, w io.Writer, where string, args ...any) (count int, err error) {
	var line []byte
	err = store.Each(q, (*entry).fields, func(e entry) error {
		line = e.line(line[:0])
		count++
		_, err := w.Write(line)
		return err
	}, `SELECT `+columns+` FROM audit WHERE `+where+` ORDER BY seq`, args...)
	return count, err
}
