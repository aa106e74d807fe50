package egress

import (
	"net/netip"
	"slices"
)

// Class is the kind of place that an address leads to.
type Class string

// The classes. Only Public needs no special mention in a request or the policy,
// and Unusable is never dialled.
const (
	Public    Class = "public"
	Loopback  Class = "loopback"
	Private   Class = "private"
	LinkLocal Class = "link-local"
	Unusable  Class = "unusable"
)

var (
	// Shared, documentation, benchmark and site-local ranges, and one cloud's
	// metadata service: none is the public internet.
	otherPrivate = prefixes("100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24",
		"168.63.129.16/32", "fec0::/10", "2001::/32", "2001:db8::/32", "64:ff9b:1::/48")
	unusable = prefixes("0.0.0.0/8", "240.0.0.0/4", "::/96", "100::/64")
	nat64    = netip.MustParsePrefix("64:ff9b::/96")
	sixTo4   = netip.MustParsePrefix("2002::/16")
)

func prefixes(ranges ...string) func(netip.Addr) bool {
	parsed := make([]netip.Prefix, len(ranges))
	for i, r := range ranges {
		parsed[i] = netip.MustParsePrefix(r)
	}
	return func(addr netip.Addr) bool {
		return slices.ContainsFunc(parsed, func(p netip.Prefix) bool { return p.Contains(addr) })
	}
}

// Classify sorts an address. One that wraps an IPv4 address counts as that address.
func Classify(addr netip.Addr) Class {
	addr = addr.Unmap().WithZone("")
	switch raw := addr.As16(); {
	case nat64.Contains(addr):
		return Classify(netip.AddrFrom4([4]byte(raw[12:])))
	case sixTo4.Contains(addr):
		return Classify(netip.AddrFrom4([4]byte(raw[2:6])))
	case addr.IsLoopback():
		return Loopback
	case !addr.IsValid() || addr.IsMulticast() || unusable(addr):
		return Unusable
	case addr.IsLinkLocalUnicast():
		return LinkLocal
	case addr.IsPrivate() || otherPrivate(addr):
		return Private
	}
	return Public
}
