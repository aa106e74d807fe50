package cli

import (
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"cyberbrain/internal/text"
)

// console lets many streams of untrusted output share a screen. Text shows as
// soon as it arrives, and every line belongs to one stream.
type console struct {
	mu sync.Mutex
	// open is the stream whose last line has not ended.
	open *stream
}

type stream struct {
	console *console
	to      io.Writer
	prefix  string
	// held may be the start of a character or of a CRLF.
	held []byte
}

func (c *console) stream(to io.Writer, prefix string) *stream {
	return &stream{console: c, to: to, prefix: prefix}
}

// print writes whole lines that are already safe to show.
func (c *console) print(to io.Writer, lines string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endLine()
	_, _ = io.WriteString(to, lines)
}

func (c *console) endLine() {
	if c.open != nil {
		_, _ = io.WriteString(c.open.to, "\n")
		c.open = nil
	}
}

// Write never fails: a reader that has gone must not change what a step does.
func (s *stream) Write(p []byte) (int, error) {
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

// flush shows what was held back, and ends the line.
func (s *stream) flush() {
	s.show(string(s.held))
	s.held = nil
	s.console.mu.Lock()
	defer s.console.mu.Unlock()
	if s.console.open == s {
		s.console.endLine()
	}
}

func (s *stream) show(output string) {
	if output == "" {
		return
	}
	c := s.console
	c.mu.Lock()
	defer c.mu.Unlock()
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
	_, _ = io.WriteString(s.to, shown.String())
}
