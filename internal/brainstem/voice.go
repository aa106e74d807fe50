package brainstem

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"cyberbrain/internal/atomicfile"
	"cyberbrain/internal/brainstem/voice"
	"cyberbrain/internal/text"
)

func (s *Server) voiceFile() string { return filepath.Join(s.Home.Dir, "voice.zip") }

func (s *Server) voiceMode(http.ResponseWriter, *http.Request) (any, error) {
	return object{"voice_mode": s.voice.Load()}, nil
}

func (s *Server) toggleVoice(w http.ResponseWriter, r *http.Request) (any, error) {
	fields, err := readObject(w, r, true)
	if err != nil {
		return nil, err
	}
	enabled := !s.voice.Load()
	if !field(fields, "enabled", &enabled) {
		return nil, badRequest("enabled must be true or false")
	}
	s.voice.Store(enabled)
	return object{"voice_mode": enabled}, nil
}

func voiceFailure(err error) error {
	switch {
	case errors.Is(err, voice.ErrPassword):
		return fail(http.StatusForbidden, "%w", err)
	case errors.Is(err, voice.ErrTooLarge):
		return fail(http.StatusRequestEntityTooLarge, "%w", err)
	case errors.Is(err, voice.ErrDamaged), errors.Is(err, voice.ErrOldZip):
		return badRequest("%w", err)
	}
	return err
}

func openVoice(archive []byte, password string) (config map[string]json.RawMessage, _ error) {
	content, err := voice.Open(archive, password)
	if err != nil {
		return nil, voiceFailure(err)
	}
	if content, err = text.Decode(content, "voice.json"); err != nil || json.Unmarshal(content, &config) != nil || config == nil {
		return nil, badRequest("voice.json must hold a JSON object.")
	}
	return config, nil
}

func sealVoice(config map[string]json.RawMessage, password string) ([]byte, error) {
	content, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	archive, err := voice.Seal(content, password)
	return archive, voiceFailure(err)
}

func (s *Server) voiceConfig(_ http.ResponseWriter, r *http.Request) (any, error) {
	file, err := os.Open(s.voiceFile())
	if errors.Is(err, fs.ErrNotExist) {
		return object{}, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	archive, err := io.ReadAll(io.LimitReader(file, voice.MaxArchive+1))
	if err != nil {
		return nil, err
	}
	return openVoice(archive, cmp.Or(r.Header.Get("X-Voice-Password"), s.getenv("VOICE_ZIP_PASSWORD")))
}

// readVoice seals the settings in a request's body with the password among them.
func readVoice(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	config, err := readObject(w, r, false)
	if err != nil {
		return nil, err
	}
	var password string
	if field(config, "_password", &password); password == "" {
		return nil, badRequest("_password is required: the settings hold API keys.")
	}
	delete(config, "_password")
	return sealVoice(config, password)
}

func (s *Server) saveVoice(w http.ResponseWriter, r *http.Request) (any, error) {
	archive, err := readVoice(w, r)
	if err != nil {
		return nil, err
	}
	return ok("Saved voice.zip."), atomicfile.Write(s.voiceFile(), archive)
}

func (s *Server) exportVoice(w http.ResponseWriter, r *http.Request) (any, error) {
	archive, err := readVoice(w, r)
	if err != nil {
		return nil, err
	}
	return attach(w, "voice.zip", "application/zip", archive)
}

// importVoice saves the settings sealed anew, so that even a plain archive's keys are encrypted.
func (s *Server) importVoice(w http.ResponseWriter, r *http.Request) (any, error) {
	_, archive, err := readUpload(w, r)
	if err != nil {
		return nil, err
	}
	password := r.FormValue("password")
	if password == "" {
		return nil, badRequest("password is required.")
	}
	config, err := openVoice(archive, password)
	if err == nil {
		archive, err = sealVoice(config, password)
	}
	if err != nil {
		return nil, err
	}
	return config, atomicfile.Write(s.voiceFile(), archive)
}
