package gate

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/netip"
	"net/url"

	"cyberbrain/internal/audit"
	"cyberbrain/internal/sandbox"
	"cyberbrain/internal/sandbox/egress"
	"cyberbrain/internal/store"
)

// openFilter gives the request the rights that its hosts show, and returns the
// TLS roots to go with them.
func (t *task) openFilter() (roots []byte, err error) {
	t.filter = &egress.Filter{Hosts: t.request.HostPatterns(), PrivateHosts: t.policy.PrivateHosts, OwnPort: t.OwnPort,
		Upstream: t.Upstream(), Record: t.auditConnection}
	return t.roots()
}

func (t *task) auditConnection(c egress.Connection) error {
	event, data := "connected", audit.Data{"host": t.hide(c.Host), "reason": c.Blocked}
	if c.Blocked != "" {
		event = "blocked"
	} else {
		data["addresses"], data["proxied"] = c.Addresses, c.Proxied
	}
	return t.DB.Write(func(tx store.Querier) error { return audit.Append(tx, event, t.result.ID, data) })
}

// openProxy lets a sandbox reach the request's hosts, and nothing else.
func (t *task) openProxy(box *sandbox.Box, command *sandbox.Command) (*egress.Proxy, error) {
	roots, err := t.openFilter()
	if err != nil {
		return nil, err
	}
	proxy, err := egress.Serve(t.filter, box)
	if err != nil {
		return nil, err
	}
	rootsFile := ""
	if len(roots) > 0 {
		command.Files["roots.pem"], rootsFile = roots, sandbox.RunDir+"/roots.pem"
	}
	command.Env = append(command.Env, egress.Environment(proxy.URL, rootsFile)...)
	return proxy, nil
}

// openTransport is openProxy for a request that we make ourselves.
func (t *task) openTransport() (http.RoundTripper, error) {
	roots, err := t.openFilter()
	config := &tls.Config{}
	if len(roots) > 0 {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(roots)
	}
	return egress.Transport{Filter: t.filter, TLS: config}, err
}

// Upstream gives the host's own proxy for a URL, or nil.
func (g *Gate) Upstream() func(*url.URL) (*url.URL, error) { return egress.Upstream(g.Settings.Getenv) }

// IsPublic reports whether an address is on the public internet.
func IsPublic(addr netip.Addr) bool { return egress.Classify(addr) == egress.Public }
