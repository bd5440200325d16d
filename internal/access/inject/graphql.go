package inject

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// maxTokens also bounds the depth of the parser's recursion.
const maxTokens = 50_000

func checkGraphQL(r *http.Request) error {
	objects, err := readJSON(r)
	if err != nil {
		return err
	}
	for _, object := range objects {
		for name := range object {
			// Any other field may name a stored document, which nobody here has seen.
			if name != "query" && name != "variables" && name != "operationName" {
				return fmt.Errorf("its GraphQL body has the unknown field %.50q", name)
			}
		}
		document := textField(object, "query")
		if err := checkDocument(document); err != nil {
			return err
		}
	}
	return nil
}

// checkDocument passes a document whose every operation is a query, whichever of them the request picks.
func checkDocument(text string) error {
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, maxTokens)
	if err != nil {
		return fmt.Errorf("its GraphQL can't be parsed: %.200s", err.Error())
	}
	if len(document.Operations) == 0 {
		return errors.New("its GraphQL has no operation")
	}
	for _, operation := range document.Operations {
		if operation.Operation != ast.Query {
			return fmt.Errorf("its GraphQL has a %s", operation.Operation)
		}
	}
	// Parsers disagree on where a comment or a string ends, given any of these.
	odd := func(c rune) bool { return c < ' ' && c != '\n' && c != '\t' || c == 0x85 || c == 0x2028 || c == 0x2029 }
	if strings.Contains(text, "mutation") &&
		(strings.Contains(text, `"""`) || strings.Contains(text, `\`) || strings.ContainsFunc(text, odd)) {
		return errors.New("its GraphQL could be read as a mutation")
	}
	return nil
}
