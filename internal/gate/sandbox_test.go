package gate_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	. "cyberbrain/internal/gate/gatetest"
)

// inherited is open without close-on-exec before any sandbox starts, as a
// descriptor from a careless parent would be.
var inherited, _ = syscall.Dup(2)

func TestCodeGetsOnlyWhatTheRequestShows(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("API_TOKEN", "canary")
	Write(t, home+"/.ssh/id", "canary")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	s := New(t)
	Write(t, s.Workspace+"-other/file", "canary")

	assert.NotContains(t, s.Succeed(Shell("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; true")), "canary")
	assert.Empty(t, s.Succeed(Shell(fmt.Sprintf("ls -d %s %s %s /proc/1/exe /etc/shadow /root /var /sys ../w-other; ls -A ~; cat", home, s.DB.Path, s.Workspace))))
	require.Positive(t, inherited)
	assert.Equal(t, "0 1 2 3\n", s.Succeed(Python("import os; print(*sorted(os.listdir('/proc/self/fd')))")))
	assert.Regexp(t, `CapPrm:\s0+\nCapEff:\s0+\nCapBnd:\s0+\nNoNewPrivs:\s1\nSeccomp:\s2\n`, s.Succeed(Shell("grep -E '^(Cap(Prm|Eff|Bnd)|NoNewPrivs|Seccomp):' /proc/self/status")))
	assert.Empty(t, s.Succeed(Shell("for p in / /usr /etc /etc/passwd /dev /proc/sys/kernel/core_pattern /proc/self/mem; do if test -w $p; then echo $p; fi; done")))

	// The mode is the one it has, so a failure here would change nothing.
	assert.Error(t, s.Run(Shell("chmod 666 /dev/null")).Err)
	assert.Contains(t, string(s.Run(Shell("unshare -U true")).Stderr), "not permitted")
	dial := s.Run(Python(fmt.Sprintf("import socket; socket.create_connection(('127.0.0.1', %d))", listener.Addr().(*net.TCPAddr).Port)))
	assert.Contains(t, string(dial.Stderr), "ConnectionRefusedError")
	assert.Equal(t, "1 1 1 25\n", s.Succeed(Python(`
import ctypes, socket, termios
libc = ctypes.CDLL(None, use_errno=True)
def errno(call, *args):
    ctypes.set_errno(0)
    call(*args)
    return ctypes.get_errno()
print(errno(libc.ptrace, 0, 0, 0, 0), errno(libc.socket, socket.AF_VSOCK, 1, 0),
      errno(libc.ioctl, 0, termios.TIOCSTI, b"x"), errno(libc.ioctl, 0, termios.TIOCGWINSZ, None))`)))
}

func TestWithoutAWorkspaceNothingLasts(t *testing.T) {
	s := New(t)
	for range 2 {
		assert.Equal(t, "/workspace\n", s.Succeed(Shell("pwd; find . /tmp ~ /dev/shm -type f; touch a /tmp/a ~/a /dev/shm/a", "workspace", nil)))
	}
}

func TestANoOpLeavesTheWorkspaceAlone(t *testing.T) {
	s := New(t)
	Write(t, s.Path("helper.py"), "")
	before, err := os.Stat(s.Workspace)
	require.NoError(t, err)
	assert.Equal(t, "['helper.py']\n", s.Succeed(Python("import helper, os; print(os.listdir())")))
	after, err := os.Stat(s.Workspace)
	require.NoError(t, err)
	assert.Equal(t, before.ModTime(), after.ModTime())
}

func TestEverydayToolsWork(t *testing.T) {
	assert.Equal(t, "b\nsandbox\nc\n/tmp\nlocal\nbash\n", New(t).Succeed(Shell(`set -e
echo a b | awk '{print $2}'; whoami
echo a | sed s/a/c/ >f; tar czf f.tgz f; rm f; tar xzf f.tgz; find . -name f | xargs cat | sort
dirname "$(mktemp)"; getent hosts localhost | grep -o local | head -1
date >/dev/null; which ls >/dev/null; head -c1 /dev/urandom >/dev/null
bash -c 'cat <(echo bash)' >/dev/stdout`)))
}

func TestScriptsAsEditorsSaveThem(t *testing.T) {
	s := New(t)
	Write(t, s.Path("job.sh"), "\ufeff#!/usr/bin/env bash\r\nwords=(one two)\r\necho ${words[1]}\r\n")
	assert.Equal(t, "two\n", s.Succeed(Payload(action.ExecuteShell, "code_file", "job.sh")))
	assert.Equal(t, "big\n", s.Succeed(Python(strings.Repeat("#", action.MaxCode-20)+"\nprint('big')")))
}

func TestTheStandardLibraryWorks(t *testing.T) {
	s := New(t)
	for _, name := range []string{"json", "random", "msvcrt", "org", "sitecustomize", "usercustomize"} {
		Write(t, s.Path(name+".py"), "print('shadowed'); raise SystemExit(9)")
	}
	Write(t, s.Path("helper.py"), "base = 10")
	assert.Equal(t, strings.Repeat("[11, 14]\n", 3)+"ok\n", s.Succeed(Python(`
import multiprocessing
import helper

def square(n):
    return helper.base + n * n

if __name__ == "__main__":
    import asyncio, copy, getpass, json, os, pty, random, socket, sqlite3, ssl, subprocess, tempfile
    from concurrent.futures import ProcessPoolExecutor
    for method in "fork", "spawn", "forkserver":
        with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
            print(list(pool.map(square, [1, 2])))
    with socket.create_server(("localhost", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    asyncio.run(asyncio.sleep(0)), pty.openpty(), getpass.getuser(), tempfile.mkdtemp()
    sqlite3.connect("/tmp/db").execute("create table t (a)")
    subprocess.run(["echo", "ok"], check=True)
`)))
	assert.Regexp(t, `^Traceback.*\n  File "/run/cyberbrain/__step__.py", line 2, in <module>\n    1/0\n`, string(s.Run(Python("\n1/0")).Stderr))
}

func TestNoDescendantOutlivesItsStep(t *testing.T) {
	s := New(t)
	for ending, outcome := range map[string]approvals.Outcome{"sleep 60": approvals.TimedOut, "true": approvals.Succeeded} {
		marker := rand.Text()
		result := s.Run(Shell(`mkfifo /tmp/up; setsid sh -c 'trap "" TERM HUP; echo >/tmp/up; sleep 60; :' `+marker+` & cat /tmp/up; `+ending, "timeout_seconds", 2))
		assert.Equal(t, outcome, result.Outcome)
		assert.Equal(t, "\n", string(result.Stdout))
		assert.Empty(t, Processes(marker))
	}
}

func TestHogsStopAtTheLimits(t *testing.T) {
	s := New(t)
	assert.ErrorContains(t, s.Run(Python("bytearray(3 << 30)")).Err, "hit the memory limit of 2 GiB")
	assert.ErrorContains(t, s.Run(Python("[b'x' * (1 << 20) + bytes(i) for i in range(200)]", "memory", "64MiB")).Err, "hit the memory limit of 64 MiB")
	assert.ErrorContains(t, s.Run(Shell("truncate -s 5G /tmp/big")).Err, "hit the limit of 4 GiB a file")
	assert.ErrorContains(t, s.Run(Shell("fallocate -l 1100M /tmp/big")).Err, "hit the limit of 1 GiB in /tmp")

	probe, err := s.ProbeShell(t.Context())
	require.NoError(t, err)
	forks := s.Run(Shell("for i in $(seq 300); do sleep 20 & done"))
	if probe.Bounds.Processes || os.Geteuid() != 0 {
		assert.ErrorContains(t, forks.Err, "hit the limit of 256 processes")
	}
	if probe.Bounds.Memory {
		shared := s.Run(Python("import mmap\nm = mmap.mmap(-1, 200 << 20)\nfor _ in range(200): m.write(bytes(1 << 20))", "memory", "64MiB"))
		assert.ErrorContains(t, shared.Err, "it hit the memory limit of 64 MiB")
	}
}

func TestOutputKeepsHeadAndTail(t *testing.T) {
	s := New(t)
	result := s.Run(Shell("echo first; head -c 5000000 /dev/zero; echo last"))
	output, err := s.Output(result.ID)
	kept := output.Stdout
	require.NoError(t, err)
	assert.InDelta(t, 1<<20, len(kept), 100)
	assert.Regexp(t, `^first\n\x00+\n\[3951435 bytes of output were not kept]\n\x00+last\n$`, kept)
}

func TestOverlappingWorkspacesTakeTurns(t *testing.T) {
	s := New(t)
	require.NoError(t, os.Mkdir(s.Path("inner"), 0o755))
	var calls sync.WaitGroup
	for i := range 6 {
		workspace, dir := "w", "inner"
		if i%2 == 0 {
			workspace, dir = "w/inner", "."
		}
		calls.Go(func() {
			assert.NoError(t, s.Run(Shell("cd "+dir+"; echo in >>log; sleep 0.05; echo out >>log", "workspace", workspace)).Err)
		})
	}
	calls.Wait()
	assert.Equal(t, strings.Repeat("in\nout\n", 6), Read(t, filepath.Join(s.Workspace, "inner/log")))
}

func TestAScriptFindsItsNeighbours(t *testing.T) {
	s := New(t)
	Write(t, s.Path("src/helper.py"), "")
	for name, code := range map[string]string{
		"a.sh": `cd "$(dirname "$0")" && touch "$0.out"`,
		"b.sh": "#!/bin/bash -e\n" + `[[ $0 == "$BASH_SOURCE" ]] && touch "$BASH_SOURCE.out"`,
		"c.py": "import helper, inspect\nclass C: pass\nopen(__file__ + '.out', 'w').write(inspect.getsource(C))",
	} {
		Write(t, s.Path("src/"+name), code)
		kind := map[string]action.Kind{".sh": action.ExecuteShell, ".py": action.ExecutePython}[filepath.Ext(name)]
		s.Succeed(Payload(kind, "code_file", "src/"+name))
		assert.FileExists(t, s.Path("src/"+name+".out"))
	}
	edited := s.Ask(s.Call(Payload(action.ExecuteShell, "code_file", "src/b.sh")), func(r approvals.Record) {
		Write(t, s.Path("src/b.sh"), "#!/bin/bash\necho swapped")
		s.Approve(r)
	})
	assert.Empty(t, edited.Stdout)
	assert.Contains(t, string(edited.Stderr), "Permission denied")
}
