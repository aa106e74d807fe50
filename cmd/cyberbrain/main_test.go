package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"cyberbrain/internal/gate/gatetest"
	"cyberbrain/internal/sandbox"
)

// TestMain puts this binary on PATH as cyberbrain, so every test drives real processes.
func TestMain(m *testing.M) {
	sandbox.BeHelperIfAsked()
	testscript.Main(m, map[string]func(){"cyberbrain": main})
}

// The race detector would otherwise hold each process for a second at its exit.
const quickExit = "GORACE=atexit_sleep_ms=0 halt_on_error=1"

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Deadline:            time.Now().Add(5 * time.Minute),
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, quickExit, "HOME="+filepath.Join(env.WorkDir, "home"), "CYBERBRAIN_DATA_DIR="+env.WorkDir)
			return errors.Join(os.Chmod(env.WorkDir, 0o700), os.MkdirAll(filepath.Join(env.WorkDir, "workspaces", "demo"), 0o755))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "await": await, "capture": capture},
	})
}

// exits CODE PROGRAM ARGS... is exec with an exact exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if got := strconv.Itoa(exitCode(ts.Exec(args[1], args[2:]...))); got != args[0] {
		ts.Fatalf("exit code %s, want %s", got, args[0])
	}
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -2
	}
	return 0
}

// await STEP waits until that step asks for approval, and puts the request in $ID.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(gatetest.Patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		ts.Check(ts.Exec("cyberbrain", "approvals", "pending", "--json"))
		var pending []struct{ ID, Step string }
		ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &pending))
		for _, r := range pending {
			if len(args) == 0 || r.Step == args[0] {
				ts.Setenv("ID", r.ID)
				return
			}
		}
	}
	ts.Fatalf("no request from %v", args)
}

// capture NAME REGEXP puts the first group of a match in stdout in a variable.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}
