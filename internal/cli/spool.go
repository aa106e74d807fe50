package cli

import (
	"context"
	"io"
	"sync"
	"time"
)

const (
	spoolSize = 4 << 20
	// stalledAfter is how long a reader may take nothing before we stop waiting for it.
	stalledAfter = time.Second
)

// spool writes in the background and in order, so that a pager or a stuck pipe
// cannot hold up a step, its timeout or a signal.
type spool struct {
	mu      sync.Mutex
	queue   []chunk
	queued  int
	lastOut time.Time
	// moved is closed, and replaced, whenever a chunk has been written.
	moved chan struct{}
}

type chunk struct {
	to   io.Writer
	text string
}

// add never waits.
func (s *spool) add(to io.Writer, text string) {
	if text == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queued == 0 {
		s.lastOut, s.moved = time.Now(), make(chan struct{})
		go s.drain()
	}
	s.queue, s.queued = append(s.queue, chunk{to, text}), s.queued+len(text)
}

func (s *spool) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.queued > 0 {
		next := s.queue[0]
		s.queue[0], s.queue = chunk{}, s.queue[1:]
		s.mu.Unlock()
		_, _ = io.WriteString(next.to, next.text) // stdout remembers a failure
		s.mu.Lock()
		close(s.moved)
		s.queued, s.lastOut, s.moved = s.queued-len(next.text), time.Now(), make(chan struct{})
	}
}

// shrinkTo waits until at most size bytes are queued. Once impatient is done, it
// gives up on a reader that has stalled, and reports false.
func (s *spool) shrinkTo(impatient context.Context, size int) bool {
	for {
		s.mu.Lock()
		queued, moved, deadline := s.queued, s.moved, s.lastOut.Add(stalledAfter)
		s.mu.Unlock()
		if queued <= size {
			return true
		}
		select {
		case <-moved:
			continue
		case <-impatient.Done():
		}
		select {
		case <-moved:
		case <-time.After(time.Until(deadline)):
			return false
		}
	}
}

// hasRoom slows a step down to its reader's pace, unless that reader has stalled.
func (s *spool) hasRoom() bool {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	return s.shrinkTo(now, spoolSize)
}
