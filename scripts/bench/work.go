package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// trackingCost is what a tree of n files adds to a step, and one find over it.
func (b *bench) trackingCost(n, rounds int) (cost, find float64) {
	noOp := payload{"action": "execute_shell", "workspace": "w", "code": "true"}
	empty, full := b.newSite(noOp).granted(), b.newSite(noOp).granted()
	defer os.RemoveAll(full.dir)
	for i := range n {
		full.write(filepath.Join("workspaces/w", strconv.Itoa(i/1000), strconv.Itoa(i/50), fmt.Sprint("file", i)), strings.Repeat(fmt.Sprintln(i), 300))
	}
	time.Sleep(50 * time.Millisecond)
	b.note(fmt.Sprintf("the first step among %d files, which copies them", n), timed(full.run()), "ms")
	m := medians(rounds, process(empty.run()), process(full.run()), process([]string{"find", full.workspace(), "-printf", `%s %T@ %i\n`}))
	b.note("tracking them unchanged, for one step", m[1]-m[0], "ms")
	b.note("one find", m[2], "ms")
	return m[1] - m[0], m[2]
}

func (b *bench) tracking() {
	small, find := b.trackingCost(10_000, 21)
	b.atMost("ratio at 10,000", small/find, "x", 5)
	large, _ := b.trackingCost(100_000, 7)
	b.atMost("growth to 100,000 (linear is 10)", large/small, "x", 12)
}

// serve starts a loopback server, and returns its address.
func serve(handler http.HandlerFunc) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = http.Serve(listener, handler) }()
	return listener.Addr().String()
}

func (b *bench) proxy() {
	megabyte := make([]byte, 1<<20)
	host := serve(func(w http.ResponseWriter, r *http.Request) {
		count := must(strconv.Atoi(r.URL.Path[1:]))
		w.Header().Set("Content-Length", strconv.Itoa(count<<20))
		for range count {
			_, _ = w.Write(megabyte)
		}
	})
	s := b.newSite()
	s.write("policy.toml", "[[rule]]\neffect = 'allow'")
	curl := func(megabytes int, more ...string) []string {
		return append([]string{"curl", "-fsS", "-o", "/dev/null", "-w", "%{speed_download}", fmt.Sprintf("http://%s/%d", host, megabytes)}, more...)
	}
	inside := func(argv []string) []string {
		return s.command(append([]string{"exec", "--scopes", "shell,network", "--no-workspace", "--host", host, "--"}, argv...)...)
	}
	speed := func(argv []string) func() float64 {
		return func() float64 { return must(strconv.ParseFloat(output(argv...), 64)) / 1e6 }
	}
	m := medians(5, speed(curl(1024, "--noproxy", "*")), speed(inside(curl(1024))), speed(inside(curl(1024, "--proxytunnel"))))
	b.note("curl on loopback, direct", m[0], "MB/s")
	b.atLeast("share of that through the proxy, plain HTTP", m[1]/m[0], "x", 0.25)
	b.atLeast("share of that through the proxy, CONNECT", m[2]/m[0], "x", 0.25)
	small := peakMemory(inside(curl(64)), time.Millisecond)
	b.note("peak memory for 64 MiB", small, "MB")
	b.atMost("peak memory for 4 GiB", peakMemory(inside(curl(4096)), time.Millisecond), "MB", small+5)
}
