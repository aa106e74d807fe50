package workspace

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cyberbrain/internal/audit"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/settings"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
)

// Project is a folder outside the workspaces root that a person has allowed.
type Project struct {
	Name    string     `json:"name"`
	Path    string     `json:"path"`
	AddedBy string     `json:"added_by,omitempty"`
	AddedAt store.Time `json:"added_at,omitzero"`
}

func (p *Project) fields() []any { return []any{&p.Name, &p.Path, &p.AddedBy, &p.AddedAt} }

// Projects lists the projects in a store.
func Projects(q store.Querier) ([]Project, error) {
	return store.All(q, (*Project).fields, `SELECT name, path, added_by, added_at FROM workspaces ORDER BY name`)
}

// Projects lists the folders that were added.
func (r *Rule) Projects() ([]Project, error) {
	if r.db == nil {
		return r.assumed, nil
	}
	return Projects(r.db)
}

// Assume gives the projects to a rule that must not open the store.
func (r *Rule) Assume(projects []Project) { r.assumed = projects }

// List returns the projects, then the folders in the workspaces root.
func (r *Rule) List() ([]Project, error) {
	all, err := r.Projects()
	entries, _ := os.ReadDir(r.Root) // the root need not exist yet
	for _, entry := range entries {
		if entry.IsDir() {
			all = append(all, Project{Name: entry.Name(), Path: filepath.Join(Real(r.Root), entry.Name())})
		}
	}
	return all, err
}

// Add allows a project and all folders in it. name defaults to the folder's.
func (r *Rule) Add(path, name, by string) (Project, error) {
	path, err := filepath.Abs(settings.ExpandHome(path))
	if err != nil {
		return Project{}, err
	}
	p := Project{Name: cmp.Or(name, filepath.Base(path)), Path: Real(path), AddedBy: by, AddedAt: store.Now()}
	if err := r.addable(p); err != nil {
		return p, err
	}
	err = r.db.Write(func(tx store.Querier) error {
		known, err := Projects(tx)
		if err != nil {
			return err
		}
		for _, old := range known {
			if old.Name == p.Name && old.Path == p.Path {
				return nil
			}
			if old.Name == p.Name || old.Path == p.Path {
				return hint.With(fmt.Errorf("workspace '%s' is already %s", old.Name, old.Path),
					"choose another name with --name, or first run: cyberbrain workspace remove %s", text.Quote(old.Name))
			}
		}
		if _, err := tx.Exec(`INSERT INTO workspaces VALUES (?, ?, ?, ?)`, p.fields()...); err != nil {
			return err
		}
		return audit.Append(tx, "workspace.added", "", audit.Data{"name": p.Name, "path": p.Path, "by": by})
	})
	return p, err
}

func (r *Rule) addable(p Project) error {
	if err := r.usable(p.Path); err != nil {
		return err
	}
	switch twin := filepath.Join(r.Root, p.Name); {
	case r.allows(p.Path, nil):
		return hint.With(fmt.Errorf("%s is inside the workspaces root, so it is allowed already", p.Path), "use it as it is")
	case !filepath.IsLocal(p.Name) || p.Name == "." || strings.ContainsAny(p.Name, `/\`) || p.Name[0] == '~' || text.Line(p.Name) != p.Name:
		return hint.With(fmt.Errorf("'%s' cannot name a workspace", p.Name), "pass a plain word with --name")
	case exists(twin) && Real(twin) != p.Path:
		return hint.With(fmt.Errorf("workspace '%s' is already %s", p.Name, twin), "choose another name with --name")
	}
	return nil
}

// Remove withdraws a project, given its name or path. Its files stay.
func (r *Rule) Remove(nameOrPath, by string) (Project, error) {
	known, err := r.Projects()
	if err != nil {
		return Project{}, err
	}
	i := slices.IndexFunc(known, func(p Project) bool { return p.Name == nameOrPath })
	if path, err := filepath.Abs(settings.ExpandHome(nameOrPath)); i < 0 && err == nil {
		i = slices.IndexFunc(known, func(p Project) bool { return p.Path == path || p.Path == Real(path) })
	}
	if i < 0 {
		return Project{}, hint.With(fmt.Errorf("no workspace '%s' was added", nameOrPath), "see them with: cyberbrain workspace list")
	}
	p := known[i]
	return p, r.db.Write(func(tx store.Querier) error {
		if _, err := tx.Exec(`DELETE FROM workspaces WHERE name = ?`, p.Name); err != nil {
			return err
		}
		return audit.Append(tx, "workspace.removed", "", audit.Data{"name": p.Name, "path": p.Path, "by": by})
	})
}
