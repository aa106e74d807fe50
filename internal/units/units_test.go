package units

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestDurations(t *testing.T) {
	for typed, want := range map[string]time.Duration{"0": 0, "90": 90 * time.Second, "1.5": 1500 * time.Millisecond, "5m": 5 * time.Minute, "30d": 30 * Day} {
		got, err := ParseDuration(typed)
		assert.NoError(t, err)
		assert.Equal(t, want, got)
		again, _ := ParseDuration(Duration(got))
		assert.Equal(t, want, again)
	}
	for _, typed := range []string{"", "-1", "-5m", "NaN", "inf", "1e30", "soon", "1,5"} {
		_, err := ParseDuration(typed)
		assert.Error(t, err, typed)
	}
	_, err := ParseSize("1,5GiB")
	assert.Error(t, err)
}
