package egress

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"fmt"
	"net/url"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/text"
)

// Upstream reads the host's own proxy settings.
func Upstream(getenv func(string) string) func(*url.URL) (*url.URL, error) {
	either := func(name string) string { return cmp.Or(getenv(name), getenv(strings.ToUpper(name))) }
	return (&httpproxy.Config{
		HTTPProxy: cmp.Or(either("http_proxy"), either("all_proxy")), HTTPSProxy: cmp.Or(either("https_proxy"), either("all_proxy")),
		NoProxy: either("no_proxy"),
	}).ProxyFunc()
}

// Roots returns the certificates that the host trusts, as PEM: those in
// SSL_CERT_FILE, or else the system's. Any key in that file stays behind.
func Roots(getenv func(string) string) ([]byte, error) {
	name := getenv("SSL_CERT_FILE")
	for _, bundle := range []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"} {
		if _, err := os.Stat(bundle); name == "" && err == nil {
			name = bundle
		}
	}
	if name == "" {
		return nil, nil
	}
	rest, err := text.ReadFile(name, 8<<20)
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot read the TLS roots: %w", err), "check SSL_CERT_FILE")
	}
	var roots bytes.Buffer
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			_ = pem.Encode(&roots, block)
		}
	}
	return roots.Bytes(), nil
}

// Environment points the usual clients at a proxy, and at a file of Roots.
// NO_PROXY stays unset: the proxy itself tells the job's loopback from the host's.
func Environment(proxyURL, rootsFile string) []string {
	env := []string{"NODE_USE_ENV_PROXY=1"}
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		env = append(env, name+"="+proxyURL)
	}
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"} {
		if rootsFile != "" {
			env = append(env, name+"="+rootsFile)
		}
	}
	return env
}
