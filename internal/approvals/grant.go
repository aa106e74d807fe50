package approvals

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"cyberbrain/internal/action"
	"cyberbrain/internal/audit"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/units"
)

// Forever is the length of a grant that has no expiry.
const Forever = time.Duration(math.MaxInt64)

// ParseLength reads how long a grant lasts.
func ParseLength(s string) (time.Duration, error) {
	if strings.EqualFold(s, "forever") {
		return Forever, nil
	}
	d, err := units.ParseDuration(s)
	if err != nil || d == 0 {
		return 0, fmt.Errorf("'%s' is not a length of time such as 90, 5m, 1h, 30d or forever", s)
	}
	return d, nil
}

// Grant is a standing approval.
type Grant struct {
	ID        string     `json:"id"`
	Covers    string     `json:"covers"`
	GivenBy   string     `json:"given_by"`
	CreatedAt store.Time `json:"created_at"`
	ExpiresAt store.Time `json:"expires_at"`
	Uses      int        `json:"uses"`

	origin, process, workspace string
	// trusted is set when the grant covers hosts or secrets.
	trusted  bool
	endedAt  store.Time
	endedWhy string
}

// Covered is one request that a grant covers.
type Covered struct {
	Step    string
	Request *action.Request
}

const (
	grantColumns = `id, covers, given_by, created_at, expires_at, uses, grants.origin, process, grants.workspace, trusted, ended_at, ended_why`
	// liveGrant takes the time as argument 1.
	liveGrant = `ended_at = '' AND (expires_at = '' OR expires_at > ?1)`
)

func (g *Grant) fields() []any {
	return []any{&g.ID, &g.Covers, &g.GivenBy, &g.CreatedAt, &g.ExpiresAt, &g.Uses, &g.origin, &g.process, &g.workspace, &g.trusted, &g.endedAt, &g.endedWhy}
}

func grants(q store.Querier, where string, args ...any) ([]Grant, error) {
	return store.All(q, (*Grant).fields, `SELECT `+grantColumns+` FROM grants `+where, args...)
}

func newGrant(covers, origin, by string, length time.Duration) *Grant {
	g := &Grant{ID: uuid.NewString(), Covers: covers, origin: origin, GivenBy: by, CreatedAt: store.Now()}
	if length != Forever {
		g.ExpiresAt.Time = g.CreatedAt.Add(length)
	}
	return g
}

// Give grants exactly these requests, and releases those that already wait.
func Give(db *store.DB, covers, origin, by string, length time.Duration, covered []Covered) (*Grant, error) {
	g := newGrant(covers, origin, by, length)
	if err := db.Write(func(tx store.Querier) error { return g.insert(tx, covered) }); err != nil {
		return nil, err
	}
	wakeAll(db)
	return g, nil
}

func (g *Grant) insert(tx store.Querier, covered []Covered) error {
	digests := []string{}
	for _, c := range covered {
		sealed, err := c.Request.Grantable().Seal()
		if err != nil {
			return err
		}
		if err := store.PutDocument(tx, sealed.Digest, sealed.Body); err != nil {
			return err
		}
		if _, err := tx.Exec(`INSERT INTO granted VALUES (?, ?, ?, ?)`, sealed.Digest, g.ID, g.origin, c.Step); err != nil {
			return err
		}
		for _, folder := range append([]action.Mount{{Path: c.Request.Workspace}}, c.Request.Mounts...) {
			if _, err := tx.Exec(`INSERT OR IGNORE INTO grant_folders VALUES (?, ?)`, g.ID, folder.Path); err != nil {
				return err
			}
		}
		g.trusted = g.trusted || c.Request.ReachesOut()
		digests = append(digests, sealed.Digest)
	}
	_, err := tx.Exec(`INSERT INTO grants (id, covers, given_by, created_at, expires_at, uses, origin, process, workspace, trusted, ended_at, ended_why)
		VALUES (?,?,?,?,?,?,?,?,?,?,?,?)`, g.fields()...)
	if err != nil {
		return err
	}
	return audit.Append(tx, "grant.given", "", audit.Data{"grant": g.ID, "by": g.GivenBy, "origin": g.origin,
		"workspace": g.workspace, "expires_at": g.ExpiresAt, "digests": digests})
}

// Grants lists the grants in force, oldest first.
func Grants(db *store.DB) ([]Grant, error) {
	all, err := grants(db, `WHERE `+liveGrant+` ORDER BY created_at`, store.Now())
	return slices.DeleteFunc(all, func(g Grant) bool { return g.process != "" && !Alive(db, g.process) }), err
}

// Revoke ends the grant whose id starts with prefix, and returns its id.
func Revoke(db *store.DB, prefix, by string) (id string, err error) {
	err = db.Write(func(tx store.Querier) error {
		if id, err = store.FullID(tx, "grants", prefix, "grant", "approvals grants"); err != nil {
			return err
		}
		ended, err := end(tx, id, "was revoked by "+by)
		if err != nil {
			return err
		}
		if !ended {
			return hint.With(fmt.Errorf("grant %s has already ended", store.ShortID(id)), "see those in force with: cyberbrain approvals grants")
		}
		return audit.Append(tx, "grant.revoked", "", audit.Data{"grant": id, "by": by})
	})
	return id, err
}

func end(tx store.Querier, id, why string) (bool, error) {
	return changed(tx, `UPDATE grants SET ended_at = ?1, ended_why = ?2 WHERE id = ?3 AND `+liveGrant, store.Now(), why, id)
}

// UseGrant decides r by a grant that covers it, if there is one. It stores nothing.
func (r *Record) UseGrant(q store.Querier, request *action.Request) (bool, error) {
	found, err := grants(q, `JOIN granted ON id = grant_id WHERE digest = ?2 AND `+liveGrant+` LIMIT 1`, store.Now(), r.Grantable)
	if err == nil && len(found) == 0 && r.Process != "" && !request.ReachesOut() && len(request.MayChange) == 0 {
		found, err = grants(q, `WHERE process = ?2 AND workspace = ?3 AND `+liveGrant+` LIMIT 1`, store.Now(), r.Process, r.Workspace)
	}
	if err != nil || len(found) == 0 {
		return false, err
	}
	g := found[0]
	r.Status, r.GrantID, r.DecidedBy = Granted, g.ID, fmt.Sprintf("grant %s from %s", store.ShortID(g.ID), g.GivenBy)
	return true, nil
}

// NearGrant says why the latest grant for the same step does not cover the
// request, or returns "".
func (r *Record) NearGrant(q store.Querier, request *action.Request) (string, error) {
	type match struct {
		Grant
		digest string
	}
	found, err := store.All(q, func(m *match) []any { return append(m.fields(), &m.digest) },
		`SELECT `+grantColumns+`, digest FROM granted JOIN grants ON id = grant_id
		WHERE granted.origin = ? AND step = ? ORDER BY digest = ? DESC, created_at DESC LIMIT 1`, r.Origin, r.Step, r.Grantable)
	if err != nil || len(found) == 0 {
		return "", err
	}
	g, name := found[0], "grant "+store.ShortID(found[0].ID)
	live := g.endedAt.IsZero() && (g.ExpiresAt.IsZero() || g.ExpiresAt.After(time.Now()))
	switch {
	case g.digest == r.Grantable && !g.endedAt.IsZero():
		return name + " " + g.endedWhy, nil
	case g.digest == r.Grantable:
		return name + " has expired", nil
	case !live:
		return "", nil
	}
	before, err := store.Document(q, g.digest)
	if err != nil {
		return "", err
	}
	after, err := request.Grantable().Seal()
	if err != nil {
		return "", err
	}
	fields, err := action.Differences(before, after.Body)
	return fmt.Sprintf("differs from %s in: %s", name, text.Join(fields)), err
}

// Lapse ends the grants with hosts or secrets whose folders the request has
// changed, unless it belongs to the same roadmap or is one that they cover.
// Otherwise an agent could edit a script that a trusted job will run.
func Lapse(tx store.Querier, r *Record) error {
	trusted, err := grants(tx, `WHERE process = '' AND trusted AND `+liveGrant+`
		AND NOT EXISTS (SELECT 1 FROM granted WHERE digest = ?2 AND grant_id = id)`, store.Now(), r.Grantable)
	if err != nil {
		return err
	}
	for _, g := range trusted {
		if r.fromRoadmap() && g.origin == r.Origin {
			continue
		}
		workspaces, err := store.All(tx, store.Column[string], `SELECT path FROM grant_folders WHERE grant_id = ?`, g.ID)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(workspaces, func(w string) bool { return action.Overlap(w, r.Workspace) }) {
			continue
		}
		if _, err := end(tx, g.ID, fmt.Sprintf("lapsed when %s changed its workspace, in change %s", r.Origin, store.ShortID(r.ID))); err != nil {
			return err
		}
		if err := audit.Append(tx, "grant.lapsed", r.ID, audit.Data{"grant": g.ID}); err != nil {
			return err
		}
	}
	return nil
}
