package main

import (
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/gate/gatetest"
	"cyberbrain/internal/model/modeltest"
)

func post(t *testing.T, url, body string) <-chan string {
	answer := make(chan string, 1)
	go func() {
		defer close(answer)
		if response, err := http.Post(url, "text/plain", strings.NewReader(body)); assert.NoError(t, err) {
			defer response.Body.Close()
			text, _ := io.ReadAll(response.Body)
			answer <- string(text)
		}
	}()
	return answer
}

func TestABrainstemFolderWorksAtOnce(t *testing.T) {
	m, model := newMachine(t), modeltest.New(t)
	model.Set(func(s *modeltest.State) {
		s.GitHubTokens, s.Models = []string{"ghu_saved"}, []modeltest.Object{{"id": "mine"}}
	})
	home := m.home + "/brainstem"
	for name, content := range map[string]string{
		".env":           "# mine\r\nGITHUB_MODEL=mine\r\nAGENTS_PATH=./my agents\r\nNOTES_KEY='notes-secret'\r\n" + strings.Join(model.AsGitHub(), "\r\n"),
		"soul.md":        "My own soul.",
		".copilot_token": "ghu_saved\n",
		".brainstem_data/shared_memories/memory.json": `{"1": {"message": "likes tea"}}`,
		"my agents/basic_agent.py":                    "raise SystemExit('not used')",
		"my agents/notes_agent.py": `import os
from agents.basic_agent import BasicAgent
from utils.azure_file_storage import AzureFileStorageManager
class Notes(BasicAgent):
    def __init__(self):
        self.storage = AzureFileStorageManager()
        super().__init__(name="Notes", metadata={"description": "d"})
    def perform(self, text):
        self.storage.update_json(lambda all: {**all, text: {"message": text}})
        return "key of %d" % len(os.getenv("NOTES_KEY"))
    def system_context(self):
        return " ".join(r["message"] for r in self.storage.read_json().values())
`} {
		gatetest.Write(t, home+"/"+name, content)
	}
	before := gatetest.Tree(t, home+"/my agents")
	server := m.start("serve", "--home", home, "--port", "0")
	url := server.await(`at (http://\S+)`) + "/chat"
	server.await("brainstem scopes: python, network, secrets, write_file, delete_file")

	answer := post(t, url, `{"user_input": "call Notes {\"text\": \"and cake\"}"}`)
	id := server.request()
	assert.Regexp(t, id+` +execute_python +brainstem`, m.run("approvals", "pending"))
	assert.Regexp(t, `(?s)Storage: .*brainstem_data.*Secrets: +NOTES_KEY.*"and cake".*def perform`, m.run("approvals", "show", id))
	m.run("approvals", "approve", id)
	assert.Contains(t, <-answer, `"agent_logs":"[Notes] key of 12","model":"mine"`)
	assert.Equal(t, "My own soul.\nlikes tea", model.Requests()[0].Text(0))

	// A grant from a terminal that has none of the server's settings still fits.
	m.run("approvals", "grant", "--agent", "Notes", "--yes")
	assert.Regexp(t, `Notes +notes_agent.py +ready +granted \w+ +NOTES_KEY, storage, every turn`, m.run("agents", "list"))
	assert.Contains(t, <-post(t, url, `{"user_input": "call Notes {\"text\": \"more\"}"}`), "key of 12")
	assert.Equal(t, "My own soul.\nlikes tea and cake", model.Requests()[2].Text(0))

	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	assert.NotRegexp(t, "ghu_|notes-secret|and cake", server.exit(0))
	assert.Equal(t, before, gatetest.Tree(t, home+"/my agents"))
	m.run("audit", "verify")
}

func TestLoginFromATerminal(t *testing.T) {
	m, model := newMachine(t), modeltest.New(t)
	model.Set(func(s *modeltest.State) { s.Bearers = []string{"gho_from_gh"} })
	gatetest.Write(t, m.home+"/bin/gh", "#!/bin/sh\necho gho_from_gh")
	require.NoError(t, os.Chmod(m.home+"/bin/gh", 0o755))
	m.env = append(m.env, append(model.AsGitHub(), "PATH="+m.home+"/bin:"+os.Getenv("PATH"))...)
	token := m.data + "/brainstem/.copilot_token"

	assert.Contains(t, m.start("login").exit(1), "CYBERBRAIN_GITHUB_CLIENT_ID")
	m.startProgram("sh", "-c", "echo gho_wrong | cyberbrain login --with-token").exit(1)
	assert.NoFileExists(t, token)
	m.run("login", "--gh")
	assert.Contains(t, gatetest.Read(t, token), "gho_from_gh")
	m.env = append(m.env, "CYBERBRAIN_GITHUB_CLIENT_ID=ours")
	assert.Contains(t, m.run("login"), "enter the code ABCD-1234")
	assert.Contains(t, gatetest.Read(t, token), "ghu_from_device")
	m.run("login", "--out")
	assert.NoFileExists(t, token)
}
