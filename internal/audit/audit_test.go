package audit

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/store"
)

func chain(t *testing.T) *store.DB {
	db, err := store.Create(t.TempDir() + "/db")
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	for i := range 5 {
		require.NoError(t, Append(db, "event", "id", Data{"n": i, "text": "é \"\n\u202e\xff"}))
	}
	return db
}

func tamper(t *testing.T, db *store.DB, statement string) {
	_, err := db.Exec(statement)
	require.ErrorContains(t, err, "append-only")
	_, err = db.Exec(`DROP TRIGGER audit_no_update; DROP TRIGGER audit_no_delete;` + statement)
	require.NoError(t, err)
}

func TestVerifyNamesTheFirstBadEntry(t *testing.T) {
	for _, change := range []string{"time = '2000'", "event = 'other'", "request = ''", "data = '{}'", "prev = hash", "hash = prev"} {
		db := chain(t)
		tamper(t, db, `UPDATE audit SET `+change+` WHERE seq >= 3`)
		_, err := Verify(db, "")
		assert.ErrorContains(t, err, "audit entry 3 was altered", change)
		_, err = VerifyTail(db, 2)
		assert.Error(t, err)
	}
	db := chain(t)
	tamper(t, db, `DELETE FROM audit WHERE seq = 2`)
	_, err := Verify(db, "")
	assert.ErrorContains(t, err, "audit entry 2 is missing")
}

func TestAHeadCatchesAChainCutShortOrRebuilt(t *testing.T) {
	db := chain(t)
	_, head, err := Head(db)
	require.NoError(t, err)
	require.NoError(t, Append(db, "later", "", Data{}))
	report, err := Verify(db, head)
	require.NoError(t, err)
	assert.EqualValues(t, 6, report.Entries)

	tamper(t, db, `DELETE FROM audit WHERE seq > 3`)
	for _, db := range []*store.DB{db, chain(t)} {
		_, err = Verify(db, head)
		assert.ErrorContains(t, err, "cut short or rebuilt")
	}
}

func TestExportVerifiesAsDocumented(t *testing.T) {
	var exported bytes.Buffer
	count, err := Export(chain(t), &exported, store.Period{})
	require.NoError(t, err)
	assert.Equal(t, 5, count)
	assert.NotContains(t, exported.String(), "\u202e")
	prev := Genesis
	for line := range strings.Lines(exported.String()) {
		var e struct{ Prev, Hash string }
		require.NoError(t, json.Unmarshal([]byte(line), &e))
		assert.Equal(t, prev, e.Prev)
		assert.Equal(t, e.Hash, store.Digest([]byte(line[:strings.LastIndex(line, `,"hash":`)]+"}")))
		prev = e.Hash
	}
}
