package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace"
)

// packageFor guesses the package that has a module; "" if none should be sought.
func packageFor(module string) string {
	top, _, _ := strings.Cut(module, ".")
	// Whatever an index has under these names, it is not what the agent means.
	local := []string{"utils", "agents", "skills", "brainstem", "openrappter", "local_storage", "azure", "google", "tkinter"}
	if top != module || slices.Contains(local, top) || strings.HasSuffix(top, "_agent") || len(top) > 100 ||
		top == "" || top[0] == '_' || word().FindString(top) != top {
		return ""
	}
	return cmp.Or(map[string]string{"bs4": "beautifulsoup4", "PIL": "Pillow", "cv2": "opencv-python", "sklearn": "scikit-learn", "yaml": "pyyaml",
		"docx": "python-docx", "pptx": "python-pptx", "dotenv": "python-dotenv"}[top], top)
}

// packagesDir is a file's own folder of packages, which outlives its edits.
func (r *Registry) packagesDir(f *File) string {
	return filepath.Join(workspace.Real(r.gate.Settings.PackagesDir()), strings.TrimSuffix(f.Name, ".py")+"-"+store.Digest([]byte(f.agent.File))[:8])
}

func installed(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".dist-info"); ok {
			names = append(names, name)
		}
	}
	return names
}

// Install asks to install a package for a file, and does so in the sandbox.
func (r *Registry) Install(ctx context.Context, f *File, name string, observer gate.Observer) error {
	getenv := r.gate.Settings.Getenv
	index, err := url.Parse(cmp.Or(getenv("CYBERBRAIN_PIP_INDEX_URL"), getenv("PIP_INDEX_URL"), "https://pypi.org/simple"))
	if err != nil || index.Host == "" || index.User != nil || index.Scheme != "https" && index.Scheme != "http" {
		return errors.New("CYBERBRAIN_PIP_INDEX_URL must be an http or https URL with no password in it")
	}
	hosts := []string{index.Host}
	if index.Host == "pypi.org" {
		hosts = append(hosts, "files.pythonhosted.org")
	}
	agent := &action.Agent{File: f.agent.File, Packages: r.packagesDir(f), Install: name, Index: index.String()}
	if err := os.MkdirAll(agent.Packages, 0o700); err != nil {
		return err
	}
	defer os.Remove(agent.Packages) // only if it is still empty
	call := r.newCall(f.Name+": "+name, action.Payload{"action": string(action.ExecutePython), "code": string(backend.PythonFile("install.py")),
		"hosts": list(hosts), "timeout_seconds": "10m"}, agent)
	call.Observer = observer
	result := r.gate.Do(ctx, call)
	if result.Ran() {
		r.reload()
	}
	if lines := strings.Split(strings.TrimSpace(string(result.Stderr)), "\n"); result.Err != nil && result.Ran() {
		return fmt.Errorf("%w: %s", result.Err, text.Clip(lines[len(lines)-1], 300))
	}
	return result.Err
}

// Version changes when the file is edited, and not when it gains a package.
func (f *File) Version() string { return f.Name + " " + store.Digest([]byte(f.code)) }
