// Package agents finds the Python agents in a Brainstem folder, and turns a
// model's tool calls into requests to the gate. No agent code runs in this
// process: a file is described in a sealed sandbox, once for each version.
package agents

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cyberbrain/internal/action"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/settings"
	"cyberbrain/internal/store"
	"cyberbrain/internal/workspace"
)

//go:embed bundled/*.py bundled/soul.md
var bundled embed.FS

// Home is a Brainstem folder, and the settings that shape its agents' requests.
type Home struct {
	// Dir and AgentsDir are real paths.
	Dir, AgentsDir string
	Soul           string
	Scopes         policy.Scopes
	// Timeout bounds one call.
	Timeout  time.Duration
	Python   string
	TimeZone string
	// Variables names those that are set and may be offered to an agent.
	Variables []string
}

// DefaultScopes are those of serve when none are given. Each still asks.
func DefaultScopes() policy.Scopes {
	return policy.Scopes{"python", "network", "secrets", "write_file", "delete_file"}
}

// DefaultTimeout bounds a call when no other limit is given.
const DefaultTimeout = 120 * time.Second

// NewHome reads a home's settings. credentials are values that no agent may get.
func NewHome(s *settings.Settings, credentials []string) Home {
	dir := workspace.Real(s.Home)
	within := func(variable, usual string) string {
		path := settings.ExpandHome(cmp.Or(s.Getenv(variable), usual))
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		return filepath.Clean(path)
	}
	h := Home{Dir: dir, AgentsDir: workspace.Real(within("AGENTS_PATH", "agents")), Soul: within("SOUL_PATH", "soul.md"),
		Scopes: DefaultScopes(), Timeout: DefaultTimeout, Python: s.Python, TimeZone: s.Getenv("TZ")}
	credentials = append(credentials, s.Getenv("CYBERBRAIN_MODEL_KEY"), s.Getenv("GITHUB_TOKEN"), s.Getenv("GH_TOKEN"), "")
	for _, name := range s.Names() {
		if offerable(name) && !slices.Contains(credentials, s.Getenv(name)) {
			h.Variables = append(h.Variables, name)
		}
	}
	return h
}

// offerable is false for the server's own settings, and for what only describes the host.
func offerable(name string) bool {
	own := []string{"GITHUB_TOKEN", "GH_TOKEN", "GITHUB_MODEL", "SOUL_PATH", "AGENTS_PATH", "PORT", "VOICE_MODE", "VOICE_ZIP_PASSWORD",
		"BRAINSTEM_LAN_MODE", "BRAINSTEM_ALLOWED_HOSTS", "TZ", "SHELL", "TMPDIR", "DISPLAY", "SHLVL", "OLDPWD", "VIRTUAL_ENV", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}
	return action.CanBeSecret(name) && !slices.Contains(own, name) && !strings.HasPrefix(name, "XDG_") && !strings.HasPrefix(name, "PYTHON")
}

// Storage is the folder that agents share.
func (h Home) Storage() string { return workspace.Real(filepath.Join(h.Dir, ".brainstem_data")) }

// Output is where the files that agents write are saved.
func (h Home) Output() string { return filepath.Join(h.Dir, "output") }

// Prepare refuses a home that an action could tamper with, gives a new one our
// soul and agents, and leaves an existing one as it is.
func (h Home) Prepare(g *gate.Gate) error {
	for _, dir := range []string{h.Dir, h.AgentsDir, h.Storage()} {
		if err := g.Workspaces.CheckOutside(dir); err != nil {
			return err
		}
	}
	for _, private := range append(g.Workspaces.Private(), h.Dir, h.AgentsDir) {
		if action.Within(private, h.Storage()) {
			return hint.With(fmt.Errorf("the agents' storage %s holds %s, which they must not reach", h.Storage(), private), "make .brainstem_data a folder of its own")
		}
	}
	_, noAgents := os.Stat(h.AgentsDir)
	_, noSoul := os.Stat(h.Soul)
	if err := errors.Join(os.MkdirAll(h.Dir, 0o700), os.MkdirAll(h.Storage(), 0o700), os.MkdirAll(h.AgentsDir, 0o700)); err != nil {
		return hint.With(fmt.Errorf("cannot use the home folder: %w", err), "choose another with --home")
	}
	if !errors.Is(noAgents, fs.ErrNotExist) || noSoul == nil {
		return nil
	}
	files, err := bundled.ReadDir("bundled")
	for _, file := range files {
		target := filepath.Join(h.AgentsDir, file.Name())
		if file.Name() == "soul.md" {
			target = filepath.Join(h.Dir, file.Name())
		}
		content, _ := bundled.ReadFile("bundled/" + file.Name())
		if _, absent := os.Lstat(target); absent != nil {
			err = errors.Join(err, os.WriteFile(target, content, 0o600))
		}
	}
	return errors.Join(err, os.WriteFile(filepath.Join(h.AgentsDir, baseFile), backend.PythonFile(baseFile), 0o600))
}

// Remember notes that the home is being served, so that it never becomes a
// workspace, and other commands can make the same requests.
func (h Home) Remember(db *store.DB) error {
	setup, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return db.Write(func(tx store.Querier) error {
		_, err := tx.Exec(`INSERT OR REPLACE INTO homes VALUES (?, ?, ?, ?)`, h.Dir, h.AgentsDir, setup, store.Now())
		return err
	})
}

// Recall returns a home as it was last served; with no dir, the one served last.
func Recall(db *store.DB, dir string) (h Home, found bool, err error) {
	setups, err := store.All(db, store.Column[[]byte], `SELECT setup FROM homes WHERE ?1 IN (path, '') ORDER BY served_at DESC LIMIT 1`, dir)
	if err != nil || len(setups) == 0 {
		return h, false, err
	}
	return h, true, json.Unmarshal(setups[0], &h)
}
