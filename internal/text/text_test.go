package text

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVisible(t *testing.T) {
	for raw, want := range map[string]string{
		"plain\ttext\né 日本":        "plain\ttext\né 日本",
		"\x1b[2Ka\rb\x00\x7f":      `\x1b[2Ka\rb\x00\x7f`,
		"\u202eabc\u2066\u200b":    `\u202eabc\u2066\u200b`,
		"\u009b\x9b\U000e0041 end": `\u009b\x9b\U000e0041 end`,
	} {
		assert.Equal(t, want, Visible(raw))
	}
	assert.Equal(t, `a\nb`, Line("a\nb"))
	assert.Equal(t, `"é\u202e\u007f\udb40\udc41"`, string(InertJSON([]byte("\"é\u202e\x7f\U000e0041\""))))
}

func TestQuotedWordsReachTheShellAsTheyAre(t *testing.T) {
	words := []string{"", "a b", "it's", "$(id)", "`id`", "*", "~", "a\nb", `\`, "#", "x=y", "é"}
	out, err := exec.Command("/bin/sh", "-c", `printf '%s|' `+Command(words...)).Output()
	require.NoError(t, err)
	assert.Equal(t, strings.Join(words, "|")+"|", string(out))
}

func TestClipAndChoose(t *testing.T) {
	assert.Equal(t, "ééé", Clip("ééé", 3))
	assert.Equal(t, "éé…", Clip("éééé", 3))
	assert.Equal(t, "did you mean 'depends_on'?", Choose("depend_on", []string{"id", "depends_on"}))
	assert.Equal(t, "use one of: id, role", Choose("zz", []string{"id", "role"}))
}
