package allowlist

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/address"
)

const rolePort role = "port"

// notePorts fills in the command's Ports. They are no effect, since only the gate knows who listens there.
func (in *invocation) notePorts() {
	var reached []string
	runsCode := false
	for _, e := range in.line.Effects[in.firstEffect:] {
		switch {
		case e.Command != in.command:
		case e.Kind == effect.Connect:
			reached = append(reached, e.Target)
		case e.Kind == effect.ProjectCode || e.Kind == effect.UnknownProgram:
			runsCode = true
		}
	}
	if len(in.tables) == 0 || len(reached) == 0 && !runsCode && in.tables[0].host == "" {
		return
	}
	t := in.tables[0]
	if len(reached) == 0 && !in.onlyAsksForHelp() {
		reached = []string{in.firstSet(t.host)}
	}
	ports := in.portsInWords()
	if t.port == "" && runsCode {
		ports = append(ports, in.portsInVariables()...)
	}
	// A URL implies its port, unless a flag gives one.
	fallback := in.port
	if len(ports) == 0 {
		fallback = cmp.Or(fallback, in.firstSet(t.port))
	}
	for _, target := range reached {
		host, written := address.SplitHost(target)
		if port, ok := address.Port(cmp.Or(written, fallback)); ok && address.IsLoopback(host) {
			ports = append(ports, port)
		}
	}
	slices.Sort(ports)
	in.command.Ports = slices.Compact(ports)
}

// portsInWords looks at the words that are an address as a whole, so not into a message. A client
// whose spec tells its addresses from its data, such as curl, has only those looked at.
func (in *invocation) portsInWords() (ports []int) {
	words := in.addresses
	if len(words) == 0 && in.tables[0].host != "localhost" {
		words = in.args[1:]
	}
	for _, w := range words {
		text := plain(w)
		if name, value, assigns := strings.Cut(text, "="); assigns && !strings.ContainsAny(name, ":/") && !strings.Contains(value, " ") {
			text = value
		}
		ports = append(ports, address.LocalPorts(text)...)
	}
	return ports
}

// portsInVariables looks at what the line sets for project code.
func (in *invocation) portsInVariables() (ports []int) {
	for _, v := range in.env {
		value := plain(v.Value)
		if prefix, isPort := strings.CutSuffix(v.Name, "PORT"); isPort && (prefix == "PG" || strings.HasSuffix(prefix, "_")) {
			host, _ := in.variable(&in.site, prefix+"HOST")
			if port, ok := address.Port(value); ok && address.IsLoopback(cmp.Or(host, "localhost")) {
				ports = append(ports, port)
			}
		} else if in.pinned == nil || !strings.HasPrefix(value, "http") {
			// A script that sets a web address mostly builds it into pages.
			ports = append(ports, address.LocalPorts(value)...)
		}
	}
	return ports
}

// firstSet returns the first of a spec's choices, such as "$PGPORT 5432", that has a value.
func (in *invocation) firstSet(choices string) string {
	for choice := range strings.FieldsSeq(choices) {
		if name, isVariable := strings.CutPrefix(choice, "$"); isVariable {
			choice, _ = in.variable(&in.site, name)
		}
		if choice != "" {
			return choice
		}
	}
	return ""
}
