package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/gate/gatetest"
)

// machine is a user with an empty home, and so the default data directory.
type machine struct {
	t          *testing.T
	home, data string
	env        []string
}

func newMachine(t *testing.T) *machine {
	home := t.TempDir()
	return &machine{t, home, filepath.Join(home, ".local/share/cyberbrain"), []string{quickExit, "HOME=" + home, "PATH=" + os.Getenv("PATH")}}
}

// screen is a process's output, safe to read while it runs.
type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

type process struct {
	*exec.Cmd
	t      *testing.T
	screen screen
}

func (m *machine) startProgram(name string, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(m.t.Context(), name, args...), t: m.t}
	p.Dir, p.Env, p.Stdout, p.Stderr, p.WaitDelay = m.home, m.env, &p.screen, &p.screen, time.Second
	require.NoError(m.t, p.Start())
	return p
}

func (m *machine) start(args ...string) *process { return m.startProgram("cyberbrain", args...) }

func (m *machine) run(args ...string) string {
	m.t.Helper()
	return m.start(args...).exit(0)
}

// exit waits for the process, requires its exit code, and returns its output.
func (p *process) exit(code int) string {
	p.t.Helper()
	got := exitCode(p.Wait())
	require.Equal(p.t, code, got, "%v printed:\n%s", p.Args, &p.screen)
	return p.screen.String()
}

// await waits for output, and returns the last group of the match.
func (p *process) await(pattern string) string {
	p.t.Helper()
	var match []string
	require.Eventually(p.t, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.screen.String())
		return match != nil
	}, gatetest.Patience, 5*time.Millisecond, "no %s in:\n%s", pattern, &p.screen)
	return match[len(match)-1]
}

func (p *process) request() string { return p.await(`approvals approve (\w{8})`) }

// chain writes the roadmap "demo": shell steps s1, s2... in the workspace "demo", each after the last.
func (m *machine) chain(codes ...string) {
	var steps []map[string]any
	for i, code := range codes {
		step := map[string]any{"id": fmt.Sprint("s", i+1), "role": "coder", "description": "d",
			"payload": map[string]any{"action": "execute_shell", "workspace": "demo", "code": code}}
		if i > 0 {
			step["depends_on"] = []string{fmt.Sprint("s", i)}
		}
		steps = append(steps, step)
	}
	encoded, err := json.Marshal(map[string]any{"demo": map[string]any{"id": "demo", "name": "demo", "steps": steps}})
	require.NoError(m.t, err)
	gatetest.Write(m.t, m.data+"/roadmaps.json", string(encoded))
	require.NoError(m.t, os.MkdirAll(m.file(""), 0o755))
}

func (m *machine) file(name string) string { return filepath.Join(m.data, "workspaces/demo", name) }
func (m *machine) grant()                  { m.run("approvals", "grant", "--roadmap", "demo", "--yes") }
func (m *machine) startRun(more ...string) *process {
	return m.start(append([]string{"run", "--id", "demo", "--scopes", "shell"}, more...)...)
}

func TestQuickstartAsWritten(t *testing.T) {
	m := newMachine(t)
	var waiting *process
	var shown string
	for _, block := range regexp.MustCompile("(?s)```(sh|text)\n(.*?)```").FindAllStringSubmatch(gatetest.Read(t, "../../docs/quickstart.md"), -1) {
		switch script := block[2]; {
		case block[1] == "text":
			if waiting != nil {
				shown, waiting = waiting.exit(0), nil
			}
			assert.Contains(t, shown, script)
		case strings.Contains(script, "# this waits"):
			waiting = m.startProgram("sh", "-ec", script)
		default:
			if waiting != nil {
				script = strings.ReplaceAll(script, " ID", " "+waiting.request())
			}
			shown = m.startProgram("sh", "-ec", script).exit(0)
		}
	}
	assert.Nil(t, waiting)
	assert.Equal(t, "executed", gatetest.Read(t, m.file("ran.txt")))
	info, err := os.Stat(m.data)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
}

func TestASignalEndsEveryDescendantAndNeverExitsZero(t *testing.T) {
	for signal, code := range map[syscall.Signal]int{syscall.SIGTERM: 130, syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			m, marker := newMachine(t), rand.Text()
			m.chain(`trap 'exit 0' TERM INT; setsid sh -c 'echo up; sleep 60; :' `+marker+` & wait`, "touch later")
			m.grant()
			run := m.startRun()
			run.await(`s1 \| up`)
			require.NotEmpty(t, gatetest.Processes(marker))
			require.NoError(t, run.Process.Signal(signal))
			assert.NotContains(t, run.exit(code), "completed")
			assert.Eventually(t, func() bool { return len(gatetest.Processes(marker)) == 0 }, time.Second, 10*time.Millisecond)
			assert.NoFileExists(t, m.file("later"))
		})
	}
}

func TestARequestDiesWithItsRun(t *testing.T) {
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		m := newMachine(t)
		m.chain("touch ran")
		run := m.startRun()
		id := run.request()
		require.NoError(t, run.Process.Signal(signal))
		if output := run.exit(code); signal == syscall.SIGINT {
			assert.Contains(t, output, "Approval cancelled/expired for action 'execute_shell'")
		}
		assert.Contains(t, m.start("approvals", "approve", id).exit(1), "was cancelled")
		assert.Contains(t, m.run("approvals", "pending"), "No pending approvals")
		assert.NoFileExists(t, m.file("ran"))
	}
}

func TestAfterAKillEachCompletedStepHasRunOnce(t *testing.T) {
	m := newMachine(t)
	m.chain("echo 1 >>log", "echo 2 >>log", "echo up; test -e go || sleep 60", "echo 4 >>log")
	m.grant()
	run := m.startRun()
	run.await(`s3 \| up`)
	require.NoError(t, run.Process.Kill())
	run.exit(-1)
	gatetest.Write(t, m.file("go"), "")
	assert.Contains(t, m.run("status", "--id", "demo"), "in flight")

	// The grant no longer covers it, however often that is tried.
	for range 2 {
		assert.Regexp(t, `Approval cancelled/expired.*in flight`, m.startRun("--approval-timeout", "0").exit(1))
	}
	run = m.startRun()
	m.run("approvals", "approve", run.request())
	assert.Contains(t, run.exit(0), "completed: 2 step(s) executed")
	assert.Equal(t, "1\n2\n4\n", gatetest.Read(t, m.file("log")))
	assert.Contains(t, m.run("approvals", "history"), "interrupted")
	m.run("audit", "verify")
}

func TestColdStartsAtOnce(t *testing.T) {
	m := newMachine(t)
	var roadmaps []string
	for i := range 32 {
		roadmaps = append(roadmaps, fmt.Sprintf(`"r%d": {"id": "r%[1]d", "name": "n", "steps": [{"id": "s", "role": "coder", "description": "d", "payload": {"action": "audit_log"}}]}`, i))
	}
	gatetest.Write(t, m.data+"/roadmaps.json", "{"+strings.Join(roadmaps, ",\n")+"}")
	var runs []*process
	for i := range 32 {
		runs = append(runs, m.start("run", "--id", fmt.Sprint("r", i), "--scopes", "audit"))
	}
	for _, run := range runs {
		assert.NotContains(t, run.exit(0), "warning")
	}
	assert.Equal(t, 64, strings.Count(gatetest.Read(t, m.data+"/roadmaps.json"), `"completed"`))
	assert.Contains(t, m.run("audit", "verify"), "160 entries")
}

func TestShowPrintsAllOfARequestInertly(t *testing.T) {
	m := newMachine(t)
	code := strings.Repeat("echo "+strings.Repeat("long ", 60)+"\n", 199) + "rm x # \x1b[2K\r\u202elast"
	m.chain(code)
	run := m.startRun()
	shown := m.run("approvals", "show", run.request())
	assert.Equal(t, 199*60, strings.Count(shown, "long "))
	assert.Contains(t, shown, `200 | rm x # \x1b[2K\r\u202elast`)
	m.run("approvals", "deny", run.request())
	run.exit(1)
	assert.Contains(t, m.run("approvals", "show", run.request()), `200 | rm x`)
}

func TestAReaderThatStallsDoesNotFailAStep(t *testing.T) {
	m := newMachine(t)
	m.chain("head -c 20000000 /dev/zero | tr '\\0' x", "touch later")
	m.grant()
	shown := m.startProgram("sh", "-c", `cyberbrain run --id demo --scopes shell | { until test -e "$0"; do sleep 0.05; done; tail -n 5 | cut -c1-200; }`, m.file("later")).exit(0)
	assert.Contains(t, shown, "bytes of output were not shown")
	assert.Contains(t, shown, "completed: 2 step(s)")
}

func TestResumeFollowsWhatReallyRan(t *testing.T) {
	m := newMachine(t)
	file := m.data + "/roadmaps.json"
	rewrite := func(text string) string {
		gatetest.Write(t, file, text)
		m.grant()
		run := m.startRun()
		_ = run.Wait()
		return run.await(`completed: \d|nothing ran`)
	}
	m.chain("echo 1", "echo 2")
	assert.Equal(t, "completed: 2", rewrite(gatetest.Read(t, file)))
	both := gatetest.Read(t, file)
	assert.Equal(t, "nothing ran", rewrite(strings.ReplaceAll(both, `"workspace":"demo"`, `"workspace":"`+m.file("")+`"`)))
	m.chain("echo 3")
	assert.Equal(t, "completed: 1", rewrite(gatetest.Read(t, file)))
	assert.Equal(t, "completed: 2", rewrite(both), "a step that comes back marked completed")
}
