package allowlist

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// HostZone classifies a host name or address, with or without a port. It looks nothing up.
func HostZone(host string) effect.Zone {
	host, _ = splitHost(host)
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if address, ok := parseAddress(host); ok {
		switch {
		case address.IsLoopback(), address.IsUnspecified():
			return effect.Loopback
		case address.IsLinkLocalUnicast(), slices.Contains([]string{"fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16", "192.0.0.192"}, address.String()):
			return effect.LinkLocal
		}
	}
	switch {
	case host == "localhost", strings.HasSuffix(host, ".localhost"):
		return effect.Loopback
	case host == "metadata", host == "metadata.google.internal", host == "metadata.goog", host == "instance-data", host == "instance-data.ec2.internal":
		return effect.LinkLocal
	}
	return effect.Internet
}

// parseAddress also takes the forms of inet_aton, such as 0xa9fea9fe and 127.1.
func parseAddress(host string) (netip.Addr, bool) {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().WithZone(""), true
	}
	parts := strings.Split(host, ".")
	var value uint64
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		number, err := strconv.ParseUint(part, 0, max(bits, 1))
		if err != nil || len(parts) > 4 {
			return netip.Addr{}, false
		}
		value = value<<bits | number
	}
	var bytes [4]byte
	binary.BigEndian.PutUint32(bytes[:], uint32(value))
	return netip.AddrFrom4(bytes), true
}

func splitHost(address string) (host, port string) {
	if inner, ok := strings.CutPrefix(address, "["); ok {
		host, port, _ = strings.Cut(inner, "]")
		return host, strings.TrimPrefix(port, ":")
	}
	if strings.Count(address, ":") > 1 {
		return address, ""
	}
	host, port, _ = strings.Cut(address, ":")
	return host, port
}

// authority returns the scheme of a URL, which may be empty, and what follows up to the path.
func authority(url string) (scheme, address string) {
	scheme, address, hasScheme := strings.Cut(url, "://")
	if !hasScheme || strings.ContainsAny(scheme, "/?#") {
		scheme, address = "", url
	}
	if end := strings.IndexAny(address, "/?#"); end >= 0 {
		address = address[:end]
	}
	return strings.ToLower(scheme), address
}

func (in *invocation) url(w word) {
	text := plain(w)
	if len(text) > 5 && strings.EqualFold(text[:5], "file:") {
		file := strings.TrimPrefix(strings.TrimPrefix(text[5:], "//localhost"), "//")
		in.touch(effect.Read, part(w, unescapePercent(file)), false)
		return
	}
	_, address := authority(text)
	in.host(w, address)
}

func unescapePercent(text string) string {
	var out []byte
	for i := 0; i < len(text); i++ {
		if value, err := strconv.ParseUint(text[min(i+1, len(text)):min(i+3, len(text))], 16, 7); text[i] == '%' && err == nil && value != 0 {
			out, i = append(out, byte(value)), i+2
		} else {
			out = append(out, text[i])
		}
	}
	return string(out)
}

// host deals with [user@]host[:port].
func (in *invocation) host(at word, address string) {
	if strings.Contains(address, "://") {
		_, address = authority(address)
	}
	if strings.HasPrefix(address, "/") {
		in.emit(effect.Effect{Kind: effect.Unsandboxed, Detail: "talks to the socket " + in.show(at)}, at)
		return
	}
	host, port := splitHost(unescapePercent(address[strings.LastIndexByte(address, '@')+1:]))
	if host == "" {
		host = "localhost"
	}
	in.connect(at, host, port)
}

func (in *invocation) connect(at word, host, port string) {
	host = strings.ToLower(strings.ReplaceAll(host, token, anything))
	// An unknown port could hide an @ and another host, but only the sandbox's own loopback is granted.
	if strings.ContainsAny(host, anything+"{") {
		in.emit(effect.Effect{Kind: effect.Connect, Detail: "reaches a host that is unknown until run time"}, at)
		return
	}
	if strings.Contains(port, anything) {
		in.emit(effect.Effect{Kind: effect.Read, Detail: "has an address that is unknown until run time"}, at)
	}
	target := hostTarget(host, port)
	in.emit(effect.Effect{Kind: effect.Connect, Target: target, Zone: HostZone(target), Detail: "reaches " + target}, at)
}

func hostTarget(host, port string) string {
	if _, err := strconv.Atoi(port); err != nil {
		return host
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return host + ":" + port
}

// isRemoteLocation tells scp's host:path, and URLs, from local paths.
func isRemoteLocation(text string) bool {
	before, _, found := strings.Cut(text, ":")
	return found && before != "" && !strings.Contains(before, "/")
}

func (in *invocation) location(w word) {
	switch before, _, _ := strings.Cut(w.Text, ":"); {
	case strings.Contains(w.Text, "://"):
		in.url(w)
	case isRemoteLocation(w.Text):
		in.host(w, before)
	case w.Text != "-":
		in.touch(effect.Read, w, false)
	}
}

// excuseLoopback deals with a request that only goes to the workspace's own servers. It changes
// nothing remote and needs no grant, but is no read either, so it counts as a write to a stream.
func (in *invocation) excuseLoopback() {
	own := in.line.Effects[in.firstEffect:]
	local := false
	for _, e := range own {
		if e.Command != in.command {
			continue
		}
		if e.Kind == effect.Connect && e.Zone != effect.Loopback || e.Kind == effect.Credential {
			return
		}
		local = local || e.Kind == effect.Connect
	}
	for i := range own {
		if e := &own[i]; local && e.Command == in.command && e.Kind == effect.Remote {
			e.Kind, e.Zone, e.Target = effect.Write, effect.Stream, string(effect.Loopback)
		}
	}
}
