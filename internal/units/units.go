// Package units reads and writes durations and sizes as people type them.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Day is the unit behind the suffix "d".
const Day = 24 * time.Hour

// ParseDuration reads "90" or "1.5" (seconds), "5m", "1h30m" or "30d".
func ParseDuration(s string) (time.Duration, error) {
	s = strings.TrimSpace(s)
	number, unit := s, time.Second
	if days, ok := strings.CutSuffix(s, "d"); ok {
		number, unit = days, Day
	}
	if n, err := strconv.ParseFloat(number, 64); err == nil {
		if n *= float64(unit); n >= 0 && n < math.MaxInt64 {
			return time.Duration(n), nil
		}
	} else if d, err := time.ParseDuration(s); err == nil && d >= 0 {
		return d, nil
	}
	return 0, fmt.Errorf("'%s' is not a duration such as 90, 1.5, 5m or 30d", s)
}

// Duration writes d briefly, in a form that ParseDuration reads.
func Duration(d time.Duration) string {
	switch {
	case d >= Day && d%Day == 0:
		return fmt.Sprintf("%dd", d/Day)
	case d >= time.Hour && d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= time.Minute && d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.Round(time.Millisecond).String()
}

// ParseSize reads a number of bytes, "512MiB" or "2GB".
func ParseSize(s string) (int64, error) {
	n, err := humanize.ParseBytes(s)
	// The library drops commas, which would read 1,5GiB as 15 GiB.
	if err != nil || n > math.MaxInt64 || strings.Contains(s, ",") {
		return 0, fmt.Errorf("'%s' is not a size such as 512MiB or 2GiB", s)
	}
	return int64(n), nil
}

// Size writes a number of bytes briefly.
func Size(n int64) string {
	return strings.Replace(humanize.IBytes(uint64(n)), ".0 ", " ", 1)
}
