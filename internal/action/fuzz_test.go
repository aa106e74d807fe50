package action

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// What a person is shown is plain, and means the same host as what was typed.
func FuzzHosts(f *testing.F) {
	for _, seed := range []string{"example.com", "*.Example.com.:443", "[::1]:80", "127.0.0.1:8080", "[::ffff:10.0.0.1]", "bücher.example"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		host, err := ParseHost(typed)
		if err != nil {
			return
		}
		require.Regexp(t, `^(\*\.)?[a-z0-9._:\[\]-]+$`, host.String())
		again, err := ParseHost(host.String())
		require.NoError(t, err)
		require.Equal(t, host, again)
		require.True(t, host.Covers(host))
	})
}
