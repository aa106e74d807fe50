package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cyberbrain/internal/action"
)

const cgroupPrefix = "cyberbrain-"

// cgroup is a folder in which these controllers work.
type cgroup struct {
	dir string
	Bounds
	unified bool
}

type cgroups []cgroup

// cgroupParents are the places where this process may make cgroups.
var cgroupParents = sync.OnceValue(func() cgroups {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	parents := findCgroupParents("/sys/fs/cgroup", string(membership))
	for _, parent := range parents {
		sweep(parent.dir)
	}
	return parents
})

func findCgroupParents(mount, membership string) cgroups {
	var found cgroups
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		controllers, dir := strings.Split(fields[1], ","), path.Join(mount, fields[1], fields[2])
		if fields[1] == "" {
			// In version 2 a cgroup with processes cannot hand controllers down, so ours goes beside it.
			dir = path.Join(mount, path.Dir(fields[2]))
			enabled, _ := os.ReadFile(path.Join(dir, "cgroup.subtree_control"))
			controllers = strings.Fields(string(enabled))
		}
		bounds := Bounds{Memory: slices.Contains(controllers, "memory"), Processes: slices.Contains(controllers, "pids")}
		if bounds != (Bounds{}) && unix.Access(dir, unix.W_OK) == nil {
			found = append(found, cgroup{dir, bounds, fields[1] == ""})
		}
	}
	return found
}

// sweep removes what a killed cyberbrain left. One still in use cannot be removed.
func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscanf(entry.Name(), cgroupPrefix+"%d-", &pid); err == nil && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			_ = unix.Rmdir(path.Join(dir, entry.Name()))
		}
	}
}

// confine moves a process into new cgroups, wherever that works.
func confine(pid int, l action.Limits) cgroups {
	var made cgroups
	for _, c := range cgroupParents() {
		c.dir = path.Join(c.dir, fmt.Sprintf("%s%d-%d", cgroupPrefix, os.Getpid(), pid))
		if os.Mkdir(c.dir, 0o755) != nil {
			continue
		}
		switch {
		case c.Memory && c.unified:
			c.Memory = c.set("memory.max", l.Memory)
			c.set("memory.swap.max", 0)
		case c.Memory:
			c.Memory = c.set("memory.limit_in_bytes", l.Memory)
			c.set("memory.memsw.limit_in_bytes", l.Memory)
		}
		c.Processes = c.Processes && c.set("pids.max", l.Processes)
		if !c.set("cgroup.procs", int64(pid)) {
			c.Bounds = Bounds{}
		}
		made = append(made, c)
	}
	return made
}

func (c cgroup) set(file string, value int64) bool {
	return os.WriteFile(path.Join(c.dir, file), []byte(strconv.FormatInt(value, 10)), 0o644) == nil
}

// counted reports whether a counter in one of the cgroup's files is above zero.
func (c cgroup) counted(file, counter string) bool {
	content, _ := os.ReadFile(path.Join(c.dir, file))
	for line := range strings.Lines(string(content)) {
		if count, ok := strings.CutPrefix(strings.TrimSpace(line), counter+" "); ok {
			return count != "0"
		}
	}
	return false
}

func (all cgroups) bounds() (b Bounds) {
	for _, c := range all {
		b.Memory, b.Processes = b.Memory || c.Memory, b.Processes || c.Processes
	}
	return b
}

func (all cgroups) hit() (b Bounds) {
	for _, c := range all {
		b.Memory = b.Memory || c.Memory && (c.counted("memory.events", "oom_kill") || c.counted("memory.oom_control", "oom_kill"))
		b.Processes = b.Processes || c.Processes && c.counted("pids.events", "max")
	}
	return b
}

func (all cgroups) remove() {
	for _, c := range all {
		// A process that has just died can keep its cgroup busy for a moment.
		for tries := 0; errors.Is(unix.Rmdir(c.dir), unix.EBUSY) && tries < 50; tries++ {
			time.Sleep(time.Millisecond)
		}
	}
}
