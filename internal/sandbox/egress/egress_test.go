package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/action"
)

func TestClassify(t *testing.T) {
	for class, addresses := range map[Class]string{
		Public:    "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1111 64:ff9b::101:101",
		Loopback:  "127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::",
		Private:   "10.0.0.1 172.16.0.1 192.168.1.1 100.100.100.200 198.18.0.1 168.63.129.16 fd00:ec2::254 ::ffff:10.0.0.1",
		LinkLocal: "169.254.169.254 fe80::1 fe80::1%eth0 64:ff9b::a9fe:a9fe",
		Unusable:  "0.0.0.0 0.1.2.3 :: ::10.0.0.1 224.0.0.1 ff02::1 255.255.255.255",
	} {
		for address := range strings.FieldsSeq(addresses) {
			assert.Equal(t, class, Classify(netip.MustParseAddr(address)), address)
		}
	}
}

func hosts(patterns ...string) []action.Host {
	return (&action.Request{Hosts: patterns}).HostPatterns()
}

// newFilter resolves names from a table, and so never asks a real resolver.
func newFilter(upstream string, patterns ...string) *Filter {
	return &Filter{
		Hosts: hosts(patterns...), PrivateHosts: hosts("nas.a.test"), Record: func(Connection) error { return nil },
		Upstream: Upstream(func(name string) string {
			return map[string]string{"ALL_PROXY": upstream, "NO_PROXY": "nas.a.test"}[name]
		}),
		Resolve: func(_ context.Context, name string) (found []netip.Addr, _ error) {
			known, ok := map[string]string{"www.a.test": "1.1.1.1", "rebind.a.test": "169.254.169.254", "mixed.a.test": "10.0.0.1 1.1.1.1", "nas.a.test": "10.0.0.2", "outside.test": ""}[name]
			if !ok {
				panic("looked up " + name)
			}
			for address := range strings.FieldsSeq(known) {
				found = append(found, netip.MustParseAddr(address))
			}
			if found == nil {
				return nil, errors.New("no such host")
			}
			return found, nil
		},
	}
}

// admit only decides: nothing here is dialled.
func TestWhatIsAdmitted(t *testing.T) {
	filter := newFilter("", "*.a.test", "10.0.0.3:80", "10.0.0.4")
	for target, want := range map[string]string{"WWW.a.test.:443": "1.1.1.1", "mixed.a.test:80": "1.1.1.1", "nas.a.test:80": "10.0.0.2", "10.0.0.3:80": "10.0.0.3"} {
		r, err := filter.admit(t.Context(), "https", target)
		assert.NoError(t, err)
		assert.Equal(t, []netip.Addr{netip.MustParseAddr(want)}, r.addresses)
	}
	for target, want := range map[string]string{
		"secret.b.test:443": "not in the request's hosts", "www.a.test:22": "not in the request's hosts", "*.a.test:80": "not in the request's hosts",
		"rebind.a.test:80": "resolves to the link-local address", "10.0.0.4:80": "must be listed with its port", "10.0.0.3:443": "not in the request's hosts",
	} {
		_, err := filter.admit(t.Context(), "https", target)
		assert.ErrorContains(t, err, want)
		assert.Contains(t, filter.Blocked(), target)
	}
	filter.Record = func(Connection) error { return errors.New("disk full") }
	_, err := filter.admit(t.Context(), "https", "www.a.test:443")
	assert.ErrorContains(t, err, "could not be recorded")

	behindProxy := newFilter("http://127.0.0.1:1", "*.a.test")
	_, err = behindProxy.admit(t.Context(), "https", "mixed.a.test:443")
	assert.ErrorContains(t, err, "private address")
	r, err := behindProxy.admit(t.Context(), "https", "nas.a.test:443")
	require.NoError(t, err)
	assert.Nil(t, r.upstream, "NO_PROXY holds")
}

// hostNetwork stands for a sandbox with no servers of its own.
type hostNetwork struct{}

func (hostNetwork) Listen(a netip.AddrPort) (net.Listener, error) {
	return net.Listen("tcp", a.String())
}
func (hostNetwork) Dial(context.Context, netip.AddrPort) (net.Conn, error) {
	return nil, errors.New("refused")
}

func TestOnlyAllowedTrafficReachesACompanyProxy(t *testing.T) {
	secure := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "tunnelled") }))
	defer secure.Close()
	var mu sync.Mutex
	var seen []string
	company := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		seen = append(seen, r.Method+" "+r.Host+" "+r.Header.Get("Proxy-Authorization"))
		mu.Unlock()
		if r.Method != http.MethodConnect {
			_, _ = io.WriteString(w, "relayed")
			return
		}
		server, err := net.Dial("tcp", secure.Listener.Addr().String())
		client, _, hijackErr := http.NewResponseController(w).Hijack()
		if assert.NoError(t, errors.Join(err, hijackErr)) {
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			(&Proxy{ctx: t.Context()}).join(client, server)
		}
	}))
	defer company.Close()

	proxy, err := Serve(newFilter("http://me:pw@"+company.Listener.Addr().String(), "outside.test"), hostNetwork{})
	require.NoError(t, err)
	defer proxy.Close()
	transport := secure.Client().Transport.(*http.Transport).Clone()
	transport.Proxy, transport.TLSClientConfig.ServerName = func(*http.Request) (*url.URL, error) { return url.Parse(proxy.URL) }, "example.com"
	get := func(address string) string {
		response, err := (&http.Client{Transport: transport}).Get(address)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
	assert.Equal(t, "relayed", get("http://outside.test/"))
	assert.Equal(t, "tunnelled", get("https://outside.test/"))
	assert.Contains(t, get("http://other.test/"), "other.test:80 is blocked")
	assert.Contains(t, get("https://other.test/"), "other.test:443 is blocked")
	assert.Equal(t, []string{"GET outside.test Basic bWU6cHc=", "CONNECT outside.test:443 Basic bWU6cHc="}, seen)
}
