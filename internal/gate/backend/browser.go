package backend

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/sandbox"
)

// browserFolders hold the real programs. Those in /usr/bin are scripts that need
// the host's /etc, or start a snap.
var browserFolders = []string{"/usr/lib/chromium", "/usr/lib64/chromium", "/usr/lib/chromium-browser", "/usr/lib64/chromium-browser", "/opt/google/chrome"}

func prepareBrowser(r *action.Request, m *Machine) (err error) {
	if err := prepareURL(r, m); err != nil {
		return err
	}
	if r.Interpreter, err = m.FindPython(r); err != nil {
		return err
	}
	for _, name := range []string{"chromium", "chromium-browser", "chrome"} {
		program, err := m.Plan.LookPath(name, slices.Concat(r.SearchPath, browserFolders))
		if err != nil || program == "/usr/bin/chromium-browser" {
			continue
		}
		if r.Command = []string{program}; slices.Contains(browserFolders, path.Dir(program)) {
			return m.Plan.Add(path.Dir(program), nil)
		}
		return nil
	}
	return &action.FieldError{Key: "action", Err: hint.With(errors.New("action 'access_browser' needs Chromium, which is not installed"),
		"install the package chromium (a snap cannot run in the sandbox), or fetch the page with access_network")}
}

func browserCommand(r *action.Request) sandbox.Command {
	return driver(r, "_cb_browse.py", r.Command[0], r.URL, r.Path, fmt.Sprintf("%.1f", r.Limits.Timeout.Seconds()/3))
}
