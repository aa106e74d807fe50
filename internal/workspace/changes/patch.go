package changes

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"cyberbrain/internal/text"
)

const maxDiffed = 2 << 20

// Patch is a Diff for people. Its text is untrusted.
type Patch struct {
	Path string `json:"path"`
	// Status is "added", "changed" or "deleted".
	Status    string `json:"status"`
	TakenBack bool   `json:"taken_back,omitempty"`
	// Note says what a diff of the text cannot.
	Note string `json:"note,omitempty"`
	Diff string `json:"diff,omitempty"`
}

// Patches describes each path of the span, then those that were taken back. Only
// with detail does it read their content.
func (s *Span) Patches(detail bool, yield func(Patch)) error {
	for i, d := range slices.Concat(s.Diffs, s.TakenBack) {
		p := Patch{Path: d.Path, Status: d.Status(), TakenBack: i >= len(s.Diffs)}
		if detail {
			if err := s.describe(&p, d); err != nil {
				return err
			}
		}
		yield(p)
	}
	return nil
}

// Status says whether the path was added, changed or deleted.
func (d Diff) Status() string {
	switch {
	case d.Before.Kind == Absent:
		return "added"
	case d.After.Kind == Absent:
		return "deleted"
	}
	return "changed"
}

func (s *Span) describe(p *Patch, d Diff) error {
	var texts, notes [2]string
	diffable := d.Before.Sum != d.After.Sum
	for i, state := range []State{d.Before, d.After} {
		var content []byte
		if state.hasObject() && !s.keeps(state) {
			state.Keeping = HoldsSecret
		}
		if state.hasObject() && state.Size <= maxDiffed {
			var err error
			if content, err = s.recall(d.Path, state); err != nil {
				return err
			}
		}
		switch mode := octal(state.Mode); {
		case state.Kind == Absent:
		case state.Keeping != Kept:
			notes[i], diffable = fmt.Sprintf("not kept, since %s", state.Keeping), false
		case state.Kind == Folder:
			notes[i] = "folder, mode " + mode
		case state.Kind == Link:
			notes[i] = "link to " + string(content)
		case state.Size > maxDiffed || bytes.IndexByte(content, 0) >= 0 || !utf8.Valid(content):
			notes[i], diffable = fmt.Sprintf("binary or large, %d bytes, mode %s", state.Size, mode), false
		default:
			notes[i], texts[i] = "mode "+mode, string(content)
		}
	}
	switch {
	case notes[0] == "" || notes[1] == "":
		p.Note = notes[0] + notes[1]
	case notes[0] != notes[1]:
		p.Note = notes[0] + " -> " + notes[1]
	case !diffable:
		p.Note = notes[0]
	}
	if diffable {
		p.Diff = udiff.Unified(label("a/", d.Path, d.Before), label("b/", d.Path, d.After), texts[0], texts[1])
	}
	return nil
}

func label(side, name string, s State) string {
	if s.Kind != File {
		return "/dev/null"
	}
	return side + text.Line(name)
}

func octal(mode fs.FileMode) string {
	special := 4*rank(mode&fs.ModeSetuid != 0) + 2*rank(mode&fs.ModeSetgid != 0) + rank(mode&fs.ModeSticky != 0)
	return fmt.Sprintf("%d%03o", special, uint32(mode.Perm()))
}
