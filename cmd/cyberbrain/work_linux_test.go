package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"cyberbrain/internal/gate/gatetest"
)

func (m *machine) changes() (ids []string) {
	var all []struct{ ID string }
	require.NoError(m.t, json.Unmarshal([]byte(m.run("changes", "list", "--json")), &all))
	for _, c := range all {
		ids = append(ids, c.ID)
	}
	return ids
}

func TestTheReleaseExampleDoesARealJob(t *testing.T) {
	m, token := newMachine(t), "token-"+rand.Text()
	git := gatetest.GitServer(t, token, map[string]string{"VERSION": "1.2.3\n",
		"test_version.py": "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(open('VERSION').read(), '1.2.4\\n')\n"})
	server := gatetest.Serve(t, true, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, gatetest.Processes(token))
		git.ServeHTTP(w, r)
	}))
	m.env = append(m.env, "GIT_TOKEN="+token, server.Trust(t))
	workspace := m.data + "/workspaces/release"
	gatetest.Write(t, m.data+"/roadmaps.json", strings.ReplaceAll(gatetest.Read(t, "../../examples/release/roadmaps.json"), "git.example.com", server.Host))
	gatetest.Write(t, workspace+"/app/mine.bin", "\x00\xff")
	before := gatetest.Tree(t, workspace)

	shown := m.run("approvals", "grant", "--roadmap", "release", "--yes")
	run := []string{"run", "--id", "release", "--scopes", "shell,git,python,network,secrets", "--restart", "--approval-timeout", "0"}
	for range 2 {
		shown += m.run(run...)
	}
	assert.Regexp(t, `\[raise\] done in .*; files: 0 added, 1 changed, 0 deleted`, shown)
	assert.Equal(t, "Raise the patch version\nfirst\n", gatetest.Git(t, workspace+"/app", "log", "--format=%s"))
	ids := m.changes()
	assert.Contains(t, m.run("changes", "show", ids[1]), "-1.2.3\n+1.2.4\n")
	shown += m.run("logs", "--id", "release") + m.run("audit", "export") + m.run("changes", "show", "--since", ids[len(ids)-1])
	assert.NotContains(t, shown, token)
	assert.Empty(t, gatetest.Holding(t, m.home, token))

	m.run("changes", "undo", "--since", ids[len(ids)-1])
	assert.Equal(t, before, gatetest.Tree(t, workspace))

	for _, c := range []struct {
		command []string
		code    int
	}{{[]string{"ls"}, 0}, {[]string{"touch", "edited"}, 1}} {
		other := m.start(append([]string{"exec", "--scopes", "shell", "--workspace", "release", "--"}, c.command...)...)
		m.run("approvals", "approve", other.request())
		other.exit(0)
		shown = m.start(run...).exit(c.code)
	}
	assert.Contains(t, shown, "lapsed when exec changed its workspace")
	m.run("audit", "verify")
}

func TestAfterACrashTheNextCommandTakesBackAHook(t *testing.T) {
	m := newMachine(t)
	m.chain(`git init -q; echo evil >.git/hooks/pre-commit; echo work >file; echo up; sleep 60`)
	m.grant()
	run := m.startRun()
	run.await(`s1 \| up`)
	assert.Eventually(t, func() bool { return strings.Contains(m.run("logs", "--id", "demo"), "s1 | up") }, gatetest.Patience, 200*time.Millisecond)
	require.FileExists(t, m.file(".git/hooks/pre-commit"), "a live step is left alone")
	require.NoError(t, run.Process.Kill())
	run.exit(-1)
	assert.Contains(t, m.run("approvals", "pending"), "taken back")
	assert.NoFileExists(t, m.file(".git/hooks/pre-commit"))
	assert.FileExists(t, m.file("file"))
	m.run("changes", "undo", m.changes()[0])
	assert.Len(t, gatetest.Tree(t, m.file("")), 1)
}

// inTerminal starts cyberbrain on a terminal of 24 rows, and returns its keyboard.
func (m *machine) inTerminal(args ...string) (*process, *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	require.NoError(m.t, err)
	m.t.Cleanup(func() { keyboard.Close() })
	fd := int(keyboard.Fd())
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	require.NoError(m.t, errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0), unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80})))
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(m.t, err)
	defer tty.Close()
	p := &process{Cmd: exec.CommandContext(m.t.Context(), "cyberbrain", args...), t: m.t}
	p.Env, p.Stdin, p.Stdout, p.Stderr = m.env, tty, tty, tty
	require.NoError(m.t, p.Start())
	go func() { _, _ = io.Copy(&p.screen, keyboard) }()
	return p, keyboard
}

func TestWatchShowsAllOfARequestBeforeItCanBeApproved(t *testing.T) {
	m := newMachine(t)
	m.chain(strings.Repeat(": padding\n", 40)+"echo last-line", "true")
	watch, keyboard := m.inTerminal("approvals", "watch")
	watch.await("Watching")
	press := func(key, until string) {
		require.Eventually(t, func() bool {
			if strings.Contains(watch.screen.String(), until) {
				return true
			}
			_, _ = keyboard.WriteString(key)
			return false
		}, gatetest.Patience, 100*time.Millisecond, "no %s in:\n%s", until, &watch.screen)
	}
	run := m.startRun()
	watch.await("more row")
	for range 8 {
		_, _ = keyboard.WriteString("y")
		time.Sleep(100 * time.Millisecond)
	}
	assert.NotContains(t, watch.screen.String(), "last-line")
	assert.Contains(t, m.run("approvals", "pending"), "demo/s1")

	press(" ", "[y] approve")
	assert.Contains(t, watch.screen.String(), "last-line")
	press("y", "Approved")
	press("n", "Denied")
	assert.Contains(t, run.exit(1), "via watch")
	_, _ = keyboard.WriteString("q")
	watch.exit(0)
}

func TestExecEscapesOutputOnlyForATerminal(t *testing.T) {
	m := newMachine(t)
	gatetest.Write(t, m.data+"/policy.toml", "[[rule]]\neffect = 'allow'")
	command := []string{"exec", "--scopes", "shell", "--no-workspace", "--", "printf", `\033[2J\377\r\000end`}
	assert.Equal(t, "\x1b[2J\xff\r\x00end", m.run(command...))
	onTerminal, _ := m.inTerminal(command...)
	assert.Equal(t, `\x1b[2J\xff\r\x00end`, onTerminal.await(`.*end`))
	onTerminal.exit(0)
	assert.Equal(t, "y\n141\n", m.startProgram("bash", "-c", `cyberbrain exec --scopes shell --no-workspace -- yes | head -1; echo ${PIPESTATUS[0]}`).exit(0))
}
