package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryLineBelongsToOneStream(t *testing.T) {
	var screen strings.Builder
	var c console
	a, b := c.stream(&screen, "a | "), c.stream(&screen, "b | ")
	for _, char := range []byte("é日\r\n\u202ehalf") {
		_, _ = a.Write([]byte{char})
	}
	_, _ = b.Write([]byte("one\n\rtwo\xe6"))
	b.flush()
	c.print(&screen, "ours\n")
	c.finish(t.Context())
	assert.Equal(t, "a | é日\na | \\u202ehalf\nb | one\nb | \\rtwo\\xe6\nours\n", screen.String())
}
