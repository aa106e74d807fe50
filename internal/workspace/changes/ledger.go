package changes

import (
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/audit"
	"cyberbrain/internal/store"
)

// Record is a change's row in the main store. Its ID is that of its request.
type Record struct {
	ID        string     `json:"id"`
	CreatedAt store.Time `json:"created_at"`
	Workspace string     `json:"workspace"`
	Origin    string     `json:"origin"`
	Step      string     `json:"step,omitempty"`
	What      string     `json:"what"`
	Counts
	TakenBack int    `json:"taken_back"`
	Digest    string `json:"-"`
	// Kept is false once retention has dropped the files.
	Kept bool `json:"kept"`
}

const recordColumns = `id, created_at, workspace, origin, step, what, added, changed, deleted, taken_back, digest, kept`

func (r *Record) fields() []any {
	return []any{&r.ID, &r.CreatedAt, &r.Workspace, &r.Origin, &r.Step, &r.What, &r.Added, &r.Changed, &r.Deleted, &r.TakenBack, &r.Digest, &r.Kept}
}

func records(q store.Querier, where string, args ...any) ([]Record, error) {
	return store.All(q, (*Record).fields, `SELECT `+recordColumns+` FROM changes `+where, args...)
}

// List returns the changes, newest first.
func List(q store.Querier) ([]Record, error) { return records(q, `ORDER BY rowid DESC`) }

// Latest is List for the newest n.
func Latest(q store.Querier, n int) ([]Record, error) {
	return records(q, `ORDER BY rowid DESC LIMIT ?`, n)
}

// Find returns the change whose id starts with prefix and, with later, all that
// came after it in workspaces that overlap its own, oldest first. elsewhere
// counts the later ones that it leaves out.
func Find(q store.Querier, prefix string, later bool) (found []Record, elsewhere int, err error) {
	id, err := store.FullID(q, "changes", prefix, "change", "changes list")
	if err != nil {
		return nil, 0, err
	}
	all, err := records(q, `WHERE rowid >= (SELECT rowid FROM changes WHERE id = ?1) AND (id = ?1 OR ?2) ORDER BY rowid`, id, later)
	for _, r := range all {
		if action.Overlap(r.Workspace, all[0].Workspace) {
			found = append(found, r)
		}
	}
	return found, len(all) - len(found), err
}

// Watch is a workspace's row in the main store.
type Watch struct {
	Workspace string
	UsedAt    store.Time
	// Request is the action or undo that may be writing there, or "".
	Request string
	secrets string
}

// Watches lists the workspaces that have been tracked.
func Watches(q store.Querier) ([]Watch, error) {
	return store.All(q, func(w *Watch) []any { return []any{&w.Workspace, &w.UsedAt, &w.Request, &w.secrets} },
		`SELECT workspace, used_at, watching, secrets FROM snapshots`)
}

// SecretNames lists the secrets that were ever passed to code in the workspace.
func (w Watch) SecretNames() []string { return strings.Fields(w.secrets) }

// Begin notes that a request is about to write in a workspace, so that a crash
// cannot leave its changes unexamined.
func Begin(tx store.Querier, workspace, id string, secretNames []string) error {
	_, err := tx.Exec(`INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?)`, workspace, store.Now(), id, strings.Join(secretNames, " "))
	return err
}

// End notes that the request of r has finished writing, and stores and audits
// what it changed, if anything.
func End(tx store.Querier, r *Record, c Change) error {
	if _, err := tx.Exec(`UPDATE snapshots SET watching = '' WHERE workspace = ?`, r.Workspace); err != nil || c.Empty() {
		return err
	}
	r.CreatedAt, r.Counts, r.TakenBack, r.Digest, r.Kept = store.Now(), c.Counts(), len(c.TakenBack), store.Digest(encodeChange(c)), true
	if _, err := tx.Exec(`INSERT INTO changes (`+recordColumns+`) VALUES (?,?,?,?,?,?,?,?,?,?,?,?)`, r.fields()...); err != nil {
		return err
	}
	return audit.Append(tx, "changed", r.ID, audit.Data{"workspace": r.Workspace, "added": r.Added, "changed": r.Changed, "deleted": r.Deleted,
		"taken_back": c.TakenBackPaths(), "digest": r.Digest})
}

// Counts sums up what the action left changed.
func (c Change) Counts() Counts { return count(c.Diffs) }

// TakenBackPaths names the first few paths that were taken back.
func (c Change) TakenBackPaths() []string {
	paths := []string{}
	for _, d := range c.TakenBack[:min(len(c.TakenBack), 10)] {
		paths = append(paths, d.Path)
	}
	return paths
}

// Stale lists the workspaces that have a change, or have been idle, since before cutoff.
func Stale(q store.Querier, cutoff store.Time) ([]string, error) {
	return store.All(q, store.Column[string], `SELECT workspace FROM changes WHERE kept AND created_at < ?1
		UNION SELECT workspace FROM snapshots WHERE used_at != '' AND used_at < ?1`, cutoff)
}

// Expire drops a workspace's changes from before cutoff and, if it has been idle
// since, all copies of its files. The caller holds its turn.
func Expire(db *store.DB, workspace string, cutoff store.Time) error {
	var busy, idle bool
	err := db.QueryRow(`SELECT watching != '', used_at < ? FROM snapshots WHERE workspace = ?`, cutoff, workspace).Scan(&busy, &idle)
	if err != nil || busy {
		return err
	}
	live := map[string]bool{}
	err = store.Each(db, store.Column[string], func(id string) error { live[id] = true; return nil },
		`SELECT id FROM changes WHERE kept AND created_at >= ? AND workspace = ?`, cutoff, workspace)
	if err != nil {
		return err
	}
	// The files go first: after a crash here, the rows still ask for another try.
	if err := prune(snapshotPath(db, workspace), live, idle && len(live) == 0); err != nil {
		return err
	}
	return db.Write(func(tx store.Querier) error {
		_, err := tx.Exec(`UPDATE changes SET kept = 0 WHERE kept AND created_at < ?1 AND workspace = ?2;
			UPDATE snapshots SET used_at = '' WHERE workspace = ?2 AND ?3`, cutoff, workspace, idle && len(live) == 0)
		if err != nil {
			return err
		}
		return audit.Append(tx, "retention", "", audit.Data{"dropped": "snapshots", "workspace": workspace, "before": cutoff})
	})
}
