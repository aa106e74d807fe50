package main

import (
	"bufio"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

func (b *bench) oneStep() {
	s := b.newSite(payload{"action": "execute_python", "workspace": "w", "code": "pass"}).granted()
	m := medians(100, process(barePython()), process(s.run()))
	b.note("bare bwrap starting Python", m[0], "ms")
	b.note("a whole run of one granted Python no-op", m[1], "ms")
	b.atMost("ratio", m[1]/m[0], "x", 1.6)
	b.atMost("peak memory", peakMemory(s.run(), 200*time.Microsecond), "MB", 40)
}

// waitingRun is a run that has asked for its approval.
type waitingRun struct {
	cmd   *exec.Cmd
	lines *bufio.Scanner
	id    string
}

func (s site) startWaiting() *waitingRun {
	argv := s.run()
	w := &waitingRun{cmd: exec.Command(argv[0], argv[1:]...)}
	w.lines = bufio.NewScanner(must(w.cmd.StdoutPipe()))
	check(w.cmd.Start())
	w.id = w.wordAfter("approvals approve ")
	return w
}

func (w *waitingRun) wordAfter(marker string) string {
	for w.lines.Scan() {
		if _, rest, found := strings.Cut(w.lines.Text(), marker); found {
			return strings.Fields(rest)[0]
		}
	}
	panic("the run never printed " + marker)
}

func (b *bench) waiting() {
	s := b.newSite(payload{"action": "execute_shell", "workspace": "w", "code": "date +%s%N"})
	m := medians(41, func() float64 {
		w := s.startWaiting()
		time.Sleep(100 * time.Millisecond)
		// From before the approver starts to the step's own clock reading.
		before := time.Now()
		timed(s.command("approvals", "approve", w.id))
		began := time.Unix(0, must(strconv.ParseInt(w.wordAfter("s0 | "), 10, 64)))
		check(w.cmd.Wait())
		return float64(began.Sub(before)) / float64(time.Millisecond)
	})
	b.atMost("from launching `approvals approve` to the step's code", m[0], "ms", 25)

	w := s.startWaiting()
	const span = 10 * time.Second
	before := cpuTime(w.cmd.Process.Pid)
	time.Sleep(span)
	b.atMost("share of a core while it waits", 100*float64(cpuTime(w.cmd.Process.Pid)-before)/float64(span), "%", 0.5)
	timed(s.command("approvals", "approve", w.id))
	check(w.cmd.Wait())
}
