package redact

// findLooseValue masks a value that is less surely the name's than in an
// assignment, and so must look generated. The name ends at end.
//
//	api_key: str = "..."    "tokens": ["..."]    apiKey = `...`
//	setenv("API_KEY", "...")    {"name": "API_KEY", "value": "..."}
//	ENV API_KEY ...    using API key: ... for now
func (s site) findLooseValue(end int, operator string, at int) {
	const shortest = 12
	line := s.line
	isArgument := false
	if operator == "" {
		next := skip(line, end, func(c byte) bool { return isOneOf(c, `\"', `) })
		switch {
		case next == end || line[end] == ',' || line[end] == ' ':
			return
		case startsFold(line[next:], "value"):
			operator, at = operatorAfter(line, next+len("value"))
		default:
			operator, at, isArgument = ",", next-1, true
		}
	} else if typed := skip(line, at, isWord); operator == ":" && starts(line[typed:], " = ") {
		at = typed + len(" = ")
	} else if byteAt(line, at) == '[' {
		at = skip(line, at+1, isBlank)
	}
	from := skip(line, at, func(c byte) bool { return c == '\\' })
	quoted := isQuote(byteAt(line, from))
	if quoted {
		from++
	}
	to := skip(line, from, isToken)
	if s.spend(to - from); operator == "" || operator == ">" || to-from < shortest && (!s.unfinished || to < len(line)) {
		return
	}

	start := s.startOfName()
	if end-start == len("key") && byteAt(line, start-1) == ' ' {
		start = skipBack(line, start-1, isLetter)
	}
	name := line[start:end]
	if operator == " " && count(name, isLower) > 0 || isArgument && (!quoted || byteAt(line, start-2) != '(') || byteAt(line, start-1) == ':' {
		return
	}
	secrecy := secrecyOf(name)
	if secrecy == notSecret || !quoted && secrecy < token {
		return
	}
	s.consider(from, to)
	if to-from >= shortest && isLooseSecret(secrecy, quoted, line[from:to], byteAt(line, to)) {
		s.mask(from, to, secrecy.kind(), byContext)
	}
}

// isLooseSecret asks most of a value without quotes, which may be an identifier.
func isLooseSecret(secrecy secrecy, quoted bool, value []byte, next byte) bool {
	if quoted {
		return (isQuote(next) || next == '\\') && holdsSecret(min(secrecy, token), literal, value)
	}
	return !isOneOf(next, "([:") && lastRunEnd(value, 0, len(value), 24, isBase64) > 0 && holdsSecret(possibleKey, bare, value)
}
