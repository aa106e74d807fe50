// Package settings works out where cyberbrain keeps its state. A flag beats a
// variable, and the real environment beats an env file.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cyberbrain/internal/hint"
)

// Flags are the settings given on the command line.
type Flags struct {
	DataDir, DB, EnvFile string
	// Home is a Brainstem folder, whose .env is read if it has one.
	Home string
}

// Settings holds absolute paths; none of them need exist.
type Settings struct {
	Flags          Flags
	DataDir        string
	DB             string
	WorkspacesRoot string
	Python         string
	// Home is the folder of the chat server.
	Home string

	envFile map[string]string
}

// Load resolves the settings. It reads the env files that the flags name, and nothing else.
func Load(flags Flags) (*Settings, error) {
	s := &Settings{Flags: flags}
	err := s.readEnvFiles()
	if err != nil {
		return nil, err
	}
	if s.DataDir = cmp.Or(flags.DataDir, s.Getenv("CYBERBRAIN_DATA_DIR"), s.defaultDataDir()); s.DataDir == "" {
		return nil, hint.With(errors.New("there is no home folder to keep data in"), "pass --data-dir DIR, or set CYBERBRAIN_DATA_DIR")
	}
	s.DB = cmp.Or(flags.DB, s.Getenv("CYBERBRAIN_DB_PATH"), filepath.Join(s.DataDir, "cyberbrain.db"))
	s.WorkspacesRoot = cmp.Or(s.Getenv("CYBERBRAIN_WORKSPACES_ROOT"), filepath.Join(s.DataDir, "workspaces"))
	s.Python = ExpandHome(s.Getenv("CYBERBRAIN_PYTHON"))
	s.Home = cmp.Or(flags.Home, filepath.Join(s.DataDir, "brainstem"))
	for _, path := range []*string{&s.Home, &s.DataDir, &s.DB, &s.WorkspacesRoot} {
		if *path, err = filepath.Abs(ExpandHome(*path)); err != nil {
			return nil, fmt.Errorf("cannot find the current folder: %w", err)
		}
	}
	return s, nil
}

func (s *Settings) defaultDataDir() string {
	// The XDG specification says to ignore a relative path.
	if dir := s.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "cyberbrain")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "share", "cyberbrain")
	}
	return ""
}

// Getenv reads a variable from the environment, or else from the env file.
func (s *Settings) Getenv(name string) string {
	if value, ok := os.LookupEnv(name); ok {
		return value
	}
	return s.envFile[name]
}

// Names lists the variables that Getenv knows.
func (s *Settings) Names() []string {
	names := slices.Collect(maps.Keys(s.envFile))
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// PackagesDir holds the Python packages that were installed for agents.
func (s *Settings) PackagesDir() string { return filepath.Join(s.DataDir, "packages") }

// ApproverKeyFile holds the key that lets a browser decide.
func (s *Settings) ApproverKeyFile() string { return filepath.Join(s.DataDir, "approver.key") }

// MakeDataDir creates the data directory. The default one is made private even
// if it was created by hand; a folder that the user named keeps its mode.
func (s *Settings) MakeDataDir() error {
	if err := os.MkdirAll(s.DataDir, 0o700); err != nil {
		return hint.With(fmt.Errorf("cannot create the data directory: %w", err), "choose another with --data-dir")
	}
	if info, err := os.Stat(s.DataDir); err == nil && info.Mode().Perm()&0o077 != 0 && s.DataDir == s.defaultDataDir() {
		return os.Chmod(s.DataDir, info.Mode().Perm()&0o700)
	}
	return nil
}

// RoadmapsFile is the hand-written roadmaps.json.
func (s *Settings) RoadmapsFile() string { return filepath.Join(s.DataDir, "roadmaps.json") }

// PolicyFile is the optional policy.toml.
func (s *Settings) PolicyFile() string { return filepath.Join(s.DataDir, "policy.toml") }

// Args are the flags that make another terminal find the same state, whatever
// its folder and variables.
func (s *Settings) Args() []string {
	var args []string
	home, _ := os.UserHomeDir()
	if s.DataDir != filepath.Join(home, ".local", "share", "cyberbrain") {
		args = append(args, "--data-dir", s.DataDir)
	}
	if s.DB != filepath.Join(s.DataDir, "cyberbrain.db") {
		args = append(args, "--db", s.DB)
	}
	return args
}

// ExpandHome replaces a leading "~" with the user's home folder.
func ExpandHome(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return path
	}
	return filepath.Join(home, path[1:])
}
