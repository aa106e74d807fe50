package main

import (
	"bufio"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

func (b *bench) mcp() {
	s := b.newSite()
	s.write("policy.toml", "[[rule]]\neffect = 'allow'\naction = 'execute_python'\n")
	argv := s.command("mcp", "--scopes", "python", "--workspace", "w")
	server := exec.Command(argv[0], argv[1:]...)
	in, lines := must(server.StdinPipe()), bufio.NewScanner(must(server.StdoutPipe()))
	check(server.Start())
	id := 0
	request := func(method, params, want string) float64 {
		id++
		start := time.Now()
		must(fmt.Fprintf(in, `{"jsonrpc": "2.0", "id": %d, "method": %q, "params": %s}`+"\n", id, method, params))
		if !lines.Scan() || !strings.Contains(lines.Text(), want) {
			panic(lines.Text())
		}
		return since(start)
	}
	request("initialize", `{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}`, "serverInfo")
	must(fmt.Fprintln(in, `{"jsonrpc": "2.0", "method": "notifications/initialized"}`))
	b.atMost("ratio, after a pause", b.callCost("an allowed Python call", 0, func() float64 {
		return request("tools/call", `{"name": "execute_python", "arguments": {"code": "pass"}}`, `"status":"succeeded"`)
	}), "x", 1)
	check(in.Close())
	check(server.Wait())
}
