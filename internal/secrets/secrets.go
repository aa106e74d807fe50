// Package secrets finds and masks the values of secrets in text and in streams.
package secrets

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/url"
	"slices"
	"strings"
)

// Mask stands in for a secret.
const Mask = "***"

// Distinctive is the length from which a value is unlikely to appear by chance.
const Distinctive = 8

// Set is the byte strings that must not be shown or stored.
type Set [][]byte

// With adds a value and, if it is distinctive, the forms in which programs
// commonly pass it on: in a URL, a host name, or base64 such as a Basic header.
func (s Set) With(value string) Set {
	forms := []string{value, strings.TrimSpace(value)}
	if value = forms[1]; len(value) >= Distinctive {
		escaped := strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		forms = append(forms, url.QueryEscape(value), escaped, strings.ReplaceAll(escaped, "%2F", "/"), strings.ToLower(value))
		for skip := range 3 {
			// Whole groups of three bytes encode alike, whatever surrounds them.
			core := value[skip:]
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(core[:len(core)/3*3])))
		}
	}
	s = slices.Clone(s)
	for _, form := range forms {
		if form != "" && !slices.ContainsFunc(s, func(known []byte) bool { return string(known) == form }) {
			s = append(s, []byte(form))
		}
	}
	return s
}

// In reports whether data holds a secret.
func (s Set) In(data []byte) bool {
	return slices.ContainsFunc(s, func(form []byte) bool { return bytes.Contains(data, form) })
}

// Hide masks the secrets in a string.
func (s Set) Hide(text string) string {
	var hidden strings.Builder
	w := s.Writer(&hidden)
	_, _ = w.Write([]byte(text))
	_ = w.Flush()
	return hidden.String()
}

// Writer masks secrets in a stream, however it is cut into writes. It holds back
// only bytes that could be the start of one.
type Writer struct {
	set Set
	to  io.Writer
	// held is what may start a secret; its first covered bytes end one already masked.
	held    []byte
	covered int
}

// Writer returns a writer that masks the set. Flush it at the end.
func (s Set) Writer(to io.Writer) *Writer { return &Writer{set: s, to: to} }

func (w *Writer) Write(p []byte) (int, error) {
	if len(w.set) == 0 {
		return w.to.Write(p)
	}
	w.held = append(w.held, p...)
	end := len(w.held)
	for _, form := range w.set {
		for start := max(0, len(w.held)-len(form)+1); start < end; start++ {
			if bytes.HasPrefix(form, w.held[start:]) {
				end = start
			}
		}
	}
	return len(p), w.release(end)
}

// Flush writes what was held back.
func (w *Writer) Flush() error { return w.release(len(w.held)) }

// release writes held[:end], with one mask for each run of overlapping secrets.
func (w *Writer) release(end int) error {
	var found [][2]int
	for _, form := range w.set {
		for from := 0; ; from++ {
			i := bytes.Index(w.held[from:], form)
			if from += i; i < 0 || from >= end {
				break
			}
			found = append(found, [2]int{from, from + len(form)})
		}
	}
	slices.SortFunc(found, func(a, b [2]int) int { return a[0] - b[0] })
	var out []byte
	done := w.covered
	for _, span := range found {
		if span[0] >= done {
			out = append(append(out, w.held[done:span[0]]...), Mask...)
		}
		done = max(done, span[1])
	}
	out = append(out, w.held[min(done, end):end]...)
	w.held, w.covered = append(w.held[:0], w.held[end:]...), max(0, done-end)
	if len(out) == 0 {
		return nil
	}
	_, err := w.to.Write(out)
	return err
}
