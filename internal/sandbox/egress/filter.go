// Package egress is the only way from a sandbox to the network. Every connection
// is checked against the request's hosts, then by the address that its name
// resolves to, and is recorded before it is made. The address that was checked
// is the one dialled.
package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"sync"

	"cyberbrain/internal/action"
	"cyberbrain/internal/text"
)

// maxConnections bounds what one action can add to the audit.
const maxConnections = 20_000

// Filter holds one action's rights. Use one for each action.
type Filter struct {
	Hosts []action.Host
	// PrivateHosts are names that may resolve to addresses that are not public.
	PrivateHosts []action.Host
	// OwnPort, if set, is our own server's, which is reached at no local address.
	OwnPort uint16
	// Upstream gives the host's own proxy for a URL, or nil.
	Upstream func(*url.URL) (*url.URL, error)
	// Record is told of each connection first. If it fails, none is made.
	Record func(Connection) error
	// Resolve looks up a name; nil means the system's resolver.
	Resolve func(ctx context.Context, name string) ([]netip.Addr, error)

	mu      sync.Mutex
	count   int
	blocked []string
}

// Connection is an attempt to reach a host.
type Connection struct {
	Host string
	// Blocked is the reason, or "" if it was allowed.
	Blocked   string
	Addresses []netip.Addr
	Proxied   bool
}

// BlockedError is the refusal of a connection.
type BlockedError struct{ Connection }

func (e *BlockedError) Error() string { return fmt.Sprintf("%s is blocked: %s", e.Host, e.Blocked) }

// route is where an allowed connection goes.
type route struct {
	target    action.Host
	addresses []netip.Addr
	upstream  *url.URL
}

// Blocked names the hosts that were refused, or the first few.
func (f *Filter) Blocked() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.blocked)
}

func (f *Filter) lists(target action.Host) bool {
	return slices.ContainsFunc(f.Hosts, func(h action.Host) bool { return h.Covers(target) })
}

// parseTarget reads the host and port that a client names.
func parseTarget(hostPort string) (action.Host, bool) {
	target, err := action.ParseHost(hostPort)
	return target, err == nil && target.Port != 0 && target.Name[0] != '*'
}

// admit decides and records one connection.
func (f *Filter) admit(ctx context.Context, scheme, hostPort string) (route, error) {
	f.mu.Lock()
	f.count++
	count := f.count
	f.mu.Unlock()

	c := Connection{Host: text.Clip(hostPort, 300), Blocked: fmt.Sprintf("this action has made its limit of %d connections", maxConnections)}
	var r route
	var failure error
	if count <= maxConnections {
		r, c.Blocked, failure = f.plan(ctx, scheme, hostPort)
		c.Addresses, c.Proxied = r.addresses, r.upstream != nil
	}
	if count <= maxConnections+1 {
		if err := f.Record(c); err != nil {
			return r, fmt.Errorf("the connection could not be recorded: %w", err)
		}
	}
	if c.Blocked == "" {
		return r, failure
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.blocked) < 20 && !slices.Contains(f.blocked, c.Host) {
		f.blocked = append(f.blocked, c.Host)
	}
	return r, &BlockedError{c}
}

// plan finds the route, or says why there may be none. A name that is not
// listed is never looked up, since a look-up carries data too.
func (f *Filter) plan(ctx context.Context, scheme, hostPort string) (r route, blocked string, err error) {
	var ok bool
	if r.target, ok = parseTarget(hostPort); !ok || !f.lists(r.target) {
		return r, "it is not in the request's hosts", nil
	}
	upstream, err := f.Upstream(&url.URL{Scheme: scheme, Host: r.target.String()})
	if err != nil {
		return r, "", err
	}
	found, err := f.lookUp(ctx, r.target.Name)
	if err != nil && upstream == nil {
		return r, "", err
	}
	// Behind a company proxy, often only the proxy can resolve outside names.
	for _, addr := range found {
		if why := f.Objection(r.target, addr); why != "" {
			blocked = why
		} else {
			r.addresses = append(r.addresses, addr.Unmap())
		}
	}
	// An upstream proxy picks the address itself, so then all must be acceptable.
	if blocked != "" && (len(r.addresses) == 0 || upstream != nil) {
		return r, blocked, nil
	}
	if len(r.addresses) == 0 || Classify(r.addresses[0]) != Loopback {
		r.upstream = upstream
	}
	return r, "", nil
}

func (f *Filter) lookUp(ctx context.Context, name string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{addr}, nil
	}
	if f.Resolve != nil {
		return f.Resolve(ctx, name)
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
}

// Objection says why a listed target may not be reached at addr, or returns "".
func (f *Filter) Objection(target action.Host, addr netip.Addr) string {
	addr = addr.Unmap()
	class := Classify(addr)
	if class == Public && isOwnAddress(addr) {
		class = Private
	}
	_, notLiteral := netip.ParseAddr(target.Name)
	switch {
	case class == Public:
		return ""
	case target.Port == f.OwnPort && f.OwnPort != 0:
		return "that is the port of cyberbrain's own server"
	case class == Unusable:
		return fmt.Sprintf("%s is no address of a server", addr)
	case target.Port != 0 && slices.Contains(f.Hosts, action.Host{Name: addr.String(), Port: target.Port}):
		return ""
	case notLiteral == nil:
		return fmt.Sprintf("a %s address must be listed with its port", class)
	case slices.ContainsFunc(f.PrivateHosts, func(h action.Host) bool { return h.CoversName(target.Name) && (h.Port == 0 || h.Port == target.Port) }):
		return ""
	}
	return fmt.Sprintf("it resolves to the %s address %s, and is not in the policy's private_hosts", class, addr)
}

// isOwnAddress catches this machine under a public address, past any firewall.
func isOwnAddress(addr netip.Addr) bool {
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == addr
	})
}

// HostOf is the host and port that a URL leads to.
func HostOf(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = strconv.Itoa(map[string]int{"http": 80, "https": 443}[u.Scheme])
	}
	return net.JoinHostPort(u.Hostname(), port)
}
