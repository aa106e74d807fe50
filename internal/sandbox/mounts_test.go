package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/action"
)

// tree builds a root from lines of "file" or "link -> target".
func tree(t *testing.T, lines ...string) string {
	root := t.TempDir()
	for _, line := range lines {
		name, target, isLink := strings.Cut(line, " -> ")
		name = filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if isLink {
			require.NoError(t, os.Symlink(target, name))
		} else {
			require.NoError(t, os.WriteFile(name, nil, 0o755))
		}
	}
	return root
}

func spell(mounts []action.Mount) (lines []string) {
	for _, m := range mounts {
		lines = append(lines, strings.TrimSuffix(m.Path+" -> "+m.Link, " -> "))
	}
	return lines
}

func TestSystemPlans(t *testing.T) {
	for name, layout := range map[string]struct{ has, want []string }{
		"merged usr": {
			[]string{"/usr/bin/sh", "/usr/lib/libc.so", "/bin -> usr/bin", "/lib -> usr/lib", "/lib32 -> usr/lib32", "/etc/shadow",
				"/etc/ssl/certs/ca.crt", "/etc/ssl/private/key", "/etc/alternatives/awk -> /usr/bin/mawk", "/etc/java-17/x"},
			[]string{"/usr", "/bin -> usr/bin", "/lib -> usr/lib", "/etc/alternatives", "/etc/java-17", "/etc/ssl/certs"},
		},
		"split usr": {
			[]string{"/usr/bin/env", "/bin/sh", "/lib/libc.so", "/lib64/ld.so", "/etc/localtime -> /gone"},
			[]string{"/usr", "/bin", "/lib", "/lib64"},
		},
		"NixOS": {
			[]string{"/nix/store/bash/bin/sh", "/nix/store/system/sw/bin/sh -> /nix/store/bash/bin/sh", "/nix/store/etc/zone", "/usr/bin/env -> /nix/store/gone",
				"/bin/sh -> /nix/store/bash/bin/sh", "/run/current-system -> /nix/store/system", "/etc/static -> /nix/store/etc",
				"/etc/localtime -> /etc/static/zone", "/etc/services -> /etc/static/gone", "/lib64 -> /lib64"},
			[]string{"/usr", "/nix/store", "/run/current-system -> /nix/store/system", "/etc/static -> /nix/store/etc", "/bin", "/etc/localtime -> /etc/static/zone"},
		},
		"Fedora": {
			[]string{"/usr/bin/sh", "/etc/ssl/certs -> ../pki/tls/certs", "/etc/pki/tls/private/key", "/etc/pki/ca-trust/extracted/pem/all.pem",
				"/etc/pki/tls/certs/ca-bundle.crt -> /etc/pki/ca-trust/extracted/pem/all.pem", "/etc/pki/tls/cert.pem -> /etc/pki/ca-trust/extracted/pem/all.pem"},
			[]string{"/usr", "/etc/ssl/certs -> ../pki/tls/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust/extracted",
				"/etc/pki/tls/cert.pem -> /etc/pki/ca-trust/extracted/pem/all.pem"},
		},
		"Arch": {
			[]string{"/usr/bin/sh", "/etc/ca-certificates/extracted/all.pem", "/etc/ssl/cert.pem -> ../ca-certificates/extracted/all.pem",
				"/etc/ssl/certs/ca-certificates.crt -> ../../ca-certificates/extracted/all.pem"},
			[]string{"/usr", "/etc/ssl/certs", "/etc/ca-certificates/extracted", "/etc/ssl/cert.pem -> ../ca-certificates/extracted/all.pem"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := systemPlan(tree(t, layout.has...))
			assert.ElementsMatch(t, layout.want, spell(plan.mounts))
			_, err := plan.LookPath("sh", nil)
			assert.NoError(t, err)
			for _, m := range plan.mounts {
				if target, _, _ := plan.follow(m.Path); m.Link == "" {
					assert.Equal(t, m.Path, target, "a mount destination is a link")
				}
			}
		})
	}
}

func TestExtraMountsStayOffTheSandboxesOwnPlaces(t *testing.T) {
	root := tree(t, "/usr/bin/sh", "/workspace/tool/x", "/proc/x", "/tmp/tool/x", "/etc/x", "/home/x")
	for name, allowed := range map[string]bool{"/": false, "/workspace/tool": false, "/proc": false, "/tmp": false, "/etc": false, "/home": false, "/tmp/tool": true} {
		plan := systemPlan(root)
		require.NoError(t, plan.Add(name, nil))
		assert.Equal(t, allowed, plan.Check() == nil, name)
	}
}

func TestWSL1IsNamed(t *testing.T) {
	const said = "bwrap: Creating new namespace failed: Invalid argument"
	assert.ErrorContains(t, diagnose("/usr/bin/bwrap", said, "4.4.0-19041-Microsoft"), "WSL1")
	assert.ErrorContains(t, diagnose("/usr/bin/bwrap", said, "5.15.167.4-microsoft-standard-WSL2"), "does not let you create user namespaces")
}
