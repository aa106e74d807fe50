package secrets

import (
	"encoding/base64"
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMaskingDoesNotDependOnHowAStreamIsCut(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		var set Set
		for _, value := range rapid.SliceOfN(rapid.StringMatching(`[ab]{2,5}`), 1, 3).Draw(t, "secrets") {
			set = set.With(value)
		}
		writes := rapid.SliceOf(rapid.StringMatching(`[abc]{0,4}`)).Draw(t, "writes")
		var streamed strings.Builder
		w := set.Writer(&streamed)
		for _, part := range writes {
			_, _ = w.Write([]byte(part))
		}
		require.NoError(t, w.Flush())
		whole := strings.Join(writes, "")
		require.Equal(t, set.Hide(whole), streamed.String())
		require.False(t, set.In([]byte(streamed.String())))
		require.Equal(t, set.In([]byte(whole)), streamed.String() != whole)
	})
}

func TestCommonEncodingsAreMasked(t *testing.T) {
	const secret = "S3cret/token+value"
	set := Set{}.With(secret + "\n")
	assert.Equal(t, "a *** b ***", set.Hide("a "+secret+" b S3cret%2Ftoken%2Bvalue"))
	for _, user := range []string{"a:", "ab:", "abc:"} {
		assert.Contains(t, set.Hide(base64.StdEncoding.EncodeToString([]byte(user+secret))), Mask)
	}
}
