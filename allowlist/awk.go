package allowlist

import (
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// An awkToken is a string literal, a name or number, or one sign. A regular expression is "0".
type awkToken struct {
	text     string
	isString bool
}

func (t awkToken) is(text string) bool { return !t.isString && t.text == text }

// awkProgram reads an awk program for system, pipes and redirects.
func (in *invocation) awkProgram(program word) {
	if opaque(program) {
		in.latentCode(program)
	}
	tokens, ok := awkTokens(plain(program))
	if !ok {
		in.projectCode("awk program", program)
	}
	// operand is the literal at i, if it is the whole of an expression.
	operand := func(i, step int) word {
		if i < 0 || i >= len(tokens) || !tokens[i].isString {
			return part(program, anything)
		}
		if next := i + step; next >= 0 && next < len(tokens) && (tokens[next].isString || !strings.Contains(";\n(){}=<>&&||", tokens[next].text)) {
			if step < 0 {
				return part(program, anything)
			}
			return part(program, tokens[i].text+anything)
		}
		return part(program, tokens[i].text)
	}
	runs := func(command word) { in.shellText(in.elsewhere(program), command, nil) }
	printing, reading, depth := false, false, 0
	for i, t := range tokens {
		switch {
		case t.isString:
		case t.text == "print" || t.text == "printf":
			printing, depth = true, 0
		case t.text == "getline":
			reading = true
		case t.text == "(":
			depth++
		case t.text == ")":
			depth, reading = depth-1, false
		case t.text == ";" || t.text == "}" || t.text == "\n" && depth <= 0 && (i == 0 || !tokens[i-1].is(",")):
			printing, reading = false, false
		case t.text == "system":
			runs(operand(i+2, 1))
		case t.text == "|" && i+1 < len(tokens) && tokens[i+1].is("getline"):
			runs(operand(i-1, -1))
		case t.text == "|":
			runs(operand(i+1, 1))
		case t.text == ">" && printing && depth == 0:
			in.awkFile(effect.Write, operand(i+1, 1))
		case t.text == "<" && reading:
			in.awkFile(effect.Read, operand(i+1, 1))
		case t.text == "@" || t.text == "ARGV":
			in.projectCode("awk program", program)
		}
	}
}

func (in *invocation) awkFile(kind effect.Kind, file word) {
	if strings.HasPrefix(file.Text, "/inet") {
		in.connect(file, anything, "")
	} else if file.Text != "-" {
		in.touch(kind, file, false)
	}
}

func awkTokens(text string) (tokens []awkToken, ok bool) {
	for text != "" {
		length := 1
		switch letter := text[0]; {
		case letter == ' ' || letter == '\t':
		case strings.HasPrefix(text, "\\\n"):
			length = 2
		case letter == '#':
			length = strings.IndexByte(text+"\n", '\n')
		case letter == '"':
			value, rest, closed := stringLiteral(text)
			if !closed {
				return tokens, false
			}
			tokens, length = append(tokens, awkToken{value, true}), len(text)-len(rest)
		case letter == '/' && !endsOperand(tokens):
			s := sedScanner{rest: text[1:]}
			if !s.delimited('/', true) {
				return tokens, false
			}
			tokens, length = append(tokens, awkToken{text: "0"}), len(text)-len(s.rest)
		case isNameLetter(letter):
			for length < len(text) && isNameLetter(text[length]) {
				length++
			}
			tokens = append(tokens, awkToken{text: text[:length]})
		default:
			sign := text[:1]
			switch pair := text[:min(2, len(text))]; pair {
			case "||", "&&", ">=", "<=", "++", "--":
				sign, length = pair, 2
			case ">>", "|&":
				length = 2
			}
			tokens = append(tokens, awkToken{text: sign})
		}
		text = text[length:]
	}
	return tokens, true
}

// endsOperand reports whether a / that comes next divides, and so starts no regular expression.
func endsOperand(tokens []awkToken) bool {
	if len(tokens) == 0 {
		return false
	}
	last := tokens[len(tokens)-1]
	return last.isString || last.is(")") || last.is("]") || last.is("++") || last.is("--") ||
		isNameLetter(last.text[0]) && !last.is("print") && !last.is("printf") && !last.is("return")
}

func isNameLetter(letter byte) bool {
	return letter == '_' || letter == '.' || letter >= 'a' && letter <= 'z' || letter >= 'A' && letter <= 'Z' || letter >= '0' && letter <= '9'
}
