package brainstem

import (
	"net/http"
	"net/url"
	"os"
	"strings"

	"cyberbrain/internal/brainstem/web"
	"cyberbrain/internal/text"
)

// catalogues lists the folders, at the pinned commit, from which the browser may fetch the catalogue.
func (s *Server) catalogues() []string {
	base, err := url.Parse(s.getenv("CYBERBRAIN_CATALOGUE_URL"))
	if err != nil || base.Host == "" {
		return []string{"https://raw.githubusercontent.com/kody-w/RAR/" + cataloguePin + "/", "https://cdn.jsdelivr.net/gh/kody-w/RAR@" + cataloguePin + "/"}
	}
	return []string{(&url.URL{Scheme: base.Scheme, Host: base.Host, Path: strings.TrimRight(base.Path, "/") + "/" + cataloguePin + "/"}).String()}
}

func (s *Server) page(w http.ResponseWriter, r *http.Request) (any, error) {
	web.ServePage(w, r, s.catalogues())
	return nil, nil
}

func (s *Server) asset(w http.ResponseWriter, r *http.Request) (any, error) {
	web.ServeAsset(w, r, r.PathValue("file"))
	return nil, nil
}

// session tells the page what it may do, without making it fail to find out.
func (s *Server) session(_ http.ResponseWriter, r *http.Request) (any, error) {
	if s.admit(trusted, r) != nil {
		return object{"trusted": false}, nil
	}
	_, noVoice := os.Stat(s.voiceFile())
	return object{"trusted": true, "approver": s.isApprover(r), "catalogues": s.catalogues(), "catalogue_pin": cataloguePin,
		"terminal_flags": text.Command(s.Gate.Settings.Args()...), "voice_saved": noVoice == nil, "voice_password_set": s.getenv("VOICE_ZIP_PASSWORD") != ""}, nil
}

func (s *Server) render(w http.ResponseWriter, r *http.Request) (any, error) {
	fields, err := readObject(w, r, false)
	if err != nil {
		return nil, err
	}
	var texts []string
	if !field(fields, "texts", &texts) || len(texts) > 5000 {
		return nil, badRequest("texts must be an array of at most 5000 strings")
	}
	html := make([]string, len(texts))
	for i := 0; i < len(texts) && r.Context().Err() == nil; i++ {
		html[i] = web.Markdown(texts[i])
	}
	return object{"html": html}, nil
}
