package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// bare is the least that a usable Bubblewrap sandbox needs.
func bare(program ...string) []string {
	args := []string{"bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev"}
	for _, dir := range []string{"/bin", "/lib", "/lib64"} {
		if target, err := os.Readlink(dir); err == nil {
			args = append(args, "--symlink", target, dir)
		} else {
			args = append(args, "--ro-bind-try", dir, dir)
		}
	}
	return append(args, program...)
}

func barePython() []string { return bare("/usr/bin/python3", "-I", "-c", "pass") }

// site is a data directory with a workspace "w".
type site struct {
	binary, dir string
}

type payload = map[string]any

func (b *bench) newSite(steps ...payload) site {
	s := site{b.binary, must(os.MkdirTemp(b.scratch, ""))}
	check(os.MkdirAll(s.workspace(), 0o755))
	list := make([]payload, len(steps))
	for i, step := range steps {
		list[i] = payload{"id": fmt.Sprint("s", i), "role": "coder", "description": "benchmark", "status": "pending", "payload": step}
	}
	s.write("roadmaps.json", string(must(json.Marshal(payload{"b": payload{"id": "b", "name": "b", "status": "pending", "steps": list}}))))
	return s
}

func (s site) workspace() string { return filepath.Join(s.dir, "workspaces", "w") }

func (s site) write(name, content string) {
	check(os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o755))
	check(os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o644))
}

func (s site) command(args ...string) []string {
	return append([]string{s.binary, "--data-dir", s.dir}, args...)
}

func (s site) run() []string {
	return s.command("run", "--id", "b", "--scopes", "python,shell", "--restart")
}

func (s site) granted() site {
	timed(s.command("approvals", "grant", "--roadmap", "b", "--yes"))
	return s
}

func output(argv ...string) string {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	return string(must(cmd.Output()))
}

// timed runs a whole process, and returns its time in milliseconds.
func timed(argv []string) float64 {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	start := time.Now()
	check(cmd.Run())
	return since(start)
}

func since(start time.Time) float64 { return float64(time.Since(start)) / float64(time.Millisecond) }

func process(argv []string) func() float64 { return func() float64 { return timed(argv) } }

// medians takes turns between the measures, so that noise falls on all alike.
func medians(rounds int, measures ...func() float64) []float64 {
	samples := make([][]float64, len(measures))
	for round := range rounds + 1 {
		for i, measure := range measures {
			if sample := measure(); round > 0 { // the first round warms the caches
				samples[i] = append(samples[i], sample)
			}
		}
	}
	result := make([]float64, len(measures))
	for i := range samples {
		slices.Sort(samples[i])
		result[i] = samples[i][rounds/2]
	}
	return result
}

// memoryOf reads a line such as VmHWM of a live process, in MB; 0 once it is gone.
func memoryOf(pid int, name string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, found := strings.Cut(string(status), name+":")
	if !found {
		return 0
	}
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) * 1024 / 1e6
}

// peakMemory runs a process and returns its peak resident memory in MB. Its
// rusage would not do: that starts from the peak of the parent that forked it.
func peakMemory(argv []string, every time.Duration) (peak float64) {
	cmd := exec.Command(argv[0], argv[1:]...)
	check(cmd.Start())
	for now := memoryOf(cmd.Process.Pid, "VmHWM"); now > 0; now = memoryOf(cmd.Process.Pid, "VmHWM") {
		peak = now
		time.Sleep(every)
	}
	check(cmd.Wait())
	return peak
}

// cpuTime sums the time that the threads of a live process have run.
func cpuTime(pid int) (total time.Duration) {
	for _, name := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		total += time.Duration(must(strconv.ParseInt(strings.Fields(string(must(os.ReadFile(name))))[0], 10, 64)))
	}
	return total
}
