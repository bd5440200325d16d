package redact

import "bytes"

const maxName = 80

// findAssignment masks the value of a secret name: NAME=value, "name": "value",
// name: value, --name value, <name>value</name>.
func findAssignment(s site) {
	line := s.line
	end := skip(line[:min(len(line), s.end+maxName)], s.at, isWord)
	operator, valueAt := operatorAfter(line, end)
	if s.findLooseValue(end, operator, valueAt); operator == "" {
		return
	}
	start := s.startOfName()
	name, lead := line[start:end], byteAt(line, start-1)
	isFlag := starts(name, "--")
	switch {
	case operator == " " && !isFlag && (string(name) != "password" || !bytes.Contains(line[max(0, start-nearby):start], []byte("login "))),
		operator == ">" && lead != '<',
		// A test's result.
		operator == ":" && string(name) == "PASS",
		// A field of an ARN or an image's name, or the name of a type.
		lead == ':' && operator == ":" && (valueAt == end+1 || byteAt(line, start-2) == ':'):
		return
	}
	secrecy := secrecyOf(name)
	inQuery := operator == "=" && (lead == '?' || lead == '&')
	if inQuery && secrecy == notSecret && (startsFold(line[s.at:], "sig") || string(name) == "key") {
		secrecy = possibleKey
	}
	if secrecy == notSecret {
		return
	}

	a := assignment{name: name, nameAt: start, lead: lead, operator: operator, inQuery: inQuery, tight: operator == "=" && valueAt == end+1}
	setting := a.setting()
	from, to, quoted := valueOf(line, valueAt, a.closers(setting))
	s.consider(from, to)
	isData := from < to
	if isData && quoted {
		setting, isData = max(setting, literal), !isJoined(line, to)
	} else if isData {
		setting, to, isData = a.unquoted(setting, line, from, to)
	}
	if isData && holdsSecret(secrecy, setting, line[from:to]) {
		s.mask(from, to, secrecy.kind(), byContext)
	}
}

// startOfName returns where the name starts that the keyword is part of.
func (s site) startOfName() int {
	floor := max(0, s.at-maxName)
	start := floor + skipBack(s.line[floor:], s.at-floor, isName)
	if byteAt(s.line, start-1) == '\\' && start < s.at {
		start++
	}
	return start
}

// An assignment is what stands before a value.
type assignment struct {
	name   []byte
	nameAt int
	// lead is the byte before the name.
	lead     byte
	operator string
	// tight is set for an equals sign with no space around it.
	tight, inQuery bool
}

func (a assignment) setting() setting {
	switch {
	case a.tight && count(a.name, isLower) == 0:
		return variable
	case starts(a.name, "--"), a.inQuery, a.operator == " ", a.operator == ">", a.tight && (a.lead == ';' || a.lead == ':'):
		return literal
	}
	return bare
}

// closers returns what ends an unquoted value, besides a space.
func (a assignment) closers(setting setting) string {
	switch {
	case a.operator == ">":
		return "<"
	case a.inQuery:
		return "\"'`\\&#<>),;"
	case setting == variable && a.nameAt == 0:
		return ""
	case setting == variable:
		return "\"'`\\"
	}
	return "\"'`\\;"
}

// unquoted judges the value line[from:to] by what is around it, and trims its end.
func (a assignment) unquoted(setting setting, line []byte, from, to int) (_ setting, end int, isData bool) {
	switch {
	case setting == literal:
		return literal, to, true
	case setting == bare:
		// A line of a properties file, or of a compose file's environment.
		isConfig := a.tight && a.nameAt == 0 || a.operator == ":" && isConstantName(a.name)
		if isConfig && !isExpression(line[from:to]) {
			setting = literal
		}
		return setting, to, endsData(line, to, a.tight)
	case isCall(line[from:to]):
		return setting, to, false
	case line[to-1] == ';':
		return setting, to - 1, true
	case isOneOf(line[to-1], ",)"):
		// A keyword argument, or an item of a list in a message.
		return bare, to - 1, true
	}
	return setting, to, true
}

// operatorAfter reads what joins a name to its value, and returns where that starts.
func operatorAfter(line []byte, end int) (operator string, valueAt int) {
	i := end
	if quote := skip(line, i, func(c byte) bool { return c == '\\' }); isQuote(byteAt(line, quote)) {
		i = quote + 1
		if byteAt(line, i) == ']' {
			i++
		}
	}
	if byteAt(line, end) == '>' {
		return ">", end + 1
	}
	i = skip(line, i, isBlank)
	switch c, next := byteAt(line, i), byteAt(line, i+1); {
	case c == ':' && next == '=', c == '=' && next == '>':
		return ":", skip(line, i+2, isBlank)
	case c == ':' && next != ':':
		return ":", skip(line, i+1, isBlank)
	case c == '=' && next != '=':
		if i == end && isBlank(next) {
			return "", 0
		}
		return "=", skip(line, i+1, isBlank)
	case isBlank(byteAt(line, end)) && c != '-':
		return " ", i
	}
	return "", 0
}

// valueOf returns the range of the value at i, without its quotes.
func valueOf(line []byte, i int, closers string) (from, to int, quoted bool) {
	opener := skip(line, i, func(c byte) bool { return c == '\\' })
	if quote := byteAt(line, opener); quote == '"' || quote == '\'' {
		from, to = opener+1, opener+1
		for to < len(line) && line[to] != quote && !bytes.HasPrefix(line[to:], line[i:from]) {
			if line[to] == '\\' {
				to++
			}
			to++
		}
		return from, min(to, len(line)), true
	}
	to = skip(line, i, func(c byte) bool { return isPrint(c) && !isOneOf(c, closers) })
	return i, to, false
}

// isJoined reports whether the "value" that ends at to is really the code
// between two strings, as in "password=" + p + "&user=".
func isJoined(line []byte, to int) bool {
	return to < len(line) && (isAlnum(byteAt(line, to+1)) && line[to] != '\\' || isOneOf(byteAt(line, to-1), "+,( "))
}

// isCall reports whether an unquoted value is a call or a lookup.
func isCall(value []byte) bool {
	name := skip(value, 0, isName)
	return name > 0 && isOneOf(byteAt(value, name), "([") && isWordy(value[:name])
}

// endsData reports whether a bare value ends as one of YAML, INI or a log line does.
func endsData(line []byte, to int, tight bool) bool {
	if isOneOf(byteAt(line, to-1), ",;:") || byteAt(line, to) == ';' && !tight {
		return false
	}
	next := skip(line, to, isBlank)
	return tight || next == len(line) || isOneOf(line[next], "#\\\"'")
}
