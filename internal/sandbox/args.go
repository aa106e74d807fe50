package sandbox

import (
	"slices"
	"strconv"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/text"
)

// etcFiles stand in for the host's, which would list its users and machines.
var etcFiles = []struct{ path, content string }{
	{"/etc/passwd", "sandbox:x:1000:1000:sandbox:" + HomeDir + ":/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n"},
	{"/etc/group", "sandbox:x:1000:\nnogroup:x:65534:\n"},
	{"/etc/hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n"},
}

// arguments returns bwrap's options for a profile. Descriptors from firstFile
// on hold etcFiles.
func arguments(system []action.Mount, p Profile, firstFile int) []string {
	args := []string{
		"--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--uid", "1000", "--gid", "1000",
		"--hostname", "sandbox", "--new-session", "--die-with-parent", "--clearenv",
		"--proc", "/proc", "--dev", "/dev",
	}
	tmpfs := func(dir string, size int64) {
		args = append(args, "--size", strconv.FormatInt(size, 10), "--tmpfs", dir)
	}
	// bwrap's own process leads to its binary on the host, whose owner could chmod it from inside.
	tmpfs("/proc/1", 4096)
	tmpfs("/tmp", p.Limits.Tmp)
	tmpfs("/dev/shm", p.Limits.Tmp)
	tmpfs(HomeDir, p.Limits.Tmp)
	tmpfs(RunDir, 8*action.MaxCode)
	for i, file := range etcFiles {
		args = append(args, "--perms", "0444", "--file", strconv.Itoa(firstFile+i), file.path)
	}
	for _, m := range slices.Concat(system, p.Mounts) {
		if m.Link != "" {
			args = append(args, "--symlink", m.Link, m.Path)
		} else {
			args = append(args, "--ro-bind", m.Path, m.Path)
		}
	}
	for _, b := range p.Binds {
		if b.Host == "" {
			tmpfs(b.Inside, p.Limits.Tmp)
		} else {
			args = append(args, map[bool]string{false: "--ro-bind", true: "--bind"}[b.Writable], b.Host, b.Inside)
		}
	}
	if p.Workspace == "" {
		tmpfs(action.WorkspaceDir, p.Limits.Tmp)
	} else {
		args = append(args, "--bind", p.Workspace, action.WorkspaceDir)
	}
	// / and /dev would be writable memory without a size. A writable /proc lets
	// root set the host's sysctls, which needs no capability.
	return append(args, "--remount-ro", "/", "--remount-ro", "/dev", "--remount-ro", "/proc", "--chdir", action.WorkspaceDir)
}

func searchPath(first []string) string {
	return "PATH=" + strings.Join(slices.Concat(first, systemSearchPath), ":")
}

// launchScript is what the waiting shell reads. The braces make it parse the
// whole before it runs any, so a script cut short by a crash does nothing.
func launchScript(env, argv []string, redirections string) string {
	fixed := []string{"HOME=" + HomeDir, "USER=sandbox", "LOGNAME=sandbox", "LANG=C.UTF-8", "TERM=dumb", "PYTHONUNBUFFERED=1", "PYTHONDONTWRITEBYTECODE=1"}
	return "{ export " + text.Command(slices.Concat(fixed, env)...) + "; exec " + text.Command(argv...) + " 4<&- " + redirections + "\n}\n"
}

// workOrder is what a Worker reads.
func workOrder(env, argv []string) string {
	order := strings.Join(slices.Concat(env, []string{""}, argv, []string{""}), "\x00")
	return strconv.Itoa(len(order)) + "\n" + order
}
