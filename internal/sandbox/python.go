package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/text"
)

// pythonParts are the folders of an installation that Python needs. The prefix
// itself stays hidden: it may be ~/.local, or a conda root with credentials.
var pythonParts = []string{"bin", "lib", "lib64", "include", "ssl", "share/zoneinfo", "share/terminfo", "pyvenv.cfg"}

// AddPython makes a system, venv, uv, pyenv or conda interpreter work inside.
// It reads links and pyvenv.cfg; the interpreter never runs on the host. Since
// a step may have written those, only a real installation is ever mounted.
func (p *Plan) AddPython(interpreter string) error {
	binary, links, err := p.follow(interpreter)
	if err != nil {
		return err
	}
	if !p.isProgram(binary) {
		return fmt.Errorf("%s is not a program", interpreter)
	}
	venv, venvLinks, err := p.follow(path.Dir(path.Dir(interpreter)))
	if err != nil {
		return err
	}
	if home := p.venvHome(venv); home != "" {
		p.addParts(venv)
		bin, homeLinks, err := p.follow(home)
		if err != nil {
			return fmt.Errorf("the Python that the venv %s was made from is gone: %w", venv, err)
		}
		if err := p.addInstallation(bin); err != nil {
			return err
		}
		links = append(append(links, venvLinks...), homeLinks...)
	}
	if err := p.addInstallation(path.Dir(binary)); err != nil {
		return err
	}
	p.add(links...)
	return nil
}

func (p *Plan) venvHome(prefix string) string {
	name := p.host(path.Join(prefix, "pyvenv.cfg"))
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	config, _ := text.ReadFile(name, 64<<10)
	for line := range strings.Lines(string(config)) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "home" {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func (p *Plan) addInstallation(bin string) error {
	if p.Exposing(bin) != "" {
		return nil
	}
	prefix := path.Dir(bin)
	if found, _ := fs.Glob(os.DirFS(p.host(prefix)), "lib*/*py*/os.py"); len(found) == 0 || path.Base(bin) != "bin" {
		return fmt.Errorf("%s holds no Python installation (a pyenv shim is only a script: use the path that `pyenv which python3` prints)", bin)
	}
	p.addParts(prefix)
	return nil
}

// addParts never follows a link: one planted in a venv could point at ~/.ssh.
func (p *Plan) addParts(prefix string) {
	for _, part := range pythonParts {
		name := path.Join(prefix, part)
		if target, _, err := p.follow(name); err == nil && target == name {
			p.add(action.Mount{Path: name})
		} else if link, err := os.Readlink(p.host(name)); err == nil && filepath.IsLocal(link) && path.Dir(part) == "." {
			p.add(action.Mount{Path: name, Link: link})
		}
	}
}
