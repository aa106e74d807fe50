package brainstem

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cyberbrain/internal/atomicfile"
	"cyberbrain/internal/text"
)

const (
	secretHeader   = "X-Brainstem-Secret"
	approverHeader = "X-Cyberbrain-Approver"
)

// guard keeps other sites and other machines out.
type guard struct {
	lan   bool
	hosts []string
	// secret returns the LAN secret, making it at first need; "" if that fails.
	secret     func() string
	secretFile string
}

func newGuard(c Config) guard {
	getenv := c.Gate.Settings.Getenv
	g := guard{lan: isOn(getenv("BRAINSTEM_LAN_MODE")), hosts: []string{"localhost"}, secretFile: filepath.Join(c.Home.Dir, ".brainstem_secret")}
	for host := range strings.SplitSeq(getenv("BRAINSTEM_ALLOWED_HOSTS"), ",") {
		if host = hostName(strings.TrimSpace(host)); host != "" {
			g.hosts = append(g.hosts, host)
		}
	}
	g.secret = sync.OnceValue(func() string {
		secret, made, err := loadKey(g.secretFile)
		if err != nil {
			c.Log.Error("secret.unavailable", "error", err)
		} else if made {
			c.Announce(fmt.Sprintf("Other machines and sites must send %s: %s (kept in %s)", secretHeader, secret, g.secretFile))
		}
		return secret
	})
	return g
}

// loadKey reads a key file, or makes it.
func loadKey(path string) (key string, made bool, err error) {
	raw, err := os.ReadFile(path)
	if key = strings.TrimSpace(string(raw)); key != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return key, false, err
	}
	random := make([]byte, 32)
	_, _ = rand.Read(random)
	key = base64.RawURLEncoding.EncodeToString(random)
	if err := atomicfile.Write(path, []byte(key)); err != nil {
		return "", false, err
	}
	return key, true, nil
}

func matches(given, key string) bool {
	return key != "" && subtle.ConstantTimeCompare([]byte(given), []byte(key)) == 1
}

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// checkHost stops a site that points its own name at this machine.
func (g guard) checkHost(r *http.Request) error {
	name := hostName(r.Host)
	addr, _ := netip.ParseAddr(name)
	if slices.Contains(g.hosts, name) || addr.IsLoopback() || g.lan && (addr.IsPrivate() || addr.IsLinkLocalUnicast()) {
		return nil
	}
	return badRequest("The host '%s' is not allowed. List it in BRAINSTEM_ALLOWED_HOSTS.", text.Clip(name, 100))
}

func isForeign(r *http.Request) bool {
	own := "http://" + r.Host
	if r.TLS != nil {
		own = "https://" + r.Host
	}
	origin := r.Header.Values("Origin")
	return len(origin) > 0 && !strings.EqualFold(origin[0], own) || r.Header.Get("Sec-Fetch-Site") == "cross-site"
}

func (s *Server) admit(needs access, r *http.Request) error {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	foreign := isForeign(r)
	outsider := foreign || !peer.Addr().Unmap().IsLoopback()
	writes := r.Method != http.MethodGet && r.Method != http.MethodHead
	switch {
	case outsider && needs == local:
		return fail(http.StatusForbidden, "This route answers only on this machine.")
	case (outsider && needs != anyone || foreign && writes) && !matches(r.Header.Get(secretHeader), s.guard.secret()):
		return &failure{http.StatusForbidden, fmt.Errorf("A request from another site or machine needs the %s header.", secretHeader), object{"needs": "secret"}}
	case needs == approver && !s.isApprover(r):
		return errNeedsKey
	}
	return nil
}

var errNeedsKey = &failure{http.StatusForbidden, fmt.Errorf("This needs the approver key in the %s header. 'cyberbrain serve' prints a link that has it.", approverHeader),
	object{"needs": "approver"}}

func (s *Server) isApprover(r *http.Request) bool {
	return matches(r.Header.Get(approverHeader), s.ApproverKey)
}

// answerCORS lets pages on this machine's other ports call, with the secret. It
// reports whether the request was a preflight, and so is answered.
func answerCORS(w http.ResponseWriter, r *http.Request) bool {
	w.Header().Set("Vary", "Origin")
	origin, err := url.Parse(r.Header.Get("Origin"))
	if err != nil || origin.Scheme != "http" && origin.Scheme != "https" || !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, origin.Hostname()) {
		return false
	}
	if w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin")); r.Method != http.MethodOptions {
		return false
	}
	w.Header().Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	w.Header().Set("Access-Control-Allow-Headers", "Content-Type, X-Voice-Password, "+secretHeader)
	w.WriteHeader(http.StatusNoContent)
	return true
}
