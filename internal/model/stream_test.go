package model

import (
	"bytes"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

// A reply is what was shown, however the network cuts the stream.
func FuzzStream(f *testing.F) {
	f.Add([]byte("data: {\"choices\":[{\"delta\":{\"content\":\"hi\"}}]}\r\n\r\ndata: [DONE]\n"))
	f.Add([]byte(`data:{"choices":[{"finish_reason":"stop","delta":{"tool_calls":[{"index":-1,"id":"a","function":{"name":"n","arguments":"{"}}]}}]}`))
	f.Add([]byte(": comment\ndata: {\"error\": {}}\n"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var shown strings.Builder
		whole, err := readStream(bytes.NewReader(stream), func() {}, func(text string) { shown.WriteString(text) })
		cut, cutErr := readStream(iotest.OneByteReader(bytes.NewReader(stream)), func() {}, func(string) {})
		require.Equal(t, err, cutErr)
		require.Equal(t, whole, cut)
		if err == nil {
			require.Equal(t, shown.String(), whole.Content)
		}
	})
}
