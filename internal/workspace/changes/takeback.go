package changes

import (
	"crypto/rand"
	"errors"
	"maps"
	"slices"

	"cyberbrain/internal/store"
)

// takeBack returns paths to the states in reverse. It destroys nothing that the
// snapshot lacks: such a file is renamed, which makes it inert.
func (t *Tracker) takeBack(q store.Querier, id string, now tree, reverse map[string]State) (err error) {
	var work []Diff
	for _, name := range slices.SortedFunc(maps.Keys(reverse), comparePaths) {
		d := Diff{name, now.at(name), reverse[name]}
		_, held := t.held[d.After.Sum]
		oldIsGone := !held && d.After.Keeping != Kept && d.After.Sum != d.Before.Sum
		newIsOnlyCopy := d.Before.isUnkeptFile() && d.After.Kind == Absent && !t.secrets.Known.In([]byte(name))
		switch {
		case !oldIsGone && !newIsOnlyCopy:
			work = append(work, d)
		case d.Before.Kind != Absent:
			t.openUp(now, name)
			err = errors.Join(err, t.dir.Rename(name, name+".taken-back-"+rand.Text()[:6]), t.lower())
		}
	}
	return errors.Join(err, t.restore(id, now, work, func(name string, s State) ([]byte, error) { return t.recall(q, name, s) }))
}

// takenBack lists what an action had done at the paths in reverse.
func (t *Tracker) takenBack(reverse map[string]State, offending, final tree) (taken []Diff) {
	for _, name := range slices.SortedFunc(maps.Keys(reverse), comparePaths) {
		taken = append(taken, Diff{t.secrets.Known.Hide(name), final.at(name), offending.at(name)})
	}
	return taken
}
