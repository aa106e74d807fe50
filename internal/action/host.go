package action

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/text"
)

// Host is an entry of a request's hosts: name, *.name or an IP address, with
// or without a port.
type Host struct {
	// Name is in lower case, without a final dot or the brackets of an IPv6 address.
	Name string
	// Port 0 stands for ports 80 and 443.
	Port uint16
}

// ParseHost reads a host pattern.
func ParseHost(s string) (Host, error) {
	h := Host{Name: s}
	ok := true
	if name, port, err := net.SplitHostPort(s); err == nil {
		n, err := strconv.ParseUint(port, 10, 16)
		h, ok = Host{name, uint16(n)}, err == nil && n > 0
	}
	if addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(h.Name, "["), "]")); err == nil && addr.Zone() == "" {
		h.Name = addr.Unmap().String()
	} else {
		ok = ok && validName(strings.TrimPrefix(strings.TrimSuffix(h.Name, "."), "*."))
		h.Name = strings.ToLower(strings.TrimSuffix(h.Name, "."))
	}
	if !ok {
		return Host{}, hint.With(fmt.Errorf("'%s' is not a host", text.Clip(s, 80)),
			"write example.com, *.example.com or example.com:8443, with no scheme or path; an international name in its xn-- form")
	}
	return h, nil
}

func validName(name string) bool {
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > 63 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") != "" {
			return false
		}
	}
	// Resolvers read 127.1 and 0x7f000001 as addresses; no real name ends in a number.
	last := strings.ToLower(labels[len(labels)-1])
	return len(name) <= 253 && strings.Trim(last, "0123456789") != "" && !strings.HasPrefix(last, "0x")
}

func normalHost(s string) (string, error) {
	h, err := ParseHost(s)
	return h.String(), err
}

func (h Host) String() string {
	if h.Port == 0 {
		return h.Name
	}
	return net.JoinHostPort(h.Name, strconv.Itoa(int(h.Port)))
}

// Covers reports whether everything that other stands for, h stands for too.
func (h Host) Covers(other Host) bool {
	return h.CoversName(other.Name) && (h.Port == other.Port || h.Port == 0 && (other.Port == 80 || other.Port == 443))
}

// CoversName is Covers without regard to ports. *.name does not cover name itself.
func (h Host) CoversName(name string) bool {
	suffix, wild := strings.CutPrefix(h.Name, "*")
	return h.Name == name || wild && strings.HasSuffix(name, suffix)
}

// Touches reports whether some connection falls under both. Here h without a
// port stands for every port, which is what a rule that forbids it means.
func (h Host) Touches(other Host) bool {
	ports := h.Port == 0 || h.Port == other.Port || other.Port == 0 && (h.Port == 80 || h.Port == 443)
	return ports && (h.CoversName(other.Name) || other.CoversName(h.Name))
}

// HostPatterns returns the request's hosts, which Read has checked.
func (r *Request) HostPatterns() []Host {
	hosts := make([]Host, len(r.Hosts))
	for i, pattern := range r.Hosts {
		hosts[i], _ = ParseHost(pattern)
	}
	return hosts
}
