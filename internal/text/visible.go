// Package text keeps untrusted text inert on its way to a terminal or a shell,
// and reads the small text files that people write by hand.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Visible spells out everything in s that could move the cursor, recolour or
// reorder a terminal, or hide from the reader. Newlines and tabs stay.
func Visible(s string) string {
	var b strings.Builder
	clean := 0
	for i := 0; i < len(s); {
		if c := s[i]; ' ' <= c && c <= '~' || c == '\n' || c == '\t' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if escape := spell(r, size, s[i]); escape != "" {
			b.WriteString(s[clean:i])
			b.WriteString(escape)
			clean = i + size
		}
		i += size
	}
	if clean == 0 {
		return s
	}
	return b.String() + s[clean:]
}

func spell(r rune, size int, first byte) string {
	switch {
	case r == '\r':
		return `\r`
	case size == 1:
		return fmt.Sprintf(`\x%02x`, first)
	case !unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Other_Default_Ignorable_Code_Point):
		return ""
	case r > 0xffff:
		return fmt.Sprintf(`\U%08x`, r)
	default:
		return fmt.Sprintf(`\u%04x`, r)
	}
}

// Line is Visible for text that must not start a line of its own.
func Line(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Visible(s), "\n", `\n`), "\t", `\t`)
}

// InertJSON escapes the characters that JSON may carry raw but Visible would not
// let through. The JSON means the same.
func InertJSON(encoded []byte) []byte {
	escaped := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if r < 0x7f || spell(r, utf8.RuneLen(r), byte(r)) == "" {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

// Clip shortens s to at most limit characters, marking the cut.
func Clip(s string, limit int) string {
	count := 0
	for i := range s {
		if count++; count == limit && utf8.RuneCountInString(s[i:]) > 1 {
			return s[:i] + "…"
		}
	}
	return s
}

// Quote makes s one word of a POSIX shell command.
func Quote(s string) string {
	special := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./:,@%+", r)
	}
	if s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Command joins words into a shell command that yields exactly those words.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}
