package audit

import (
	"fmt"
	"math"
	"strings"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/store"
)

// Report describes a chain that verified.
type Report struct {
	Entries int64  `json:"entries"`
	Head    string `json:"head"`
}

// Verify checks the whole chain and names the first bad entry. A non-empty
// known is a head noted earlier, which the chain must still contain.
func Verify(q store.Querier, known string) (Report, error) {
	known = strings.ToLower(strings.TrimSpace(known))
	found := known == "" || known == Genesis
	report, err := walk(q, Report{Head: Genesis}, math.MinInt64, func(hash string) { found = found || hash == known })
	if err == nil && !found {
		err = tampered(fmt.Errorf("no audit entry has the hash %s: the chain was cut short or rebuilt", known))
	}
	return report, err
}

// VerifyTail checks the last n entries only, in constant time.
func VerifyTail(q store.Querier, n int) (Report, error) {
	anchors, err := store.All(q, (*entry).fields, `SELECT `+columns+` FROM audit ORDER BY seq DESC LIMIT 1 OFFSET ?`, n)
	if err != nil {
		return Report{}, err
	}
	if len(anchors) == 0 {
		return Verify(q, "")
	}
	return walk(q, Report{anchors[0].seq, anchors[0].hash}, anchors[0].seq+1, func(string) {})
}

func walk(q store.Querier, at Report, from int64, seen func(hash string)) (Report, error) {
	scratch := make([]byte, 0, 4096)
	err := store.Each(q, (*entry).fields, func(e entry) error {
		switch {
		case e.seq != at.Entries+1:
			return tampered(fmt.Errorf("audit entry %d is missing: the next one found is %d", at.Entries+1, e.seq))
		case e.hash != e.sum(scratch):
			return tampered(fmt.Errorf("audit entry %d was altered: it does not match its hash", e.seq))
		case e.prev != at.Head:
			return tampered(fmt.Errorf("audit entry %d does not follow the entry before it", e.seq))
		}
		at = Report{e.seq, e.hash}
		seen(e.hash)
		return nil
	}, `SELECT `+columns+` FROM audit WHERE seq >= ? ORDER BY seq`, from)
	return at, err
}

func tampered(err error) error {
	return hint.With(err, "something other than cyberbrain changed the database; keep a copy, and compare it with a backup or an earlier export")
}
