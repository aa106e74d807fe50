package store

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func folder(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = Digest(content)
	}
	return files
}

func TestMigrationsApplyInOrderAndAtomically(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?#% name.db")
	scripts := fstest.MapFS{"migrations/0001_a.sql": {Data: []byte(`CREATE TABLE t (a); INSERT INTO t VALUES (1)`)}}
	format := Format{ApplicationID: 7, Setup: Main.Setup, Migrations: scripts}
	db, err := format.Create(path)
	require.NoError(t, err)
	db.Close()
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	scripts["migrations/0002_b.sql"] = &fstest.MapFile{Data: []byte(`UPDATE t SET a = a + 1; broken`)}
	_, err = format.Open(path)
	require.ErrorContains(t, err, "0002_b.sql")
	scripts["migrations/0002_b.sql"].Data = []byte(`UPDATE t SET a = a * 10`)
	db, err = format.Open(path)
	require.NoError(t, err)
	values, err := All(db, Column[int], `SELECT a FROM t`)
	require.NoError(t, err)
	assert.Equal(t, []int{10}, values)
	db.Close()

	delete(scripts, "migrations/0002_b.sql")
	before := folder(t, filepath.Dir(path))
	_, err = format.Open(path)
	assert.ErrorContains(t, err, "written by a newer cyberbrain")
	assert.Equal(t, before, folder(t, filepath.Dir(path)))
}

func TestAnotherProgramsFileIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	other, err := sql.Open("sqlite", dir+"/other.db")
	require.NoError(t, err)
	_, err = other.Exec(`CREATE TABLE bookmarks (url)`)
	require.NoError(t, err)
	other.Close()
	require.NoError(t, os.WriteFile(dir+"/notes.txt", []byte("a shopping list, and no database at all"), 0o644))
	before := folder(t, dir)
	for name := range before {
		_, err := Create(filepath.Join(dir, name))
		assert.ErrorContains(t, err, "is not a cyberbrain database")
	}
	_, err = Open(dir + "/missing.db")
	assert.ErrorIs(t, err, ErrMissing)
	assert.Equal(t, before, folder(t, dir))
}

func TestInspectChangesNothing(t *testing.T) {
	live, crashed := t.TempDir(), t.TempDir()
	db, err := Create(live + "/db")
	require.NoError(t, err)
	require.NoError(t, PutDocument(db, Digest([]byte("x")), []byte("x")))
	require.NoError(t, os.CopyFS(crashed, os.DirFS(live)))
	db.Close()

	read := func(db *DB, _ int) error { _, err := Document(db, Digest([]byte("x"))); return err }
	for _, dir := range []string{live, crashed} {
		before := folder(t, dir)
		assert.NoError(t, Inspect(dir+"/db", read))
		assert.Equal(t, before, folder(t, dir))
	}
	require.NoError(t, os.Remove(crashed+"/db-shm"))
	assert.ErrorIs(t, Inspect(crashed+"/db", read), ErrNeedsRecovery)
}

func TestFullID(t *testing.T) {
	db, err := Create(t.TempDir() + "/db")
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE things (id); INSERT INTO things VALUES ('ab12'), ('ac34')`)
	require.NoError(t, err)
	id, err := FullID(db, "things", "AB", "thing", "")
	require.NoError(t, err)
	assert.Equal(t, "ab12", id)
	for prefix, want := range map[string]string{"a": "more than one", "": "no thing", "%": "no thing", "a_": "no thing"} {
		_, err := FullID(db, "things", prefix, "thing", "")
		assert.ErrorContains(t, err, want)
	}
}
