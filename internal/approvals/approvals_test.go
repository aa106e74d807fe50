package approvals

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/audit"
	"cyberbrain/internal/store"
)

func pending(t *testing.T, lasts time.Duration) (*store.DB, *Process, *Record) {
	db, err := store.Create(t.TempDir() + "/db")
	require.NoError(t, err)
	process, err := Join(db)
	require.NoError(t, err)
	t.Cleanup(func() { process.Leave(); db.Close() })
	body := []byte(`{"action":"execute_shell"}`)
	r := &Record{ID: uuid.NewString(), Digest: store.Digest(body), Status: Pending, Process: process.ID, ExpiresAt: store.Time{Time: time.Now().Add(lasts)}}
	require.NoError(t, Create(db, r, body, audit.Data{}))
	return db, process, r
}

func TestOneDecisionWinsARace(t *testing.T) {
	db, process, r := pending(t, time.Minute)
	var deciders sync.WaitGroup
	var won, approved atomic.Int32
	id := r.ID
	for i := range 8 {
		deciders.Go(func() {
			own, err := store.Open(db.Path)
			if !assert.NoError(t, err) {
				return
			}
			defer own.Close()
			if _, err := Decide(own, id, Decision{Approve: i%2 == 1}); err != nil {
				assert.ErrorContains(t, err, "already decided")
				return
			}
			won.Add(1)
			approved.Add(int32(i % 2))
		})
	}
	require.NoError(t, process.Wait(t.Context(), r, nil))
	deciders.Wait()
	assert.EqualValues(t, 1, won.Load())
	assert.Equal(t, approved.Load() == 1, r.Status.Permits())
}

func TestWhatCannotBeApproved(t *testing.T) {
	db, _, r := pending(t, -time.Second)
	_, err := Decide(db, r.ID, Decision{Approve: true})
	assert.ErrorContains(t, err, "has expired")

	db, process, r := pending(t, time.Minute)
	process.Leave()
	_, err = Decide(db, r.ID, Decision{Approve: true})
	assert.ErrorContains(t, err, ProcessGone)
	waiting, err := Waiting(db)
	require.NoError(t, err)
	assert.Empty(t, waiting)

	db, _, r = pending(t, time.Minute)
	_, err = db.Exec(`UPDATE documents SET body = '{"action":"read_file"}'`)
	require.NoError(t, err)
	_, err = Decide(db, r.ID, Decision{Approve: true})
	assert.ErrorContains(t, err, "no longer matches its digest")
	assert.Error(t, Spend(db, r, r.Digest))
}
