package gate

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
	"slices"

	"cyberbrain/internal/action"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/sandbox"
	"cyberbrain/internal/sandbox/egress"
)

// complete fills in all that the payload leaves to the machine and the policy,
// so that the digest covers it and the person sees it.
func (t *task) complete() error {
	r := t.request
	if t.call.OwnFolder != "" {
		r.Workspace = t.call.OwnFolder
	} else if r.Workspace != "" {
		resolved, err := t.Workspaces.Resolve(r.Workspace)
		if err != nil {
			return &action.FieldError{Key: "workspace", Err: err}
		}
		r.Workspace = resolved
	}
	options := t.policy.SandboxFor(r.Workspace, t.Settings.Python)
	limits := action.DefaultLimits()
	limits.Timeout, limits.Memory = cmp.Or(r.Limits.Timeout, options.Timeout, limits.Timeout), cmp.Or(r.Limits.Memory, options.Memory, limits.Memory)
	var err error
	switch {
	case r.Action.StartsProcess():
		r.Limits = limits
		err = t.completeSandbox(options)
	case r.Action == action.AccessNetwork:
		r.Limits = action.Limits{Timeout: limits.Timeout, FileSize: limits.FileSize}
		fallthrough
	case t.backend.Prepare != nil:
		err = t.backend.Prepare(r, nil)
	}
	return cmp.Or(err, t.checkHosts())
}

func (t *task) completeSandbox(options policy.Sandbox) error {
	if _, err := t.launcher.Bwrap(); err != nil {
		return err
	}
	r := t.request
	r.SearchPath, r.GitName, r.GitEmail = options.Path, options.GitName, options.GitEmail
	machine := &backend.Machine{Python: options.Python, Plan: t.launcher.System()}
	for _, folder := range options.ReadOnly {
		if err := t.mountToolchain(&machine.Plan, folder); err != nil {
			return err
		}
	}
	// A chosen Python is the python3 of shell steps too.
	if options.Python != "" {
		python, err := machine.FindPython(r)
		if err != nil {
			return err
		}
		r.SearchPath = slices.Concat([]string{filepath.Dir(python)}, r.SearchPath)
	}
	if err := t.backend.Prepare(r, machine); err != nil {
		return err
	}
	r.Mounts = machine.Plan.Extra()
	for _, private := range t.Workspaces.Private() {
		if folder := machine.Plan.Exposing(private); folder != "" {
			return hint.With(fmt.Errorf("the sandbox could read %s, which holds cyberbrain's own %s", folder, private),
				"list a narrower folder in read_only, or keep the data directory somewhere else")
		}
	}
	return machine.Plan.Check()
}

func (t *task) mountToolchain(plan *sandbox.Plan, folder string) error {
	err := plan.Add(folder, t.Workspaces.Writable)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return hint.With(fmt.Errorf("read_only folder %s cannot be mounted: %w", folder, err), "correct it in %s", t.Settings.PolicyFile())
}

// checkHosts refuses an address that the proxy would never let through.
func (t *task) checkHosts() error {
	filter := &egress.Filter{Hosts: t.request.HostPatterns(), PrivateHosts: t.policy.PrivateHosts, OwnPort: t.OwnPort}
	for _, host := range filter.Hosts {
		addr, err := netip.ParseAddr(host.Name)
		if host.Name == "localhost" {
			addr, err = netip.AddrFrom4([4]byte{127, 0, 0, 1}), nil
		}
		if err != nil {
			continue
		}
		if why := filter.Objection(host, addr); why != "" {
			return &action.FieldError{Key: "hosts", Err: hint.With(fmt.Errorf("host %s cannot be reached: %s", host, why), "write a local server as an address and port, such as 127.0.0.1:8080")}
		}
	}
	return nil
}

// profile is the sandbox that the completed request shows.
func (t *task) profile() sandbox.Profile {
	p := sandbox.ProfileOf(t.request)
	if t.backend.Binds != nil {
		p.Binds = t.backend.Binds(t.request)
	}
	if t.backend.Worker != nil {
		p.Worker = new(t.backend.Worker(t.request))
		// Python runs the .pth files of its venv as it starts, and that venv may be in a workspace.
		p.Worker.Early = !slices.ContainsFunc(p.Mounts, func(m action.Mount) bool { return t.Workspaces.Writable(m.Path) })
	}
	return p
}
