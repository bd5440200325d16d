package dotenv

import (
	"fmt"
	"slices"
	"strings"
)

// Placeholder has the form of redact's placeholders, so that it is never written back.
const Placeholder = "[" + barePlaceholder + "]"

// barePlaceholder stands in a URL, where brackets would mean an IPv6 address.
const barePlaceholder = "REDACTED-BY-GATEKEEPER:withheld"

// Access says what a command gets of a file's secrets. The zero value gives none.
type Access struct {
	// Real reports whether the command may have a variable's value.
	Real func(name string) bool
	// Substitute may return a value that works in a secret's place, such as a token that
	// the proxy swaps. It must need no quotes. The variable then doesn't count as withheld.
	Substitute func(Variable) (string, bool)
}

// StandIn returns the file with placeholders for its secrets, and the names or lines
// that it withholds. Comments go too, since old keys are kept in them. Each variable stays on its line.
func (f *File) StandIn(access Access) (content string, withheld []string) {
	var granted []string
	for _, v := range f.Variables {
		if access.Real != nil && access.Real(v.Name) {
			granted = append(granted, v.Name)
		}
	}
	isReal := f.withReferences(granted)
	var text strings.Builder
	for i, p := range f.pieces {
		switch p.kind {
		case kept:
			text.WriteString(p.text)
		case comment:
			text.WriteString("# " + Placeholder)
		case unreadable:
			if text.WriteString("# " + Placeholder); i == 0 || f.pieces[i-1].kind != unreadable {
				withheld = append(withheld, fmt.Sprintf("line %d", p.line))
			}
		case assignment:
			v := f.Variables[p.variable]
			source, works := v.source, !v.hidden || isReal[v.Name]
			if access.Substitute != nil && !isReal[v.Name] {
				if substitute, ok := access.Substitute(v); ok {
					source, works = substitute, true
				}
			}
			if !works {
				if source = v.masked(); !slices.Contains(withheld, v.Name) {
					withheld = append(withheld, v.Name)
				}
			}
			lost := strings.Count(v.source, "\n") - strings.Count(source, "\n")
			text.WriteString(v.head + source + strings.Repeat("\n", max(lost, 0)))
		}
		text.WriteString(p.ending)
	}
	return f.encoding.encode(text.String()), withheld
}

// masked keeps the rest of a URL around its password, since programs parse one as they start.
func (v *Variable) masked() string {
	found := login().FindStringSubmatch(v.literal)
	if found == nil || namesSecret(v.Name) {
		return Placeholder
	}
	user, place := found[1], v.literal[len(found[0]):]
	if strings.ContainsAny(user+place, "\"'`\\#$\n") || !isWordy(user, true) ||
		!isPlainText("URL", "scheme://"+place) {
		return Placeholder
	}
	quote := ""
	if v.quote != 0 {
		quote = string(v.quote)
	}
	return quote + user + ":" + barePlaceholder + "@" + place + quote
}
