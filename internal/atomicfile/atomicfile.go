// Package atomicfile replaces private files whole, so that a crash leaves the
// old content or the new.
package atomicfile

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
)

// Write replaces a file with one that only its owner can read.
func Write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".cyberbrain-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err = cmp.Or(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// WriteJSON is Write for a value.
func WriteJSON(path string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Write(path, encoded)
}

// ReadJSON reports whether the file is there and could be decoded into value.
func ReadJSON(path string, value any) bool {
	encoded, err := os.ReadFile(path)
	return err == nil && json.Unmarshal(encoded, value) == nil
}
