package allowlist

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/lang/graphql"
)

// readGitHubAPI tells a request of `gh api` that reads from one that changes something.
func (in *invocation) readGitHubAPI() bool {
	const because = "sends a request that changes something on the forge"
	method := in.flag("--method")
	fields := slices.Concat(in.values("--raw-field"), in.values("--field"))
	endpoint := word{}
	if len(in.operands) > 0 {
		endpoint = in.operands[0]
	}
	if strings.Contains(endpoint.Text, "://") && !strings.HasPrefix(endpoint.Text, "https://api.github.com/") {
		in.url(endpoint)
	}
	switch {
	case in.stray != nil:
		in.declare("remote", because, *in.stray)
	case slices.ContainsFunc(in.values("--header"), func(w word) bool { return strings.Contains(strings.ToLower(w.Text), "method-override") }):
		in.declare("remote", because, in.flag("--header").word)
	case strings.Trim(endpoint.Text, "/") == "graphql" && !in.given("--input"):
		for _, field := range fields {
			name, query, _ := strings.Cut(field.Text, "=")
			if query == "@-" && in.stdin != nil && in.stdinFile == nil {
				query = in.stdin.Text
			} else if strings.HasPrefix(query, "@") {
				if query, _ = in.readNamed(part(field, query[1:])); query == "" || len(in.files.changed) > 0 {
					query = anything
				}
			}
			if strings.Contains(name, anything) || name == "query" && graphql.MayMutate(query) {
				in.declare("remote", because, field)
			}
		}
	case method != nil && len(method.values) > 0:
		if verb := strings.ToUpper(method.values[0].Text); verb != "GET" && verb != "HEAD" {
			in.declare("remote", because, method.values[0])
		}
	case len(fields) > 0:
		in.declare("remote", because, fields[0])
	case in.given("--input"):
		in.declare("remote", because, in.flag("--input").word)
	}
	return false
}
