package changes

import (
	"encoding/binary"
	"errors"
	"io/fs"
)

// Lists are stored as records of a length-prefixed path and fixed fields, all
// little-endian. A tree is read around every step, so this must be quick.

var order = binary.LittleEndian

var errDamaged = errors.New("the snapshot is damaged")

func appendPath(b []byte, path string) []byte {
	return append(order.AppendUint32(b, uint32(len(path))), path...)
}

func appendState(b []byte, s State) []byte {
	b = order.AppendUint32(append(b, byte(s.Kind), byte(s.Keeping)), uint32(s.Mode))
	return append(order.AppendUint64(b, uint64(s.Size)), s.Sum[:]...)
}

func appendStamp(b []byte, s stamp) []byte {
	return order.AppendUint64(order.AppendUint64(order.AppendUint64(b, uint64(s.mtime)), uint64(s.ctime)), s.inode)
}

func encodeTree(t tree) []byte {
	b := order.AppendUint32(make([]byte, 0, 4+128*len(t)), uint32(len(t)))
	for _, e := range t {
		b = append(appendStamp(appendState(appendPath(b, e.path), e.State), e.stamp), byte(rank(e.unsure)))
	}
	return b
}

func encodeChange(c Change) []byte {
	var b []byte
	for _, diffs := range [][]Diff{c.Diffs, c.TakenBack} {
		b = order.AppendUint32(b, uint32(len(diffs)))
		for _, d := range diffs {
			b = appendState(appendState(appendPath(b, d.Path), d.Before), d.After)
		}
	}
	return b
}

// decoder yields zeros once it has run out, and sets err.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) take(n int) []byte {
	if n > len(d.rest) {
		d.rest, d.err = nil, errDamaged
		return make([]byte, min(n, 64))
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

// length never exceeds the bytes that are left, so damage cannot ask for much memory.
func (d *decoder) length() int {
	n := int(order.Uint32(d.take(4)))
	if n > len(d.rest) {
		d.err = errDamaged
		return 0
	}
	return n
}

func (d *decoder) path() string { return string(d.take(d.length())) }

func (d *decoder) state() State {
	b := d.take(46)
	if Kind(b[0]) > Special || Keeping(b[1]) > NoContent {
		d.err = errDamaged
	}
	return State{Kind(b[0]), Keeping(b[1]), fs.FileMode(order.Uint32(b[2:])), int64(order.Uint64(b[6:])), [32]byte(b[14:])}
}

func decodeTree(encoded []byte) (tree, error) {
	d := decoder{rest: encoded}
	t := make(tree, d.length())
	for i := range t {
		path, state, b := d.path(), d.state(), d.take(25)
		t[i] = entry{path, state, stamp{int64(order.Uint64(b)), int64(order.Uint64(b[8:])), order.Uint64(b[16:])}, b[24] != 0}
	}
	return t, d.err
}

func decodeChange(encoded []byte) (c Change, _ error) {
	d := decoder{rest: encoded}
	for _, diffs := range []*[]Diff{&c.Diffs, &c.TakenBack} {
		for range d.length() {
			*diffs = append(*diffs, Diff{d.path(), d.state(), d.state()})
		}
	}
	return c, d.err
}
