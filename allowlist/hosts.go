package allowlist

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/address"
)

// HostZone classifies a host name or address, with or without a port. It looks nothing up.
func HostZone(host string) effect.Zone {
	host, _ = address.SplitHost(host)
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if ip, ok := address.ParseIP(host); ok {
		switch {
		case ip.IsLoopback(), ip.IsUnspecified():
			return effect.Loopback
		case ip.IsLinkLocalUnicast(), slices.Contains([]string{"fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16", "192.0.0.192"}, ip.String()):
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

func (em *emitter) url(w word) {
	text := plain(w)
	if len(text) > 5 && strings.EqualFold(text[:5], "file:") {
		file := strings.TrimPrefix(strings.TrimPrefix(text[5:], "//localhost"), "//")
		em.touch(effect.Read, part(w, address.Unescape(file)), false)
		return
	}
	_, hostPort := address.Authority(text)
	em.host(w, hostPort)
}

// host deals with [user@]host[:port].
func (em *emitter) host(at word, hostPort string) {
	if strings.Contains(hostPort, "://") {
		_, hostPort = address.Authority(hostPort)
	}
	if strings.HasPrefix(hostPort, "/") {
		em.emit(effect.Effect{Kind: effect.Unsandboxed, Detail: "talks to the socket " + em.show(at)}, at)
		return
	}
	host, port := address.SplitHost(address.Unescape(hostPort[strings.LastIndexByte(hostPort, '@')+1:]))
	if host == "" {
		host = "localhost"
	}
	em.connect(at, host, port)
}

func (em *emitter) connect(at word, host, port string) {
	host = strings.ToLower(strings.ReplaceAll(host, token, anything))
	// An unknown port could hide an @ and another host, but only the sandbox's own loopback is granted.
	if strings.ContainsAny(host, anything+"{") {
		em.emit(effect.Effect{Kind: effect.Connect, Detail: "reaches a host that is unknown until run time"}, at)
		return
	}
	if strings.Contains(port, anything) {
		em.emit(effect.Effect{Kind: effect.Read, Detail: "has an address that is unknown until run time"}, at)
	}
	target := address.Join(host, port)
	em.emit(effect.Effect{Kind: effect.Connect, Target: target, Zone: HostZone(target), Detail: "reaches " + target}, at)
}

func (em *emitter) location(w word) {
	switch before, _, _ := strings.Cut(w.Text, ":"); {
	case strings.Contains(w.Text, "://"):
		em.url(w)
	case address.IsRemote(w.Text):
		em.host(w, before)
	case w.Text != "-":
		em.touch(effect.Read, w, false)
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
		if e := &own[i]; local && e.Command == in.command && e.Kind == effect.Remote && e.Target == "" {
			e.Kind, e.Zone, e.Target = effect.Write, effect.Stream, string(effect.Loopback)
		}
	}
}
