package main

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/gate/gatetest"
)

const runAgain = "cyberbrain run --id demo --scopes shell --restart"

// usedMachine has run a granted roadmap once.
func usedMachine(t *testing.T) *machine {
	m := newMachine(t)
	m.chain("echo tick >> ran")
	m.grant()
	m.startRun().exit(0)
	return m
}

// withOwnMounts runs a script that may mount, in the data directory's parent.
func (m *machine) withOwnMounts(script string) string {
	flags := "-rm"
	if os.Getuid() == 0 {
		flags = "-m"
	}
	return m.startProgram("unshare", flags, "sh", "-ec", "cd "+filepath.Dir(m.data)+"\n"+script).exit(0)
}

func TestAFullDiskStopsTheWorkAndLosesNothing(t *testing.T) {
	// The less room there is, the earlier the run meets the end of it.
	for _, room := range []string{"0", "32K", "48K", "64K", "96K"} {
		m := usedMachine(t)
		earlier, _, _ := strings.Cut(m.run("audit", "head"), "\n")
		said := m.withOwnMounts(`cp -a cyberbrain saved; mount -t tmpfs -o size=2m,mode=700 none cyberbrain; cp -a saved/. cyberbrain
			cat /dev/zero > cyberbrain/filler 2>/dev/null || truncate -s -` + room + ` cyberbrain/filler
			if ` + runAgain + `; then exit 9; fi
			rm cyberbrain/filler; cyberbrain status >/dev/null; rm -r saved; cp -a cyberbrain saved; umount cyberbrain; rm -r cyberbrain; mv saved cyberbrain`)
		assert.Regexp(t, "free some disk space|no space left", said, room)
		assert.Contains(t, gatetest.Read(t, m.data+"/roadmaps.json"), "echo tick")
		assert.LessOrEqual(t, ticks(m.file("ran")), strings.Count(m.run("audit", "export"), `"event":"started"`))
		assert.Contains(t, m.run("audit", "verify", "--head", earlier), "verifies")
	}
}

func TestAReadOnlyDataDirectoryStopsTheWork(t *testing.T) {
	m := usedMachine(t)
	said := m.withOwnMounts("mount --bind cyberbrain cyberbrain; mount -o remount,bind,ro cyberbrain; if " + runAgain + "; then exit 9; fi")
	assert.Contains(t, said, "check that you can write to")
	assert.Equal(t, 1, ticks(m.file("ran")))
	m.startRun("--restart").exit(0)
}

func TestADamagedOrNewerStoreIsLeftAsItIs(t *testing.T) {
	for want, spoil := range map[string]func([]byte){
		"the file is damaged":           func(db []byte) { copy(db[4096:], bytes.Repeat([]byte{0xff}, len(db))) },
		"is not a cyberbrain database":  func(db []byte) { copy(db, "something else") },
		"written by a newer cyberbrain": func(db []byte) { binary.BigEndian.PutUint32(db[60:], 999) },
	} {
		m := usedMachine(t)
		db := []byte(gatetest.Read(t, m.data+"/cyberbrain.db"))
		spoil(db)
		gatetest.Write(t, m.data+"/cyberbrain.db", string(db))
		assert.Contains(t, m.startRun("--restart").exit(1), want)
		assert.Contains(t, m.start("exec", "--scopes", "shell", "--no-workspace", "--", "true").exit(125), want)
		assert.Contains(t, m.start("audit", "verify").exit(1), want)
		assert.Equal(t, 1, ticks(m.file("ran")))
		assert.True(t, string(db) == gatetest.Read(t, m.data+"/cyberbrain.db"), "it was changed")
	}
}

func TestNoOneDamagedPageLetsCodeRunUnrecorded(t *testing.T) {
	const page = 4096
	m := usedMachine(t)
	sound, roadmaps := gatetest.Read(t, m.data+"/cyberbrain.db"), gatetest.Read(t, m.data+"/roadmaps.json")
	for at := page; at < len(sound); at += page {
		gatetest.Write(t, m.data+"/cyberbrain.db", sound[:at]+strings.Repeat("\xff", page)+sound[at+page:])
		gatetest.Write(t, m.data+"/roadmaps.json", roadmaps)
		gatetest.Write(t, m.file("ran"), "")
		run := m.startRun("--restart", "--approval-timeout", "0")
		if run.Wait() != nil {
			assert.Regexp(t, "damaged|malformed", run.screen.String(), "page at %d", at)
		}
		if ticks(m.file("ran")) > 0 {
			assert.Equal(t, 2, strings.Count(m.run("audit", "export"), `"event":"started"`), "page at %d", at)
		}
	}
}

// Each folder in testdata/released was written by that release, and is never edited.
func TestTheDataOfEveryReleaseOpensWhole(t *testing.T) {
	releases, err := filepath.Glob("testdata/released/*")
	require.NoError(t, err)
	require.NotEmpty(t, releases)
	for _, release := range releases {
		m := newMachine(t)
		require.NoError(t, os.CopyFS(m.data, os.DirFS(release+"/data")))
		require.NoError(t, os.Chmod(m.data, 0o700))
		assert.Contains(t, m.run("audit", "export"), gatetest.Read(t, release+"/audit.jsonl"))
		assert.Contains(t, m.run("audit", "verify"), "verifies")
		assert.Regexp(t, `(?s)denied.*not today`, m.run("approvals", "history", "--json"))
		assert.Contains(t, m.run("approvals", "grants"), "nightly")
		assert.Contains(t, m.run("logs", "--id", "notes"), "wrote the note")
		assert.Regexp(t, `(?s)-first draft.*\+second draft`, m.run("changes", "show", m.changes()[0]))
		assert.Regexp(t, `nightly +.*completed`, m.run("status"))
		assert.Contains(t, m.start("run", "--id", "nightly", "--scopes", "shell").exit(1), "already completed")
		assert.Contains(t, m.run("run", "--id", "nightly", "--scopes", "shell", "--restart", "--approval-timeout", "0"), "good night")
	}
}
