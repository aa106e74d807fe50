package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"cyberbrain/internal/gate/gatetest"
	"cyberbrain/internal/model/modeltest"
)

var (
	kills = flag.Int("kills", 18, "how many times the crash test kills")
	seed  = flag.Uint64("seed", 1, "the seed of the crash test")
)

const tickAgent = `from agents.basic_agent import BasicAgent
from utils.azure_file_storage import AzureFileStorageManager
class Tick(BasicAgent):
    name, metadata = "Tick", {"description": "d"}
    def perform(self):
        AzureFileStorageManager().update_json(lambda old: {**old, str(len(old)): "tick"})
        return "done"
`

// crash kills processes of one machine at random moments.
type crash struct {
	*machine
	*rand.Rand
}

// kill ends p within a span. Short waits are likelier, since most happens early.
func (c crash) kill(p *process, span time.Duration) {
	time.Sleep(time.Duration(c.Float64() * c.Float64() * float64(span)))
	_ = p.Process.Kill() // it may have ended
	_ = p.Wait()
}

func (c crash) aRun() {
	run := c.startRun("--restart")
	if c.IntN(3) > 0 {
		c.run("approvals", "approve", run.request())
	}
	c.kill(run, 60*time.Millisecond)
}

func (c crash) anApprover() {
	run := c.startRun("--restart")
	id := run.request()
	c.kill(c.start("approvals", "approve", id), 30*time.Millisecond)
	_ = c.start("approvals", "approve", id).Wait() // too late, if the first got through
	run.exit(0)
}

func (c crash) aServer() {
	server := c.start("serve", "--port", "0")
	if c.IntN(3) > 0 {
		url := server.await(`at (http://\S+)`) + "/chat"
		go func() {
			if response, err := http.Post(url, "application/json", strings.NewReader(`{"user_input": "call Tick {}"}`)); err == nil {
				response.Body.Close()
			}
		}()
		c.run("approvals", "approve", server.request())
	}
	c.kill(server, 100*time.Millisecond)
}

// requireNoOrphans waits for all that the dead left to us, their subreaper.
func requireNoOrphans(t *testing.T) {
	require.Eventually(t, func() bool {
		_, err := unix.Wait4(-1, nil, unix.WNOHANG, nil)
		return errors.Is(err, unix.ECHILD)
	}, gatetest.Patience, time.Millisecond, "a process is left")
}

// starts requires that each start spent an approval of its own, and counts them.
func (m *machine) starts() (count int) {
	require.Contains(m.t, m.run("audit", "verify"), "verifies")
	unspent := map[string]int{}
	for line := range strings.Lines(m.run("audit", "export")) {
		var entry gatetest.Entry
		if json.Unmarshal([]byte(line), &entry) != nil {
			continue // a remark on stderr
		}
		switch before, seen := unspent[entry.Request]; entry.Event {
		case "approved":
			require.False(m.t, seen, "%s was approved twice", entry.Request)
			unspent[entry.Request] = 1
		case "started":
			require.Equal(m.t, 1, before, "%s started with no approval to spend", entry.Request)
			unspent[entry.Request], count = 0, count+1
		}
	}
	return count
}

func ticks(path string) int {
	content, _ := os.ReadFile(path) // missing until the first tick
	return strings.Count(string(content), "tick")
}

func TestKillsAtRandomMoments(t *testing.T) {
	require.NoError(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	defer func() { require.NoError(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)) }()
	c := crash{newMachine(t), rand.New(rand.NewPCG(*seed, 0))}
	c.env = append(c.env, modeltest.New(t).AsModel())
	c.chain("echo tick >> ran; sleep 600 & sleep 0.01")
	gatetest.Write(t, c.data+"/brainstem/agents/tick_agent.py", tickAgent)
	c.anApprover()
	started, ran := c.starts(), 1
	var reached [3]int
	whole := func() string {
		return regexp.MustCompile(`"status": ?"\w+",? ?|, ?"status": ?"\w+"`).ReplaceAllString(gatetest.Read(t, c.data+"/roadmaps.json"), "")
	}
	roadmaps := whole()
	for i := range *kills {
		[]func(){c.aRun, c.anApprover, c.aServer}[i%3]()
		requireNoOrphans(t)
		require.True(t, json.Valid([]byte(gatetest.Read(t, c.data+"/roadmaps.json"))), "kill %d broke roadmaps.json", i)
		require.Equal(t, roadmaps, whole(), "kill %d changed more than statuses", i)
		nowStarted, nowRan := c.starts(), ticks(c.file("ran"))+ticks(c.data+"/brainstem/.brainstem_data/shared_memories/memory.json")
		require.LessOrEqual(t, nowRan-ran, nowStarted-started, "kill %d: code ran with no entry", i)
		require.GreaterOrEqual(t, nowRan, ran, "kill %d lost data", i)
		reached[i%3] += nowStarted - started
		started, ran = nowStarted, nowRan
	}
	t.Logf("%d kills, %d starts (by victim: %v), %d ran", *kills, started, reached, ran)
	if *kills >= 100 { // a few may all come early, on a slow machine
		require.NotContains(t, reached, 0, "one kind of victim never got as far as running code")
	}
}

func TestManyRunsAndApproversShareOneStore(t *testing.T) {
	m := newMachine(t)
	var runs, approvers []*process
	for i := range 32 {
		m.run("plan", "--id", fmt.Sprint("r", i), "--shell", "echo tick >> ran", "--workspace", []string{"demo", fmt.Sprint("w", i)}[i%2])
	}
	for i := range 32 {
		runs = append(runs, m.start("run", "--id", fmt.Sprint("r", i), "--scopes", "shell"))
	}
	for range 8 {
		approvers = append(approvers, m.startProgram("sh", "-c", `until [ -e stop ]; do
			for id in $(cyberbrain approvals pending | grep -o '^[0-9a-f]\{8\}' | shuf -n 2); do cyberbrain approvals approve "$id"; done
			sleep 0.1; done`))
	}
	for _, run := range runs {
		run.exit(0)
	}
	gatetest.Write(t, m.home+"/stop", "")
	for _, approver := range approvers {
		require.NotRegexp(t, "locked|busy|cannot use", approver.exit(0))
	}
	require.Equal(t, 32, m.starts())
	require.Equal(t, 16, ticks(m.file("ran")))
	require.Equal(t, 64, strings.Count(gatetest.Read(t, m.data+"/roadmaps.json"), `"completed"`))
}

// A real bwrap strands its child in about one kill of a thousand. This one always does.
func TestAKillLeavesNoHalfStartedSandbox(t *testing.T) {
	m := newMachine(t)
	marker := fmt.Sprint("600.", os.Getpid())
	gatetest.Write(t, m.home+"/bin/bwrap", "#!/bin/sh\nexec /bin/sleep "+marker+"\n")
	require.NoError(t, os.Chmod(m.home+"/bin/bwrap", 0o755))
	m.env = append(m.env, "PATH="+m.home+"/bin:"+os.Getenv("PATH"))
	m.chain("true")
	run := m.startRun()
	require.Eventually(t, func() bool { return len(gatetest.Processes(marker)) > 0 }, gatetest.Patience, time.Millisecond)
	require.NoError(t, run.Process.Kill())
	_ = run.Wait()
	require.Eventually(t, func() bool { return len(gatetest.Processes(marker)) == 0 }, gatetest.Patience, time.Millisecond)
}
