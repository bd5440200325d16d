// Package awk reads an awk program for system, pipes and redirects.
package awk

import (
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/lang/action"
	"github.com/gatekeeper/gatekeeper/internal/lang/literal"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// Read returns what a program does.
func Read(program string) (actions []action.Action) {
	tokens, ok := tokenize(program)
	if !ok {
		actions = append(actions, action.Action{Kind: action.Unread})
	}
	// operand is the literal at i, if it is the whole of an expression.
	operand := func(i, step int) string {
		if i < 0 || i >= len(tokens) || !tokens[i].isString {
			return shellparse.Anything
		}
		if next := i + step; next >= 0 && next < len(tokens) &&
			(tokens[next].isString || !strings.Contains(";\n(){}=<>&&||", tokens[next].text)) {
			if step < 0 {
				return shellparse.Anything
			}
			return tokens[i].text + shellparse.Anything
		}
		return tokens[i].text
	}
	runs := func(command string) { actions = append(actions, action.Action{Kind: action.Shell, Text: command}) }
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
			actions = append(actions, redirect(action.Write, operand(i+1, 1))...)
		case t.text == "<" && reading:
			actions = append(actions, redirect(action.Read, operand(i+1, 1))...)
		case t.text == "@" || t.text == "ARGV":
			actions = append(actions, action.Action{Kind: action.Unread})
		}
	}
	return actions
}

// redirect knows gawk's special files for the network.
func redirect(kind action.Kind, file string) []action.Action {
	switch {
	case file == "-":
		return nil
	case strings.HasPrefix(file, "/inet"):
		kind = action.Connect
	}
	return []action.Action{{Kind: kind, Text: file}}
}

// A token is a string literal, a name or number, or one sign. A regular expression is "0".
type token struct {
	text     string
	isString bool
}

func (t token) is(text string) bool { return !t.isString && t.text == text }

func tokenize(text string) (tokens []token, ok bool) {
	for text != "" {
		length := 1
		switch letter := text[0]; {
		case letter == ' ' || letter == '\t':
		case strings.HasPrefix(text, "\\\n"):
			length = 2
		case letter == '#':
			comment, _, _ := strings.Cut(text, "\n")
			length = len(comment)
		case letter == '"':
			value, rest, closed := literal.String(text)
			if !closed {
				return tokens, false
			}
			tokens, length = append(tokens, token{value, true}), len(text)-len(rest)
		case letter == '/' && !endsOperand(tokens):
			rest, closed := literal.SkipPast(text[1:], '/', true)
			if !closed {
				return tokens, false
			}
			tokens, length = append(tokens, token{text: "0"}), len(text)-len(rest)
		case isNameLetter(letter):
			for length < len(text) && isNameLetter(text[length]) {
				length++
			}
			tokens = append(tokens, token{text: text[:length]})
		default:
			sign := text[:1]
			switch pair := text[:min(2, len(text))]; pair {
			case "||", "&&", ">=", "<=", "++", "--":
				sign, length = pair, 2
			case ">>", "|&":
				length = 2
			}
			tokens = append(tokens, token{text: sign})
		}
		text = text[length:]
	}
	return tokens, true
}

// endsOperand reports whether a / that comes next divides, and so starts no regular expression.
func endsOperand(tokens []token) bool {
	if len(tokens) == 0 {
		return false
	}
	last := tokens[len(tokens)-1]
	return last.isString || last.is(")") || last.is("]") || last.is("++") || last.is("--") ||
		isNameLetter(last.text[0]) && !last.is("print") && !last.is("printf") && !last.is("return")
}

func isNameLetter(letter byte) bool { return letter == '.' || literal.IsWordLetter(letter) }
