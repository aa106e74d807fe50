// Package web is the page: plain ES modules and CSS, embedded. Untrusted text
// becomes markup in one place only, Markdown, and the page's policy lets nothing
// in it load or send anything.
package web

import (
	"embed"
	"net/http"
	"path"
	"strings"
)

//go:embed static
var static embed.FS

const speechServices = "https://*.tts.speech.microsoft.com https://api.elevenlabs.io"

// ServePage serves the page. It may fetch from catalogues, which are URLs of folders.
func ServePage(w http.ResponseWriter, r *http.Request, catalogues []string) {
	// No remote image: its URL would carry data out past the gate.
	w.Header().Set("Content-Security-Policy", strings.Join([]string{
		"default-src 'none'", "script-src 'self'", "style-src 'self'", "img-src 'self'", "media-src blob:",
		"connect-src 'self' " + strings.Join(catalogues, " ") + " " + speechServices,
		"base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'", "trusted-types markdown",
	}, "; "))
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	w.Header().Set("X-DNS-Prefetch-Control", "off")
	serve(w, r, "index.html")
}

// ServeAsset serves one of the page's scripts, styles or images.
func ServeAsset(w http.ResponseWriter, r *http.Request, name string) {
	if name == "index.html" {
		name = ""
	}
	serve(w, r, name)
}

func serve(w http.ResponseWriter, r *http.Request, name string) {
	content, err := static.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(content)
}
