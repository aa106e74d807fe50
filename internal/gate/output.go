package gate

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"

	"cyberbrain/internal/action"
	"cyberbrain/internal/store"
)

// capture passes a stream on whole, and keeps its head and its tail.
type capture struct {
	live       io.Writer
	half       int
	head, tail []byte
	total      int64
}

func newCapture(live io.Writer) *capture {
	if live == nil {
		live = io.Discard
	}
	return &capture{live: live, half: int(action.DefaultLimits().Output / 2)}
}

func (c *capture) Write(p []byte) (int, error) {
	c.total += int64(len(p))
	room := min(len(p), c.half-len(c.head))
	c.head, c.tail = append(c.head, p[:room]...), append(c.tail, p[room:]...)
	if len(c.tail) > 2*c.half {
		c.tail = c.tail[:copy(c.tail, c.tail[len(c.tail)-c.half:])]
	}
	return c.live.Write(p)
}

func (c *capture) kept() []byte {
	tail := c.tail[max(0, len(c.tail)-c.half):]
	if gap := c.total - int64(len(c.head)+len(tail)); gap > 0 {
		return slices.Concat(c.head, fmt.Appendf(nil, "\n[%d bytes of output were not kept]\n", gap), tail)
	}
	return slices.Concat(c.head, tail)
}

func keepOutput(tx store.Querier, r *Result) error {
	if len(r.Stdout)+len(r.Stderr) == 0 {
		return nil
	}
	_, err := tx.Exec(`INSERT INTO outputs VALUES (?, ?, ?, ?)`, r.ID, r.FinishedAt, r.Stdout, r.Stderr)
	return err
}

// Output returns what was kept of a request's output.
func (g *Gate) Output(id string) (stdout, stderr []byte, err error) {
	err = g.DB.QueryRow(`SELECT stdout, stderr FROM outputs WHERE request_id = ?`, id).Scan(&stdout, &stderr)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return stdout, stderr, err
}
