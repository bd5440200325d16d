package egress

import (
	"net"
	"net/netip"
	"slices"
)

// A reach says how much it takes to be let through to an address.
type reach int

const (
	forbidden reach = iota // link-local, cloud metadata, and what is no host's address
	loopback
	private
	public
)

func reachOf(address netip.Addr) reach {
	address = address.Unmap().WithZone("")
	if inner, ok := embeddedIPv4(address); ok {
		if reachOf(inner) == loopback {
			return forbidden
		}
		return reachOf(inner)
	}
	switch {
	case address.IsLoopback():
		return loopback
	case !address.IsGlobalUnicast(), within(address, "0.0.0.0/8", "::/96", "2001::/32",
		// The metadata services outside 169.254/16: Alibaba, Azure, Oracle, AWS, Google.
		"100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128"):
		return forbidden
	// 198.18/15 is left out: VPN clients answer every public name with an address from it.
	case address.IsPrivate(), within(address, "100.64.0.0/10", "192.0.0.0/24", "240.0.0.0/4", "fec0::/10", "64:ff9b:1::/48"):
		return private
	}
	return public
}

// embeddedIPv4 returns the address that a NAT64 or 6to4 gateway would pass traffic on to.
func embeddedIPv4(address netip.Addr) (netip.Addr, bool) {
	bytes := address.As16()
	switch {
	case within(address, "64:ff9b::/96"):
		return netip.AddrFrom4([4]byte(bytes[12:])), true
	case within(address, "2002::/16"):
		return netip.AddrFrom4([4]byte(bytes[2:6])), true
	}
	return address, false
}

func within(address netip.Addr, ranges ...string) bool {
	return slices.ContainsFunc(ranges, func(r string) bool { return netip.MustParsePrefix(r).Contains(address) })
}

// isMetadataName matters behind an upstream proxy, which does its own look-up.
func isMetadataName(host string) bool {
	switch host {
	case "metadata", "metadata.google.internal", "metadata.goog", "instance-data", "instance-data.ec2.internal", "metadata.tencentyun.com":
		return true
	}
	return false
}

// ownAddresses lists this machine's addresses. Even a public one leads to
// services that a firewall keeps from the outside.
func ownAddresses() (own []netip.Addr) {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
}

// admit returns those of t's addresses that may be dialled or, if none may, why not.
func (c *Config) admit(t Target, answers, own []netip.Addr) ([]netip.Addr, *Refusal) {
	var admitted []netip.Addr
	var refusal *Refusal
	for _, address := range answers {
		address = address.Unmap()
		literal := Target{address.String(), t.Port}
		reach := reachOf(address)
		if reach == public && slices.Contains(own, address) {
			reach = private
		}
		switch {
		case reach == forbidden:
			refusal = &Refusal{Target: t, Reason: "it leads to " + literal.Host + ", a link-local, metadata or reserved address"}
		case reach == loopback && !c.Named.namesWithPort(t) && !slices.Contains(slices.Concat(c.Ports, c.Hosts.LoopbackPorts()), t.Port):
			refusal = &Refusal{Target: t, Reason: "it leads to this machine's loopback, and network.host_ports in the policy doesn't name that port"}
		case reach == private && !c.Named.Names(t) && !c.Named.Names(literal) && !c.Hosts.Names(literal):
			refusal = &Refusal{Target: t, Reason: "it leads to the private address " + literal.Host + ", and network.hosts in the policy names neither"}
		default:
			admitted = append(admitted, address)
		}
	}
	if len(admitted) > 0 {
		return admitted, nil
	}
	return nil, refusal
}
