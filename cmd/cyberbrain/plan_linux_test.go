package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/gate/gatetest"
	"cyberbrain/internal/model/modeltest"
)

func answerWith(more, payload string) string {
	return fmt.Sprintf(`{"steps": [{"id": "mean", "role": "coder", "description": "Average"%s, "payload": {%s}}]}`, more, payload)
}

const meanPayload = `"action": "execute_python", "code": "print(sum(range(1, 11)) / 10) # } {"`

func planner(t *testing.T) (*machine, *modeltest.Server, func(...string) *process) {
	m, server := newMachine(t), modeltest.New(t)
	m.env = append(m.env, server.AsModel())
	return m, server, func(more ...string) *process {
		return m.start(append([]string{"plan", "--id", "demo", "--goal", "compute a mean of 1..10", "--workspace", "demo"}, more...)...)
	}
}

func TestAModelsPlanRunsWithNoHandEdit(t *testing.T) {
	m, server, plan := planner(t)
	m.run("plan", "--id", "other", "--shell", "true", "--workspace", "demo")
	gatetest.Write(t, m.file("data/sales.csv"), "confidential")
	server.Play(modeltest.Say("Use {braces}:\n```json\n" + answerWith(`, "status": "completed"`, meanPayload+`, "workspace": "/elsewhere"`) + "\n```\nEnjoy {it}."))
	said := plan().exit(0)
	assert.Regexp(t, `Asking \S+ at `+server.URL, said)
	assert.Contains(t, said, "mean: Average (execute_python)")
	assert.Contains(t, said, "Scopes: python. Hosts: none. Secrets: none.")
	assert.Contains(t, said, "cyberbrain run --id demo --scopes python")
	assert.NotContains(t, gatetest.Read(t, m.data+"/roadmaps.json"), "elsewhere")

	run := m.start("run", "--id", "demo", "--scopes", "python")
	m.run("approvals", "approve", run.request())
	assert.Contains(t, run.exit(0), "5.5\n")
	assert.Contains(t, plan().exit(1), "already exists")
	require.Len(t, server.Requests(), 1)
	assert.Contains(t, server.Requests()[0].Text(1), `"data/sales.csv"`)
	assert.NotContains(t, server.Requests()[0].Text(1), "confidential")
}

func TestFaultsGoBackToTheModelAtMostTwice(t *testing.T) {
	good := answerWith("", meanPayload)
	for fault, answer := range map[string]modeltest.Turn{
		"cycle":          modeltest.Say(answerWith(`, "depends_on": ["mean"]`, meanPayload)),
		"not valid JSON": modeltest.Say(good[:len(good)-2]),
		"cut short":      modeltest.Raw(200, fmt.Sprintf(`{"choices": [{"finish_reason": "length", "message": {"content": %q}}]}`, good)),
		"no JSON object": modeltest.Say("I cannot help."),
		"more than one":  modeltest.Say(good + " or " + good),
		"repeated":       modeltest.Say(`{"steps": [], ` + good[1:]),
		"no steps":       modeltest.Say(`{"steps": []}`),
		"no 'action'":    modeltest.Say(answerWith("", `"code": "1"`)),
		"always refused": modeltest.Say(answerWith("", `"action": "execute_docker"`)),
		"'../x'":         modeltest.Say(answerWith("", `"action": "read_file", "path": "../x"`)),
	} {
		m, server, plan := planner(t)
		server.Play(answer, answer, answer, modeltest.Say(good))
		assert.Regexp(t, "nothing was stored.*"+fault, plan().exit(1))
		require.Len(t, server.Requests(), 3)
		assert.Contains(t, server.Requests()[1].Text(3), fault)
		assert.NoDirExists(t, m.data)
		server.Play(answer, answer, modeltest.Say(good))
		assert.Contains(t, plan().exit(0), "Scopes: python")
	}
}

func TestPlanAsksOnlyAModelThatWasChosen(t *testing.T) {
	m, server, plan := planner(t)
	assert.Contains(t, plan("--offline").exit(0), "as a draft")
	m.env = append(append(m.env, server.AsGitHub()...), "CYBERBRAIN_MODEL_URL=", "GITHUB_TOKEN=ghu_lying_around")
	assert.Contains(t, plan("--force").exit(0), "as a draft")
	assert.Empty(t, server.Requests())
}
