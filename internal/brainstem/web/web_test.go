package web

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMarkdownHoldsNoMarkupOfItsOwn(t *testing.T) {
	const link = `<a href="https://a.test/%22" title="https://a.test/%22" target="_blank" rel="noopener noreferrer">`
	for source, want := range map[string]string{
		"<div onclick=x>\n<b>a</b>":         "<p>&lt;div onclick=x&gt;<br>\n&lt;b&gt;a&lt;/b&gt;</p>\n",
		`![<i>](<https://a.test/">)`:        "<p>" + link + "Image: &lt;i&gt;</a></p>\n",
		`[a](java&#115;cript:x) [b](/chat)`: "<p>a b</p>\n",
		"```\"><b>\n<i>\n```":               "<pre><code class=\"language-&quot;&gt;&lt;b&gt;\">&lt;i&gt;\n</code></pre>\n",
		strings.Repeat("<", maxMarkdown+1):  "<pre>" + strings.Repeat("&lt;", maxMarkdown+1) + "</pre>",
	} {
		assert.Equal(t, want, Markdown(source))
	}
	assert.NotContains(t, Markdown("<javascript:alert(1)> ![a](data:image/png;base64,AA) |a|\n|-:|"), "<a")
	assert.NotContains(t, Markdown("|a|\n|-:|\n|b|"), "style")
}

func TestThePageIsSmall(t *testing.T) {
	entries, err := fs.ReadDir(static, "static")
	require.NoError(t, err)
	var total int64
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		total += info.Size()
	}
	assert.Less(t, total, int64(150_000))
}
