// Bench measures cyberbrain against bare Bubblewrap and other baselines in one
// run, and exits 1 if a target is missed. Arguments choose benchmarks by name.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// bench is one run of the benchmarks.
type bench struct {
	binary, scratch string
	missed          int
}

func main() {
	b := &bench{binary: must(filepath.Abs("bin/cyberbrain")), scratch: must(os.MkdirTemp("", "cyberbrain-bench-"))}
	fmt.Printf("uid %d, %d cores, %s", os.Getuid(), runtime.NumCPU(), output("bwrap", "--version"))
	b.runAll(os.Args[1:])
	if b.missed > 0 {
		fmt.Printf("%d target(s) missed\n", b.missed)
		os.Exit(1)
	}
}

func (b *bench) runAll(only []string) {
	defer os.RemoveAll(b.scratch)
	for _, benchmark := range []struct {
		name string
		run  func()
	}{
		{"step", b.oneStep},
		{"steps", b.manySteps},
		{"audit", b.longAudit},
		{"wait", b.waiting},
		{"tracking", b.tracking},
		{"proxy", b.proxy},
		{"chat", b.chat},
		{"mcp", b.mcp},
	} {
		if len(only) == 0 || slices.Contains(only, benchmark.name) {
			fmt.Printf("\n%s\n", benchmark.name)
			benchmark.run()
		}
	}
}

func (b *bench) note(what string, value float64, unit string) {
	fmt.Printf("  %-58s %10.2f %s\n", what, value, unit)
}

func (b *bench) atMost(what string, value float64, unit string, limit float64) {
	b.judge(what, value, unit, "at most", limit, value <= limit)
}

func (b *bench) atLeast(what string, value float64, unit string, limit float64) {
	b.judge(what, value, unit, "at least", limit, value >= limit)
}

func (b *bench) judge(what string, value float64, unit, bound string, limit float64, met bool) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
		b.missed++
	}
	fmt.Printf("  %-58s %10.2f %-5s %s %.6g: %s\n", what, value, unit, bound, limit, verdict)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
