// Package changes records what each action does to its workspace, takes back
// what would make the host run code, and undoes changes. It needs no git, never
// runs anything in the workspace, and never follows a link.
package changes

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// MaxKept is the size of the largest file whose content is kept.
const MaxKept = 64 << 20

// Kind is what is at a path.
type Kind byte

// The kinds. Their values are stored.
const (
	Absent Kind = iota
	File
	Folder
	Link
	Special
)

// Keeping says whether content is kept, or why not.
type Keeping byte

// The reasons. Their values are stored.
const (
	Kept Keeping = iota
	TooLarge
	HoldsSecret
	Unreadable
	NoContent
)

func (k Keeping) String() string {
	return [...]string{"", "it is over 64 MiB", "it holds a secret", "it could not be read", "it is a pipe, socket or device"}[k]
}

const (
	runsAsOwner = fs.ModeSetuid | fs.ModeSetgid
	modeBits    = fs.ModePerm | runsAsOwner | fs.ModeSticky
)

// State is all that is compared and restored at a path.
type State struct {
	Kind    Kind
	Keeping Keeping
	Mode    fs.FileMode
	Size    int64
	// Sum is the SHA-256 of the content or, if that is not kept, of the file's
	// stamp: a hash of a secret would let it be guessed.
	Sum [32]byte
}

func (s State) hasObject() bool { return (s.Kind == File || s.Kind == Link) && s.Keeping == Kept }

func (s State) isUnkeptFile() bool { return s.Kind == File && s.Keeping != Kept }

// stamp changes whenever a file does; no program can set ctime.
type stamp struct {
	mtime, ctime int64
	inode        uint64
}

type entry struct {
	path string
	State
	stamp
	// unsure means that the file was read so soon after a write that another
	// write could have got the same stamp.
	unsure bool
}

// tree is a workspace's entries in path order. The workspace itself is ".".
type tree []entry

// comparePaths puts each folder directly before its contents.
func comparePaths(a, b string) int {
	if a == "." || b == "." {
		return rank(a != ".") - rank(b != ".")
	}
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/' || b[i] != '/' && a[i] < b[i]:
			return -1
		default:
			return 1
		}
	}
	return len(a) - len(b)
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (t tree) find(name string) (int, bool) {
	return slices.BinarySearchFunc(t, name, func(e entry, name string) int { return comparePaths(e.path, name) })
}

func (t tree) at(name string) State {
	if i, ok := t.find(name); ok {
		return t[i].State
	}
	return State{}
}

// under returns name and all that is beneath it.
func (t tree) under(name string) tree {
	start, _ := t.find(name)
	end := start
	for end < len(t) && within(t[end].path, name) {
		end++
	}
	return t[start:end]
}

func within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return dir == "." || ok && (rest == "" || rest[0] == '/')
}

func withinAny(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(name, dir) })
}

// Diff is the change at one path.
type Diff struct {
	Path          string
	Before, After State
}

func compare(before, after tree) (diffs []Diff) {
	for len(before) > 0 || len(after) > 0 {
		var d Diff
		order := rank(len(before) == 0) - rank(len(after) == 0)
		if order == 0 && before[0].path != after[0].path {
			order = comparePaths(before[0].path, after[0].path)
		}
		if order <= 0 {
			d.Path, d.Before, before = before[0].path, before[0].State, before[1:]
		}
		if order >= 0 {
			d.Path, d.After, after = after[0].path, after[0].State, after[1:]
		}
		if d.Before != d.After {
			diffs = append(diffs, d)
		}
	}
	return diffs
}

func sortDiffs(diffs []Diff) {
	slices.SortFunc(diffs, func(a, b Diff) int { return comparePaths(a.Path, b.Path) })
}

// Counts sums up a change.
type Counts struct {
	Added   int `json:"added"`
	Changed int `json:"changed"`
	Deleted int `json:"deleted"`
}

// count counts a folder only if nothing in it changed.
func count(diffs []Diff) (c Counts) {
	for i, d := range diffs {
		onlyFolder := (d.Before.Kind == Absent || d.Before.Kind == Folder) && (d.After.Kind == Absent || d.After.Kind == Folder)
		switch {
		case onlyFolder && d.Before.Kind != d.After.Kind && i+1 < len(diffs) && path.Dir(diffs[i+1].Path) == d.Path:
		case d.Before.Kind == Absent:
			c.Added++
		case d.After.Kind == Absent:
			c.Deleted++
		default:
			c.Changed++
		}
	}
	return c
}

func (c Counts) String() string {
	return fmt.Sprintf("%d added, %d changed, %d deleted", c.Added, c.Changed, c.Deleted)
}
