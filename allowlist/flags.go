package allowlist

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/shellparse"
)

func (p *argumentParser) lookup(name string) *flagSpec {
	for _, t := range slices.Backward(p.tables) {
		if flag := t.flags[name]; flag != nil || t.syntax&ownFlags != 0 {
			return flag
		}
		if p.syntax&ownFlags != 0 && len(p.tables) > 1 && t == p.tables[1] {
			break
		}
	}
	return nil
}

// takeFlag reads w as a flag, if it is one.
func (p *argumentParser) takeFlag(w word) bool {
	text := plain(w)
	p.noteStray(w, true)
	switch {
	case text == "--":
		p.flagsEnded, p.dashes = true, len(p.operands)
	case len(text) > 1 && text[0] == '-':
		return p.dashed(w, text)
	case len(text) > 1 && text[0] == '+':
		flag := p.lookup(text)
		if flag == nil {
			flag = p.lookup("+*")
		}
		if flag == nil {
			return false
		}
		p.add(flag, w, nil)
	default:
		name, value, assigns := strings.Cut(text, "=")
		if !assigns || p.lookup(name+"=") == nil {
			return false
		}
		p.add(p.lookup(name+"="), w, new(part(w, value)))
	}
	return true
}

// noteStray records a word that could hold flags which can't be seen.
func (p *argumentParser) noteStray(w word, atFlagPosition bool) {
	hides := w.Splits && opaque(w) || atFlagPosition && strings.HasPrefix(w.Text, anything)
	if w.Kind == shellparse.Pattern && atFlagPosition && strings.ContainsAny(w.Text[:1], "*?[-") {
		hides = p.matchesDashedName(w)
	}
	if hides && p.stray == nil {
		p.stray = &w
		p.doubtOperands()
	}
}

func (p *argumentParser) dashed(w word, text string) bool {
	name, value, hasValue := strings.Cut(text, "=")
	var attached *word
	if hasValue {
		attached = new(part(w, value))
	}
	flag := p.lookup(name)
	if flag == nil && p.syntax&singleDash != 0 {
		if flag = p.lookup("-" + name); strings.HasPrefix(name, "--") {
			flag = p.lookup(name[1:])
		}
	}
	if flag == nil && isNumber(text[1:]) && p.lookup("-NUM") != nil {
		flag, attached = p.lookup("-NUM"), new(part(w, text[1:]))
	}
	first := p.lookup(text[:2])
	switch {
	case flag != nil:
		p.add(flag, w, attached)
	case strings.HasPrefix(name, "--"), p.syntax&singleDash != 0 && (first == nil || len(first.roles) == 0):
		// A word with a space before any = is prose, such as "--- results ---".
		if strings.ContainsAny(name, " \n") && p.table().open {
			return false
		}
		p.longFlag(w, name, attached)
	default:
		p.cluster(w, text[1:])
	}
	return true
}

// longFlag reads a long flag that the spec doesn't list in this spelling.
func (p *argumentParser) longFlag(w word, name string, attached *word) {
	var matches []*flagSpec
	for _, t := range p.tables {
		for full, flag := range t.flags {
			if p.syntax&abbreviated != 0 && len(name) > 2 && strings.HasPrefix(full, name) && p.lookup(full) == flag && !slices.Contains(matches, flag) {
				matches = append(matches, flag)
			}
		}
	}
	switch len(matches) {
	case 0:
		p.unlisted(w, name, attached)
		p.mayAbbreviate(name)
	case 1:
		rest := p.rest
		p.add(matches[0], w, attached)
		// In an open table it may as well be an unlisted switch, as --save is beside --save-prefix.
		if p.table().open && len(p.rest) == len(rest)-1 {
			p.rest, p.mayBeValue = rest, true
		}
	default:
		// The program will refuse it, unless its version has only one of these.
		slices.SortFunc(matches, func(a, b *flagSpec) int { return slices.Compare(a.names, b.names) })
		for _, flag := range matches {
			given := givenFlag{spec: flag, word: w, doubtful: true}
			if attached != nil {
				given.values = []word{*attached}
			}
			p.flags = append(p.flags, given)
		}
	}
}

// mayAbbreviate takes the unlisted flag just read for each risky one that it begins, since too many programs
// accept that for specs to know them all. A cut between two words is more likely another flag.
func (p *argumentParser) mayAbbreviate(name string) {
	read := p.flags[len(p.flags)-1]
	for _, full := range p.table().risky {
		rest, begins := strings.CutPrefix(full, name)
		if !begins || rest == "" || len(name) < 4 || name[1] != '-' || p.syntax&abbreviated == 0 && !isLower(rest[0]) {
			continue
		}
		given := givenFlag{spec: p.lookup(full), word: read.word, values: read.values, doubtful: true}
		if given.spec == nil {
			given.spec = &flagSpec{names: []string{full}}
		}
		p.flags = append(p.flags, given)
	}
}

func isLower(letter byte) bool { return 'a' <= letter && letter <= 'z' }

func (p *argumentParser) unlisted(w word, name string, attached *word) {
	if strings.Contains(name, anything) && p.stray == nil {
		p.stray = &w
		p.doubtOperands()
	}
	positive, negates := strings.CutPrefix(name, "--no-")
	undoesSwitch := negates && p.lookup("--"+positive) != nil
	if !p.table().open && !undoesSwitch && name != "--help" && name != "--version" {
		p.unread = append(p.unread, part(w, name))
	}
	names := []string{name}
	if p.syntax&singleDash != 0 && !p.command.Undescribed {
		if strings.HasPrefix(name, "--") {
			names = append(names, name[1:])
		} else {
			names = append(names, "-"+name)
		}
	}
	p.add(&flagSpec{names: names}, w, attached)
	p.mayBeValue = attached == nil
}

// cluster reads fused short flags, such as -xzf.
func (p *argumentParser) cluster(w word, letters string) {
	for i := 0; i < len(letters); i++ {
		name := "-" + letters[i:i+1]
		flag := p.lookup(name)
		switch {
		case flag == nil && isNumber(name[1:]) && p.lookup("-NUM") != nil:
			p.add(p.lookup("-NUM"), w, nil)
		case flag == nil:
			p.unlisted(w, name, nil)
		case len(flag.roles) > 0 && i+1 < len(letters), strings.HasPrefix(letters[i+1:], "="):
			p.add(flag, w, new(part(w, strings.TrimPrefix(letters[i+1:], "="))))
			return
		default:
			p.add(flag, w, nil)
		}
	}
}

// bareLetters reads the old form of tar's flags, whose values follow in order.
func (p *argumentParser) bareLetters(w word) {
	for _, letter := range w.Text {
		p.cluster(w, string(letter))
	}
}

func (p *argumentParser) add(flag *flagSpec, w word, attached *word) {
	p.mayBeValue = false
	given := givenFlag{spec: flag, word: w}
	if attached != nil {
		given.values = []word{*attached}
		off := slices.Contains([]string{"false", "0", "f", "no", "none", "off"}, strings.ToLower(attached.Text))
		given.doubtful = (len(flag.roles) == 0 || flag.attached) && (off || !known(*attached))
	}
	for len(given.values) < len(flag.roles) && !flag.attached && len(p.rest) > 0 {
		value := p.next()
		p.noteStray(value, false)
		given.values = append(given.values, value)
	}
	if len(flag.roles) > 0 && len(given.values) > 0 {
		switch last := flag.roles[len(flag.roles)-1]; last {
		case roleCommand, roleModule:
			given.values, p.rest, p.hasProgram = append(given.values, p.rest...), nil, true
		case roleCode:
			p.flagsEnded, p.hasProgram = p.syntax&leading != 0, true
		}
	}
	p.flags = append(p.flags, given)
}

// markNegated casts doubt on each flag that a --no- flag may undo.
func (p *argumentParser) markNegated() {
	for _, given := range p.flags {
		positive, negates := strings.CutPrefix(given.spec.names[0], "--no-")
		if !negates {
			continue
		}
		for i, other := range p.flags {
			if slices.ContainsFunc(other.spec.names, func(name string) bool { return strings.HasPrefix(name, "--"+positive) }) && other.spec != given.spec {
				p.flags[i].doubtful = true
			}
		}
	}
}
