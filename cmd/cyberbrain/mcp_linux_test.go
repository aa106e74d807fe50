package main

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/gate/gatetest"
)

func TestTheOfficialMCPClient(t *testing.T) {
	script, err := filepath.Abs("testdata/mcp-client.mjs")
	require.NoError(t, err)
	client := newMachine(t).startProgram("node", script, gatetest.NodeModules(t))
	defer time.AfterFunc(3*gatetest.Patience, func() { _ = client.Process.Kill() }).Stop()
	assert.Contains(t, client.exit(0), "all held")
}
