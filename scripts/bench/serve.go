package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const agentSource = `from agents.basic_agent import BasicAgent
class Agent(BasicAgent):
    name = "Agent%d"
    metadata = {"name": name, "description": "Answers with the text that it is given, for a benchmark.",
                "parameters": {"type": "object", "properties": {"text": {"type": "string", "description": "What to answer."}}}}
    def perform(self, text=""):
        return text
`

func fetch(method, url string, body []byte) []byte {
	response, err := http.DefaultClient.Do(must(http.NewRequest(method, url, bytes.NewReader(body))))
	check(err)
	defer response.Body.Close()
	answer := must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK {
		panic(url + ": " + string(answer))
	}
	return answer
}

// instantModel calls a different agent each time the user says "use a tool".
func instantModel(lastBody *atomic.Pointer[[]byte]) string {
	var calls atomic.Int64
	return serve(func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		lastBody.Store(&body)
		message := `{"content": "hello"}`
		if bytes.Contains(body, []byte("use a tool")) && !bytes.Contains(body, []byte("tool_call_id")) {
			message = fmt.Sprintf(`{"tool_calls": [{"id": "1", "function": {"name": "Agent%d", "arguments": "{\"text\": \"ran\"}"}}]}`, calls.Add(1)%100)
		}
		fmt.Fprintf(w, `{"data": [{"id": "instant"}], "choices": [{"message": %s}]}`, message)
	})
}

func (b *bench) chat() {
	var lastBody atomic.Pointer[[]byte]
	model := "http://" + instantModel(&lastBody)
	s := b.newSite()
	argv := s.command("serve", "--port", "0")
	server := &waitingRun{cmd: exec.Command(argv[0], argv[1:]...)}
	server.cmd.Env = append(os.Environ(), "CYBERBRAIN_MODEL_URL="+model)
	server.lines = bufio.NewScanner(must(server.cmd.StdoutPipe()))
	check(server.cmd.Start())
	defer func() { check(server.cmd.Process.Signal(syscall.SIGTERM)); check(server.cmd.Wait()) }()
	url := "http://" + server.wordAfter(" at http://")
	fetch("GET", url+"/health", nil)

	grant := s.command("approvals", "grant", "--yes", "--agent")
	for i := range 100 {
		s.write(fmt.Sprintf("brainstem/agents/n%d_agent.py", i), fmt.Sprintf(agentSource, i))
		grant = append(grant, fmt.Sprint("Agent", i))
	}
	start := time.Now()
	if health := string(fetch("GET", url+"/health", nil)); strings.Count(health, `"Agent`) != 100 {
		panic(health)
	}
	b.atMost("describing 100 new agents", since(start)/1000, "s", 6)
	timed(grant)

	say := func(message, want string) func() float64 {
		return func() float64 {
			start := time.Now()
			if answer := fetch("POST", url+"/chat", []byte(`{"user_input": "`+message+`"}`)); !bytes.Contains(answer, []byte(want)) {
				panic(string(answer))
			}
			return since(start)
		}
	}
	plain, tool := say("hello", "hello"), say("use a tool", "] ran")
	m := medians(301, plain, func() float64 {
		start := time.Now()
		fetch("POST", model+"/chat/completions", *lastBody.Load())
		return since(start)
	})
	b.atMost("a turn with no tool adds, to the same body sent direct", m[0]-m[1], "ms", 3)
	b.note("turns a second for 16 clients", throughput(16, 100, plain), "")
	b.atMost("ratio, after a pause", b.callCost("a granted tool call adds", m[0], tool), "x", 1)
	time.Sleep(time.Second)
	b.atMost("the idle server's memory", memoryOf(server.cmd.Process.Pid, "VmRSS"), "MB", 60)
}

// callCost compares a call, less base, with a cold start. A model thinks between
// calls, which is when the next sandbox starts; with no pause, a call waits for that.
func (b *bench) callCost(what string, base float64, call func() float64) float64 {
	m := medians(41, func() float64 { time.Sleep(100 * time.Millisecond); return call() },
		func() float64 { time.Sleep(100 * time.Millisecond); return timed(barePython()) })
	b.note(what+", after a pause of 0.1 s", m[0]-base, "ms")
	b.note(what+", with no pause", medians(41, call)[0]-base, "ms")
	b.note("bare bwrap starting Python", m[1], "ms")
	return (m[0] - base) / m[1]
}

func throughput(clients, each int, turn func() float64) float64 {
	var all sync.WaitGroup
	start := time.Now()
	for range clients {
		all.Go(func() {
			for range each {
				turn()
			}
		})
	}
	all.Wait()
	return float64(clients*each) / time.Since(start).Seconds()
}
