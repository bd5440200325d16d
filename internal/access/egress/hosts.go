package egress

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A Target is a host and port, spelt one way: in lower case, with no final dot,
// and an address without brackets.
type Target struct {
	Host string
	Port int
}

func (t Target) String() string { return net.JoinHostPort(t.Host, strconv.Itoa(t.Port)) }

// ParseTarget reads "host" or "host:port". Port is 0 where none is given.
func ParseTarget(text string) (Target, error) {
	host, port, ok := splitPort(text)
	if !ok {
		return Target{}, errors.New("its port is not a number from 1 to 65535")
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return Target{address.Unmap().String(), port}, nil
	}
	if !isHostName(host) {
		return Target{}, errors.New("it is neither a host name nor an address in its usual form")
	}
	return Target{host, port}, nil
}

func splitPort(text string) (host string, port int, ok bool) {
	host, digits, err := net.SplitHostPort(text)
	if err != nil {
		host = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	} else if number, err := strconv.ParseUint(digits, 10, 16); err == nil && number > 0 {
		port = int(number)
	} else {
		return "", 0, false
	}
	return strings.TrimSuffix(strings.ToLower(host), "."), port, true
}

// isHostName refuses 2130706433, 0x7f.1 and their kin, which an upstream proxy
// would read as addresses that were never checked.
func isHostName(host string) bool {
	if len(host) > 253 {
		return false
	}
	var last string
	for last = range strings.SplitSeq(host, ".") {
		if last == "" || last[0] == '-' || strings.Trim(last, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	digits, hex := strings.CutPrefix(last, "0x")
	if hex {
		return strings.Trim(digits, "0123456789abcdef") != ""
	}
	return strings.Trim(digits, "0123456789") != ""
}

// IsLoopback reports whether the host stands for this machine, with no look-up.
func (t Target) IsLoopback() bool {
	address, err := netip.ParseAddr(t.Host)
	return t.Host == "localhost" || strings.HasSuffix(t.Host, ".localhost") || err == nil && address.IsLoopback()
}

// Hosts is a list of patterns: "docs.rs", "*.example.com", "10.0.0.0/8" or "*".
// All but a range may end in a port; one that doesn't matches every port.
type Hosts []string

// Match reports whether a pattern covers t.
func (h Hosts) Match(t Target) bool {
	return slices.ContainsFunc(h, func(pattern string) bool { return matches(pattern, t) })
}

// LoopbackPorts lists the ports of this machine that the patterns name. Programs
// don't ask a proxy for those, so the sandbox must let them through itself.
func (h Hosts) LoopbackPorts() (ports []int) {
	for _, pattern := range h {
		if t, err := ParseTarget(pattern); err == nil && t.Port != 0 && t.IsLoopback() && !slices.Contains(ports, t.Port) {
			ports = append(ports, t.Port)
		}
	}
	return ports
}

// Names is Match, less the pattern that covers every host.
func (h Hosts) Names(t Target) bool {
	return slices.ContainsFunc(h, func(pattern string) bool {
		return pattern != "*" && !strings.HasPrefix(pattern, "*:") && matches(pattern, t)
	})
}

// namesWithPort reports whether a pattern is t itself, port and all.
func (h Hosts) namesWithPort(t Target) bool {
	return slices.ContainsFunc(h, func(pattern string) bool {
		named, err := ParseTarget(pattern)
		return err == nil && named == t
	})
}

func matches(pattern string, t Target) bool {
	if prefix, err := netip.ParsePrefix(pattern); err == nil {
		address, err := netip.ParseAddr(t.Host)
		return err == nil && prefix.Contains(address)
	}
	host, port, ok := splitPort(pattern)
	if !ok || port != 0 && port != t.Port {
		return false
	}
	if address, err := netip.ParseAddr(host); err == nil {
		host = address.Unmap().String()
	}
	return host == t.Host || host == "*" || strings.HasPrefix(host, "*.") && strings.HasSuffix(t.Host, host[1:]) && isHostName(t.Host)
}
