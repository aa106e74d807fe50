package doctor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/audit"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/roadmap"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace"
)

const auditTail = 100

// storeState is what one look at the store found.
type storeState struct {
	err      error
	version  int
	pending  int
	projects []workspace.Project
	audit    audit.Report
	auditErr error
}

func inspectStore(path string) (s storeState) {
	s.err = store.Inspect(path, func(db *store.DB, version int) error {
		if s.version = version; version == 0 {
			return nil
		}
		waiting, err := approvals.Waiting(db)
		if err != nil {
			return err
		}
		s.pending = len(waiting)
		s.audit, s.auditErr = audit.VerifyTail(db, auditTail)
		s.projects, err = workspace.Projects(db)
		return err
	})
	return s
}

func (s storeState) unreadable() bool { return s.err != nil && !errors.Is(s.err, store.ErrMissing) }

func (e *exam) dataDirectory() Check {
	dir := e.settings.DataDir
	info, err := os.Stat(dir)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return found(Fail, "%v; choose another with --data-dir", err)
	case err == nil && !info.IsDir():
		return found(Fail, "%s is not a folder; choose another with --data-dir", dir)
	case !canCreate(dir):
		return found(Fail, "%s cannot be written; change its permissions, or choose another with --data-dir", dir)
	case err != nil:
		return found(Pass, "%s will be created when first needed", dir)
	case runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0:
		return found(Warn, "%s is open to other users; close it with: chmod 700 %s", dir, text.Quote(dir))
	}
	return found(Pass, "%s is private and writable", dir)
}

// canCreate reports whether path, or else the nearest folder above it, is writable.
func canCreate(path string) bool {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && filepath.Dir(path) != path {
		return canCreate(filepath.Dir(path))
	}
	return writable(path)
}

func (e *exam) database() Check {
	s, path := e.store, e.settings.DB
	switch {
	case errors.Is(s.err, store.ErrNeedsRecovery):
		return found(Warn, "%s needs recovery after a crash; any other command, such as status, does that", path)
	case s.unreadable():
		return faulty(Fail, s.err)
	case s.err != nil && e.settings.Flags.DB != "":
		return found(Fail, "%s does not exist; check the path given to --db", path)
	case !canCreate(path) || !canCreate(filepath.Dir(path)) || !canCreate(path+"-locks"):
		return found(Fail, "%s, its folder or its locks cannot be written; change the permissions, or choose another with --db", path)
	case s.err != nil:
		return found(Pass, "%s will be created when first needed", path)
	case s.version < store.Main.Version():
		return found(Pass, "%s has format %d; the next command will migrate it to %d", path, s.version, store.Main.Version())
	}
	return found(Pass, "%s has format %d, the current one", path, s.version)
}

func (e *exam) retention() Check {
	p, err := e.gate.Policy()
	if err != nil {
		return found(Warn, "nothing is dropped while the policy is broken")
	}
	return found(Pass, "outputs and snapshots are dropped after %g day(s), by the next command; requests and the audit stay", p.Retention.Hours()/24)
}

func (e *exam) policyMode() Check {
	p, err := e.gate.Policy()
	if err != nil {
		return faulty(Fail, err)
	}
	if doubts := p.Doubts(); len(doubts) > 0 {
		return found(Warn, "%s, %d rule(s); %s", p.Mode, len(p.Rules), strings.Join(doubts, "; "))
	}
	return found(Pass, "%s, %d rule(s); with no matching rule, %s", p.Mode, len(p.Rules), p.Fallback())
}

func (e *exam) pendingApprovals() Check {
	switch {
	case e.store.unreadable():
		return found(Warn, "unknown: the database could not be read")
	case e.store.pending > 0:
		return found(Warn, "%d request(s) wait for you; see: cyberbrain approvals pending", e.store.pending)
	}
	return found(Pass, "none")
}

// roadmapState is what reading every roadmap found.
type roadmapState struct {
	err           error
	count, drafts int
	needs         policy.Scopes
}

func (e *exam) readRoadmaps() (s roadmapState) {
	file, err := roadmap.Read(e.settings.RoadmapsFile())
	if err != nil {
		return roadmapState{err: err}
	}
	for _, id := range file.IDs() {
		r, err := file.Roadmap(id)
		if err != nil {
			return roadmapState{err: err}
		}
		draft, err := r.CheckPayloads()
		if err != nil {
			return roadmapState{err: err}
		}
		if s.count++; draft {
			s.drafts++
		}
		s.needs = s.needs.With(r.Needs()...)
	}
	return s
}

func (s roadmapState) scopes() Check {
	if len(s.needs) == 0 {
		return found(Pass, "only --scopes gives a scope, except to serve, which prints its default")
	}
	return found(Pass, "only --scopes gives a scope, except to serve, which prints its default; your roadmaps need: %s", s.needs)
}

func (e *exam) qualityGates(roadmaps roadmapState) Check {
	_, policyErr := e.gate.Policy()
	for _, err := range []error{e.store.auditErr, roadmaps.err, policyErr} {
		if err != nil {
			return faulty(Fail, err)
		}
	}
	switch {
	case e.store.unreadable():
		return found(Warn, "%d roadmap(s) and the policy are valid; the audit could not be read", roadmaps.count)
	case roadmaps.drafts > 0:
		return found(Warn, "%d of %d roadmap(s) are drafts, with a step that declares no action", roadmaps.drafts, roadmaps.count)
	}
	return found(Pass, "%d roadmap(s) and the policy are valid; the last %d audit entries verify", roadmaps.count, min(e.store.audit.Entries, auditTail))
}
