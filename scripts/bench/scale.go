package main

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"cyberbrain/internal/audit"
	"cyberbrain/internal/store"
)

func (b *bench) manySteps() {
	jobs := strconv.Itoa(runtime.NumCPU())
	run := func(steps int) []string {
		noOps := slices.Repeat([]payload{{"action": "execute_shell", "code": ":"}}, steps)
		return append(b.newSite(noOps...).granted().run(), "--jobs", jobs)
	}
	xargs := []string{"sh", "-c", "seq 1000 | xargs -n 1 -P " + jobs + " " + strings.Join(bare("/bin/sh", "-c", ":"), " ")}
	m := medians(3, process(xargs), process(run(1000)))
	b.note("1,000 bare sandboxes under xargs -P "+jobs, m[0]/1000, "s")
	b.note("a run of 1,000 shell no-ops", m[1]/1000, "s")
	b.atMost("ratio", m[1]/m[0], "x", 1.8)
	large := run(10_000)
	start := time.Now()
	peak := peakMemory(large, 50*time.Millisecond)
	b.atMost("10,000 against 1,000", since(start)/m[1], "x", 11)
	b.atMost("peak memory of 10,000", peak, "MB", 150)
}

func (b *bench) longAudit() {
	const entries = 1_000_000
	step := payload{"action": "execute_shell", "code": ":"}
	empty, full := b.newSite(step).granted(), b.newSite(step).granted()
	db := must(store.Open(filepath.Join(full.dir, "cyberbrain.db")))
	check(db.Write(func(tx store.Querier) (err error) {
		for i := 0; i < entries && err == nil; i++ {
			err = audit.Append(tx, "started", "0b0e4f3c-7d1a-4c55-9a53-6f1f2f0c8e21", audit.Data{"digest": audit.Genesis, "identity": "ptah-coder"})
		}
		return err
	}))
	check(db.Close())
	for _, args := range [][]string{empty.run()[3:], {"approvals", "pending"}, {"doctor", "check"}} {
		m := medians(41, quiet(empty.command(args...)), quiet(full.command(args...)))
		b.atMost(args[0]+" with 1,000,000 entries, against none", m[1]/m[0], "x", 1.2)
	}
	start := time.Now()
	peak := peakMemory(full.command("audit", "verify"), 10*time.Millisecond)
	b.atLeast("audit verify", entries/time.Since(start).Seconds(), "/s", 100_000)
	b.atMost("its peak memory", peak, "MB", 60)
}

// quiet is process for a command that remarks on stderr.
func quiet(argv []string) func() float64 {
	return func() float64 {
		start := time.Now()
		check(exec.Command(argv[0], argv[1:]...).Run())
		return since(start)
	}
}
