package gate

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"cyberbrain/internal/action"
	"cyberbrain/internal/store"
)

// capture passes a stream on whole, and keeps its head and its tail.
type capture struct {
	mu         sync.Mutex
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
	c.mu.Lock()
	c.total += int64(len(p))
	room := min(len(p), c.half-len(c.head))
	c.head, c.tail = append(c.head, p[:room]...), append(c.tail, p[room:]...)
	if len(c.tail) > 2*c.half {
		c.tail = c.tail[:copy(c.tail, c.tail[len(c.tail)-c.half:])]
	}
	c.mu.Unlock()
	return c.live.Write(p)
}

func (c *capture) kept() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	tail := c.tail[max(0, len(c.tail)-c.half):]
	if gap := c.total - int64(len(c.head)+len(tail)); gap > 0 {
		return slices.Concat(c.head, fmt.Appendf(nil, "\n[%d bytes of output were not kept]\n", gap), tail)
	}
	return slices.Concat(c.head, tail)
}

func keepOutput(tx store.Querier, id string, stdout, stderr []byte) error {
	if len(stdout)+len(stderr) == 0 {
		return nil
	}
	_, err := tx.Exec(`INSERT OR REPLACE INTO outputs VALUES (?, ?, ?, ?)`, id, store.Now(), stdout, stderr)
	return err
}

// keepOutputMeanwhile stores the output so far every second, for whoever looks
// while the action runs, or after a crash.
func (t *task) keepOutputMeanwhile() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var keeper sync.WaitGroup
	keeper.Go(func() {
		var last [2][]byte
		for tick := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			if stdout, stderr := t.stdout.kept(), t.stderr.kept(); !bytes.Equal(stdout, last[0]) || !bytes.Equal(stderr, last[1]) {
				last = [2][]byte{stdout, stderr}
				_ = t.DB.Write(func(tx store.Querier) error { return keepOutput(tx, t.result.ID, stdout, stderr) }) // the end stores it anyway
			}
		}
	})
	return func() { cancel(); keeper.Wait() }
}

// Output is what is kept of a request's output.
type Output struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	// Dropped means that there was some, and retention dropped it.
	Dropped bool `json:"output_dropped,omitempty"`
}

// Output returns the output of a request.
func (g *Gate) Output(id string) (o Output, err error) {
	err = g.DB.QueryRow(`SELECT coalesce(stdout, ''), coalesce(stderr, ''), output_dropped AND request_id IS NULL
		FROM requests LEFT JOIN outputs ON request_id = id WHERE id = ?`, id).Scan(&o.Stdout, &o.Stderr, &o.Dropped)
	return o, err
}
