package engine

import (
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A reply is the form of an engine's answer to a call.
type reply int

const (
	refused reply = iota
	// documents are one JSON value or a stream of them, and are masked.
	documents
	// text is passed on as it comes.
	text
)

// readingCalls are the paths that may be fetched, less their version and podman's /libpod.
// GET alone proves nothing: it also exports files, attaches to a container and runs its health check.
var readingCalls = sync.OnceValue(func() map[reply]*regexp.Regexp {
	names := strings.NewReplacer("NAME", `\w[\w.-]*`, "IMAGE", `\w[\w.:@/%-]*`)
	oneOf := func(paths ...string) *regexp.Regexp {
		return regexp.MustCompile(`^(/v\d[\w.-]*)?(/libpod)?/(` + names.Replace(strings.Join(paths, "|")) + `)$`)
	}
	return map[reply]*regexp.Regexp{
		text: oneOf("_ping", "containers/NAME/logs"),
		documents: oneOf(
			"version", "info", "events", "system/df",
			"containers/(json|stats)", "containers/NAME/(top|stats|changes|exists)",
			"containers/IMAGE/json", // `inspect` tries each name as a container's first
			"images/json", "images/IMAGE/(json|history|exists)",
			"networks", "networks/NAME", "networks/NAME/(json|exists)",
			"volumes", "volumes/NAME", "volumes/NAME/(json|exists)",
			"pods/json",
		),
	}
})

// judge says how to pass on the answer to a request, if the request only reads.
func judge(r *http.Request) reply {
	query, err := url.ParseQuery(r.URL.RawQuery)
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead, r.Header.Get("Upgrade") != "", r.ContentLength != 0:
		return refused
	case err != nil, path.Clean(r.URL.Path) != r.URL.Path, slices.ContainsFunc(query["ps_args"], mayShowEnvironment):
		return refused
	}
	for form, paths := range readingCalls() {
		// Docker routes by the decoded path, and podman by the encoded one.
		if paths.MatchString(r.URL.Path) && paths.MatchString(r.URL.EscapedPath()) {
			return form
		}
	}
	return refused
}

// mayShowEnvironment judges the arguments of `docker top`, which the engine hands to ps.
func mayShowEnvironment(arguments string) bool {
	return !slices.Contains([]string{"", "aux", "-ef"}, arguments)
}
