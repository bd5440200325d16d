package egress

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

// Programs that ignore proxy variables look a name up and connect to its address.
// They are given a made-up one, and the sandbox turns their connection into a tunnel.

const (
	maxNames = 1 << 16
	// answerLife is short, since an address means nothing to the next command.
	answerLife = 5
)

// names holds the addresses that were handed out. They count up from 198.18.0.1,
// a range that is set aside for tests and that programs don't take for private.
type names struct {
	mu        sync.Mutex
	addresses map[string]netip.Addr
	byAddress map[netip.Addr]string
}

func (n *names) addressOf(name string) (address netip.Addr, ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if address, ok = n.addresses[name]; ok || len(n.addresses) == maxNames-1 {
		return address, ok
	}
	if n.addresses == nil {
		n.addresses, n.byAddress = map[string]netip.Addr{}, map[netip.Addr]string{}
	}
	number := len(n.addresses) + 1
	address = netip.AddrFrom4([4]byte{198, 18, byte(number >> 8), byte(number)})
	n.addresses[name], n.byAddress[address] = address, name
	return address, true
}

// nameOf puts a name in the place of an address that the command got for it, from
// ServeNames or from the hosts file. The name is then checked like any other.
func (p *Proxy) nameOf(t Target) Target {
	address, err := netip.ParseAddr(t.Host)
	if err != nil {
		return t
	}
	p.names.mu.Lock()
	name, madeUp := p.names.byAddress[address]
	p.names.mu.Unlock()
	if madeUp {
		return Target{name, t.Port}
	}
	if p.config.Hosts.Match(t) {
		return t
	}
	hosts, _ := filecache.Read("/etc/hosts", 16<<20)
	for _, name := range namesIn(string(hosts), address) {
		if named := (Target{name, t.Port}); isHostName(name) && p.config.Hosts.Match(named) {
			return named
		}
	}
	return t
}

func namesIn(hosts string, address netip.Addr) (found []string) {
	for line := range strings.Lines(hosts) {
		line, _, _ = strings.Cut(strings.ToLower(line), "#")
		if words := strings.Fields(line); len(words) > 1 {
			if listed, _ := netip.ParseAddr(words[0]); listed == address {
				found = append(found, words[1:]...)
			}
		}
	}
	return found
}

// ServeNames answers DNS queries on conn in the background, until conn is closed. No query leaves the machine.
func (p *Proxy) ServeNames(conn net.PacketConn) {
	go func() {
		query := make([]byte, 1232)
		for {
			n, from, err := conn.ReadFrom(query)
			if err != nil {
				return
			}
			if answer := p.answer(query[:n]); answer != nil {
				_, _ = conn.WriteTo(answer, from)
			}
		}
	}()
}

// answer returns nil for what is no query.
func (p *Proxy) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	name := strings.TrimSuffix(strings.ToLower(question.Name.String()), ".")
	switch address, found := p.addressOf(name); {
	case !found:
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: answerLife},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	case question.Type != dnsmessage.TypeAAAA: // to say that there is no such record could be a lie
		reply.RCode = dnsmessage.RCodeNotImplemented
	}
	answer, _ := reply.Pack()
	return answer
}

// addressOf knows the names that are granted on some port, and those of this machine.
func (p *Proxy) addressOf(name string) (netip.Addr, bool) {
	own, _ := os.Hostname()
	switch last := name[strings.LastIndexByte(name, '.')+1:]; {
	case !isHostName(name), name == strings.ToLower(own), last == "arpa", last == "invalid":
	case slices.ContainsFunc(p.config.Hosts, func(pattern string) bool {
		_, port, _ := splitPort(pattern)
		return matches(pattern, Target{name, port})
	}) && name != "localhost":
		return p.names.addressOf(name)
	case last == "localhost":
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	case last != name: // a bare name is most often a program's guess
		p.noteRefusal(&Refusal{Target: Target{name, 443}, Reason: "it is not granted to this command", Grantable: true})
	}
	return netip.Addr{}, false
}

func (p *Proxy) noteRefusal(refusal *Refusal) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.refusals) < maxRefusals && !slices.Contains(p.refusals, *refusal) {
		p.refusals = append(p.refusals, *refusal)
	}
}
