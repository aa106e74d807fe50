package sandbox

import (
	"fmt"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/units"
)

const appArmorFix = `allow user namespaces for bwrap alone, with this profile:

sudo tee /etc/apparmor.d/bwrap <<'END'
abi <abi/4.0>,
include <tunables/global>
profile bwrap %s flags=(unconfined) {
  userns,
}
END
sudo apparmor_parser -r /etc/apparmor.d/bwrap`

func unavailable(next, format string, args ...any) error {
	return hint.With(fmt.Errorf("%w: %s", ErrUnavailable, fmt.Sprintf(format, args...)), "%s", next)
}

// diagnose turns what bwrap said as it failed into a cause and a fix. kernel is
// the kernel's release string.
func diagnose(bwrap, said, kernel string) error {
	said = strings.TrimSpace(said)
	switch {
	case strings.HasSuffix(kernel, "-Microsoft"):
		return unavailable("convert the distribution with: wsl --set-version <name> 2", "WSL1 has no user namespaces (%s)", said)
	case strings.Contains(said, "Unknown option"):
		return unavailable("install bubblewrap 0.8.0 or later", "%s is too old: it lacks an option that the sandbox needs (%s)", bwrap, said)
	case mentions(said, "RTM_NEWADDR", "uid map: Permission denied"):
		err := unavailable("", "AppArmor stops Bubblewrap from using user namespaces, as it does on Ubuntu 24.04 and later (%s)", said)
		return hint.WithBlock(err, fmt.Sprintf(appArmorFix, bwrap))
	case mentions(said, "mount proc", "mounting proc"):
		return unavailable("start the container with --security-opt systempaths=unconfined (Docker) or --security-opt unmask=ALL (Podman)",
			"this container masks parts of /proc, so the sandbox cannot mount its own (%s)", said)
	case mentions(said, "new namespace"):
		return unavailable("check the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone; in a container, its seccomp profile must allow them",
			"this system does not let you create user namespaces (%s)", said)
	}
	return unavailable("run: cyberbrain doctor check", "Bubblewrap did not start (%s)", said)
}

func mentions(s string, phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.Contains(strings.ToLower(s), strings.ToLower(phrase)) {
			return true
		}
	}
	return false
}

// limitHit names the limit behind a failure. Only a cgroup knows for certain
// (hit); an rlimit shows as an ordinary error, so the rest is read from stderr.
func limitHit(l action.Limits, hit Bounds, code int, stderr string) string {
	const killedByFileSize = 128 + 25
	memory := fmt.Sprintf("the memory limit of %s", units.Size(l.Memory))
	processes := fmt.Sprintf("the limit of %d processes", l.Processes)
	switch {
	case hit.Memory:
		return "hit " + memory
	case hit.Processes:
		return "hit " + processes
	case code == 0:
		return ""
	case code == killedByFileSize || mentions(stderr, "File too large", "File size limit exceeded"):
		return fmt.Sprintf("probably hit the limit of %s a file", units.Size(l.FileSize))
	case mentions(stderr, "MemoryError", "Cannot allocate memory", "out of memory", "memory exhausted", "bad_alloc", "memory allocation", "Out of space"):
		return "probably hit " + memory
	case mentions(stderr, "can't start new thread"):
		return fmt.Sprintf("probably hit %s, or %s", memory, processes)
	case mentions(stderr, "Resource temporarily unavailable", "Cannot fork"):
		return "probably hit " + processes
	case mentions(stderr, "No space left on device"):
		return fmt.Sprintf("probably hit the limit of %s in /tmp, or the disk is full", units.Size(l.Tmp))
	}
	return ""
}
