package voice

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Whatever the archive, what comes out is bounded, and damage never changes it.
func FuzzOpen(f *testing.F) {
	const config = `{"provider": "azure"}`
	sealed, err := Seal([]byte(config), "password")
	require.NoError(f, err)
	f.Add(sealed, 60, byte(1))
	f.Fuzz(func(t *testing.T, archive []byte, at int, flip byte) {
		if opened, err := Open(archive, "password"); err == nil {
			require.LessOrEqual(t, len(opened), 1<<20)
		}
		damaged := slices.Clone(sealed)
		damaged[uint(at)%uint(len(damaged))] ^= flip
		if opened, err := Open(damaged, "password"); err == nil {
			require.Equal(t, config, string(opened))
		}
	})
}
