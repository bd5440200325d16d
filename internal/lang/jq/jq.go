// Package jq knows the jq filters whose output can't hold a space or start a flag.
package jq

import (
	"regexp"
	"strings"
	"sync"

	"github.com/gatekeeper/gatekeeper/shellparse"
)

var idFilter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(([\w.\[\]]+|select\([^()|;]*\)) *\| *)*[\w.\[\]]*\.` +
		`(id|databaseId|number|sha|oid|headRefOid|headSha|nameWithOwner|login|baseRefName|defaultBranchRef\.name)$`)
})

// SelectsID reports whether a filter only narrows a forge's answer down to ids.
func SelectsID(filter string) bool { return idFilter().MatchString(filter) }

// Counts reports whether a jq filter ends by counting. A pipe binds least, so that is all that it prints.
func Counts(filter string) bool {
	return strings.TrimSpace(filter[strings.LastIndexByte(filter, '|')+1:]) == "length" &&
		!strings.ContainsAny(filter, "#"+shellparse.Anything)
}
