package text

import (
	"fmt"
	"strings"
)

// Choose tells someone who typed word what they could have typed: the option
// they nearly spelt, or else all of them.
func Choose[S ~string](word string, options []S) string {
	if best := Closest(word, options); best != "" {
		return fmt.Sprintf("did you mean '%s'?", best)
	}
	return "use one of: " + Clip(Join(options), 400)
}

// Closest returns the option that word nearly spells, or "".
func Closest[S ~string](word string, options []S) string {
	best, bestDistance := "", 3
	for _, option := range options {
		if gap := len(word) - len(option); gap > 2 || gap < -2 {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(string(option))); d < bestDistance && d < len(word) {
			best, bestDistance = string(option), d
		}
	}
	return best
}

// Join lists names with commas.
func Join[S ~string](names []S) string {
	plain := make([]string, len(names))
	for i, name := range names {
		plain[i] = string(name)
	}
	return strings.Join(plain, ", ")
}

// distance is the Levenshtein distance between two short words.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
