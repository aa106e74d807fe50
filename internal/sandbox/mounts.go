package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
)

// systemPaths is what everyday programs need, on the layouts we know; absent
// ones are skipped. The rest of /etc stays hidden, since root could read it all.
var systemPaths = []string{
	"/usr", "/nix/store", "/gnu/store", "/run/current-system", "/etc/static",
	"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/ld-musl-*.path", "/etc/localtime", "/etc/os-release",
	"/etc/mime.types", "/etc/protocols", "/etc/services", "/etc/fonts", "/etc/java", "/etc/java-*",
	"/etc/ca-certificates/extracted", "/etc/pki/ca-trust/extracted", "/etc/crypto-policies",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/openssl.cnf",
	"/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf",
}

var systemSearchPath = []string{"/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin", "/run/current-system/sw/bin"}

// Plan is a list of read-only mounts under construction. Links are rebuilt as
// links and only real paths are bound, so no mount destination is ever a link.
type Plan struct {
	// root stands for "/" on the host.
	root   string
	mounts []action.Mount
	system int
}

// SystemPlan returns the mounts that every sandbox has.
func SystemPlan() Plan { return systemPlan("/") }

func systemPlan(root string) Plan {
	p := Plan{root: root}
	etc, _ := os.ReadDir(filepath.Join(root, "etc"))
	for _, pattern := range systemPaths {
		if !strings.Contains(pattern, "*") {
			_ = p.Add(pattern, nil)
			continue
		}
		for _, entry := range etc {
			if ok, _ := path.Match(pattern, "/etc/"+entry.Name()); ok {
				_ = p.Add("/etc/"+entry.Name(), nil)
			}
		}
	}
	p.system = len(p.mounts)
	// Clipped, so that copies of the plan never share what they append.
	p.mounts = slices.Clip(p.mounts)
	return p
}

// Extra returns the mounts added since SystemPlan.
func (p *Plan) Extra() []action.Mount { return p.mounts[p.system:] }

// Add makes name readable inside under the same name. It refuses to go through a
// link at a writable path, since a step could point that anywhere.
func (p *Plan) Add(name string, writable func(string) bool) error {
	target, links, err := p.follow(name)
	if err != nil {
		return err
	}
	for _, link := range links {
		if writable != nil && writable(link.Path) {
			return fmt.Errorf("it goes through the link %s, which is in a workspace", link.Path)
		}
	}
	p.add(append(links, action.Mount{Path: target})...)
	return nil
}

func (p *Plan) add(mounts ...action.Mount) {
	for _, m := range mounts {
		if p.Exposing(m.Path) != "" || slices.Contains(p.mounts, m) {
			continue
		}
		if m.Link == "" {
			// A folder brings along whatever was added from inside it.
			extra := slices.DeleteFunc(slices.Clone(p.Extra()), func(old action.Mount) bool { return p.system > 0 && action.Within(old.Path, m.Path) })
			p.mounts = slices.Concat(p.mounts[:p.system], extra)
		}
		p.mounts = append(p.mounts, m)
	}
}

// Exposing returns the mounted folder through which a real path is readable, or "".
func (p *Plan) Exposing(name string) string {
	for _, m := range p.mounts {
		if m.Link == "" && action.Within(name, m.Path) {
			return m.Path
		}
	}
	return ""
}

// follow resolves name as the kernel would, noting each link on the way.
func (p *Plan) follow(name string) (target string, links []action.Mount, err error) {
	target = "/"
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		next := path.Join(target, rest[0])
		rest = rest[1:]
		if next == target {
			continue
		}
		info, err := os.Lstat(p.host(next))
		if err != nil {
			return "", nil, err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			target = next
			continue
		}
		link, err := os.Readlink(p.host(next))
		if err != nil {
			return "", nil, err
		}
		if links = append(links, action.Mount{Path: next, Link: link}); len(links) > 40 {
			return "", nil, fmt.Errorf("%s: too many levels of symbolic links", name)
		}
		if path.IsAbs(link) {
			target = "/"
		}
		rest = append(strings.Split(link, "/"), rest...)
	}
	return target, links, nil
}

func (p *Plan) host(name string) string { return filepath.Join(p.root, name) }

// Check refuses extra mounts that would cover one of the sandbox's own places,
// or lie beneath the workspace, where code could redirect them.
func (p *Plan) Check() error {
	for _, m := range p.Extra() {
		clash := slices.ContainsFunc([]string{action.WorkspaceDir, RunDir, "/proc", "/sys", "/dev"}, func(own string) bool { return action.Overlap(m.Path, own) })
		if clash || slices.ContainsFunc([]string{"/tmp", "/etc", HomeDir}, func(own string) bool { return action.Within(own, m.Path) }) {
			return hint.With(fmt.Errorf("%s cannot be mounted: the sandbox keeps that place for itself", m.Path), "name a narrower folder, or move it")
		}
	}
	return nil
}

// LookPath finds a program as the sandbox's shell would, given these folders
// in front of the system's.
func (p *Plan) LookPath(program string, first []string) (string, error) {
	for _, dir := range slices.Concat(first, systemSearchPath) {
		if target, _, err := p.follow(path.Join(dir, program)); err == nil && p.isProgram(target) {
			return path.Join(dir, program), nil
		}
	}
	return "", errors.New(program + " is not installed in the system's folders")
}

func (p *Plan) isProgram(target string) bool {
	info, err := os.Stat(p.host(target))
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
