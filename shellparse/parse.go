package shellparse

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// To bash a carriage return is a letter like any other, and to the parser it is
// a space. So the parser is shown another control character in its place.
const returnStandIn = "\x1d"

var parsers = sync.Pool{New: func() any { return syntax.NewParser() }}

func parse(text string) (*syntax.File, error) {
	file, err := withParser(text, func(p *syntax.Parser, r *strings.Reader) (*syntax.File, error) { return p.Parse(r, "") })
	if err != nil {
		return nil, err
	}
	return file, checkAgreement(text, file)
}

// parseDocument reads text as the body of a heredoc: only expansions are live.
func parseDocument(text string) (*syntax.Word, error) {
	word, err := withParser(text, func(p *syntax.Parser, r *strings.Reader) (*syntax.Word, error) { return p.Document(r) })
	if err != nil || word == nil {
		return nil, err
	}
	return word, checkAgreement(text, word)
}

func withParser[T any](text string, read func(*syntax.Parser, *strings.Reader) (*T, error)) (*T, error) {
	if strings.Contains(text, returnStandIn) {
		return nil, errors.New("the text holds the control character U+001D")
	}
	parser, _ := parsers.Get().(*syntax.Parser)
	defer parsers.Put(parser)
	node, err := read(parser, strings.NewReader(strings.ReplaceAll(text, "\r", returnStandIn)))
	if err != nil {
		return nil, fmt.Errorf("syntax error at %w", err)
	}
	return node, nil
}

func restoreReturns(text string) string { return strings.ReplaceAll(text, returnStandIn, "\r") }
