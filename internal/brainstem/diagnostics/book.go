// Package diagnostics keeps the server's recent log as events, and scrubs
// whatever is saved or shown of it.
package diagnostics

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"cyberbrain/internal/atomicfile"
)

const maxEvents = 2000

// Event is one log record.
type Event struct {
	Time  any    `json:"ts"`
	Type  string `json:"type"`
	Level string `json:"level"`
	Data  any    `json:"data,omitempty"`

	scrubbed bool
}

// Book holds the latest events.
type Book struct {
	path     string
	scrubber func() Scrubber

	mu     sync.Mutex
	events []Event
	dirty  bool
}

// Open returns the book saved at path, or an empty one.
func Open(path string, scrubber func() Scrubber) *Book {
	b := &Book{path: path, scrubber: scrubber}
	atomicfile.ReadJSON(path, &b.events)
	return b
}

// Events returns the latest n events, scrubbed. That is put off until now, to keep it out of a turn.
func (b *Book) Events(n int) []Event {
	scrubber := b.scrubber()
	b.mu.Lock()
	defer b.mu.Unlock()
	latest := b.events[max(0, len(b.events)-min(n, maxEvents)):]
	for i, e := range latest {
		if !e.scrubbed {
			latest[i] = Event{scrubber.Value(e.Time), scrubber.Text(e.Type), scrubber.Text(e.Level), scrubber.Value(e.Data), true}
		}
	}
	return append([]Event{}, latest...)
}

// All is Events for the whole book.
func (b *Book) All() []Event { return b.Events(maxEvents) }

// Clear empties the book and its file.
func (b *Book) Clear() error {
	b.mu.Lock()
	b.events, b.dirty = nil, true
	b.mu.Unlock()
	return b.Save()
}

// Save writes the book if it has changed.
func (b *Book) Save() error {
	b.mu.Lock()
	dirty := b.dirty
	b.dirty = false
	b.mu.Unlock()
	if !dirty {
		return nil
	}
	return atomicfile.WriteJSON(b.path, b.All())
}

// Handler returns a log handler that adds each record to the book.
func (b *Book) Handler() slog.Handler { return handler{book: b} }

type handler struct {
	book  *Book
	attrs []slog.Attr
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (h handler) WithGroup(string) slog.Handler                    { return h }
func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.book, slices.Concat(h.attrs, attrs)}
}

func (h handler) Handle(_ context.Context, record slog.Record) error {
	e, data := Event{Time: record.Time.UTC().Format(time.RFC3339), Type: record.Message, Level: strings.ToLower(record.Level.String())}, map[string]any{}
	record.AddAttrs(h.attrs...)
	for attr := range record.Attrs {
		data[attr.Key], e.Data = attr.Value.Any(), data
	}
	b := h.book
	b.mu.Lock()
	defer b.mu.Unlock()
	b.events, b.dirty = append(b.events[max(0, len(b.events)+1-maxEvents):], e), true
	return nil
}
