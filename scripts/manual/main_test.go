package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cyberbrain/internal/cli"
)

func TestTheReferenceIsCurrent(t *testing.T) {
	var want strings.Builder
	reference(&want, cli.Commands())
	got, err := os.ReadFile("../../docs/commands.md")
	require.NoError(t, err)
	require.Equal(t, want.String(), string(got), "run: make docs")
}
