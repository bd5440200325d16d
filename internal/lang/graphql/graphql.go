// Package graphql tells a GraphQL document that only reads from one that may change something.
package graphql

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/lang/literal"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// MayMutate reports whether a GraphQL document has the word mutation in it, or a part that is unknown.
func MayMutate(query string) bool {
	separates := func(r rune) bool { return r > 127 || !literal.IsWordLetter(byte(r)) }
	return strings.Contains(query, shellparse.Anything) ||
		slices.Contains(strings.FieldsFunc(query, separates), "mutation")
}
