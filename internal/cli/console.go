package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"cyberbrain/internal/text"
)

// console lets many streams of untrusted output share a screen. Text shows as
// soon as it arrives, and every line belongs to one stream.
type console struct {
	spool
	lines sync.Mutex
	// open is the stream whose last line has not ended.
	open *stream
}

type stream struct {
	console *console
	to      io.Writer
	prefix  string
	// held may be the start of a character or of a CRLF.
	held []byte
	// missed counts the bytes that a stalled reader was not shown.
	missed int
}

func (c *console) stream(to io.Writer, prefix string) *stream {
	return &stream{console: c, to: to, prefix: prefix}
}

// print writes whole lines that are already safe to show.
func (c *console) print(to io.Writer, lines string) {
	c.lines.Lock()
	defer c.lines.Unlock()
	c.endLine()
	c.add(to, lines)
}

func (c *console) endLine() {
	if c.open != nil {
		c.add(c.open.to, "\n")
		c.open = nil
	}
}

// Write never fails: a reader that has gone must not change what a step does.
func (s *stream) Write(p []byte) (int, error) {
	if !s.console.hasRoom() {
		s.missed += len(p)
		return len(p), nil
	}
	s.showGap()
	data := append(s.held, p...)
	end := len(data)
	for i := end - 1; i >= max(0, end-utf8.UTFMax); i-- {
		if utf8.RuneStart(data[i]) {
			if !utf8.FullRune(data[i:]) || data[i] == '\r' && i == end-1 {
				end = i
			}
			break
		}
	}
	s.show(string(data[:end]))
	s.held = append(s.held[:0], data[end:]...)
	return len(p), nil
}

func (s *stream) showGap() {
	if s.missed > 0 {
		s.console.print(s.to, fmt.Sprintf("[%d bytes of output were not shown, because nothing was reading]\n", s.missed))
		s.missed = 0
	}
}

// finish returns once all is written or, after interrupted is done, the reader stalls.
func (c *console) finish(interrupted context.Context) bool { return c.shrinkTo(interrupted, 0) }

// flush shows what was held back, and ends the line.
func (s *stream) flush() {
	s.show(string(s.held))
	s.held = nil
	s.showGap()
	s.console.lines.Lock()
	defer s.console.lines.Unlock()
	if s.console.open == s {
		s.console.endLine()
	}
}

func (s *stream) show(output string) {
	if output == "" {
		return
	}
	c := s.console
	c.lines.Lock()
	defer c.lines.Unlock()
	if c.open != s {
		c.endLine()
	}
	var shown strings.Builder
	for line := range strings.Lines(text.Visible(strings.ReplaceAll(output, "\r\n", "\n"))) {
		if c.open == nil {
			shown.WriteString(s.prefix)
		}
		shown.WriteString(line)
		if c.open = s; strings.HasSuffix(line, "\n") {
			c.open = nil
		}
	}
	c.add(s.to, shown.String())
}
