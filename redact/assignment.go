package redact

import "bytes"

const maxName = 80

// findAssignment masks the value of a secret name: NAME=value, "name": "value",
// name: value, --name value, <name>value</name>.
func findAssignment(s site) {
	line := s.line
	end := skip(line[:min(len(line), s.end+maxName)], s.at, isWord)
	operator, valueAt := operatorAfter(line, end)
	if operator == "" {
		return
	}
	floor := max(0, s.at-maxName)
	start := floor + skipBack(line[floor:], s.at-floor, isName)
	if byteAt(line, start-1) == '\\' && start < s.at {
		start++
	}
	name, lead := line[start:end], byteAt(line, start-1)
	isFlag := starts(name, "--")
	switch {
	case operator == " " && !isFlag && (string(name) != "password" || !bytes.Contains(line[max(0, start-nearby):start], []byte("login "))),
		operator == ">" && lead != '<',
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

	setting := bare
	tight := operator == "=" && valueAt == end+1
	if tight && count(name, isLower) == 0 {
		setting = variable
	} else if isFlag || inQuery || operator == " " || operator == ">" || tight && (lead == ';' || lead == ':') {
		setting = literal
	}
	from, to, quoted := valueOf(line, valueAt, closersFor(operator, setting, start, inQuery))
	s.consider(from, to)
	if quoted {
		setting = max(setting, literal)
		if isJoined(line, to) {
			return
		}
	} else if setting == variable && isCall(line[from:to]) || setting == bare && !endsData(line, to, tight) {
		return
	} else if setting == variable && line[to-1] == ';' {
		to--
	} else if setting == variable && isOneOf(line[to-1], ",)") {
		// A keyword argument, or an item of a list in a message.
		setting, to = bare, to-1
	}
	if holdsSecret(secrecy, setting, line[from:to]) {
		s.mask(from, to, [...]string{possibleKey: "key", token: "token", password: "password"}[secrecy], byContext)
	}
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

// closersFor returns what ends an unquoted value, besides a space.
func closersFor(operator string, setting setting, nameAt int, inQuery bool) string {
	switch {
	case operator == ">":
		return "<"
	case inQuery:
		return "\"'`\\&#<>),;"
	case setting == variable && nameAt == 0:
		return ""
	case setting == variable:
		return "\"'`\\"
	}
	return "\"'`\\;"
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
