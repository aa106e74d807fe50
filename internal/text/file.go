package text

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cyberbrain/internal/hint"
)

// ReadFile returns the bytes of a file, or refuses one larger than limit.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAll(f, path, limit)
}

// ReadAll reads r to its end, or refuses once it has passed limit.
func ReadAll(r io.Reader, name string, limit int64) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err == nil && int64(len(raw)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %s", name, humanize.IBytes(uint64(limit)))
	}
	return raw, err
}

// Decode returns raw as UTF-8 without a byte-order mark.
func Decode(raw []byte, name string) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if _, valid, err := transform.Bytes(encoding.UTF8Validator, decoded); err != nil {
		return nil, hint.With(fmt.Errorf("%s: this is not UTF-8 text", Place(name, decoded, valid)), "save the file as UTF-8")
	}
	return decoded, nil
}

// Place names an offset in src the way a person finds it in an editor.
func Place(name string, src []byte, offset int) string {
	before := src[:offset]
	line := 1 + bytes.Count(before, []byte("\n"))
	column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return fmt.Sprintf("%s, line %d, column %d", name, line, column)
}
