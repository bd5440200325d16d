package allowlist

import (
	"slices"
	"strings"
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
		in.addDeed("remote", because, *in.stray)
	case slices.ContainsFunc(in.values("--header"), func(w word) bool { return strings.Contains(strings.ToLower(w.Text), "method-override") }):
		in.addDeed("remote", because, in.flag("--header").word)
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
			if strings.Contains(name, anything) || name == "query" && mayMutate(query) {
				in.addDeed("remote", because, field)
			}
		}
	case method != nil && len(method.values) > 0:
		if verb := strings.ToUpper(method.values[0].Text); verb != "GET" && verb != "HEAD" {
			in.addDeed("remote", because, method.values[0])
		}
	case len(fields) > 0:
		in.addDeed("remote", because, fields[0])
	case in.given("--input"):
		in.addDeed("remote", because, in.flag("--input").word)
	}
	return false
}

// mayMutate reports whether a GraphQL document has the word mutation in it, or a part that is unknown.
func mayMutate(query string) bool {
	return strings.Contains(query, anything) ||
		slices.Contains(strings.FieldsFunc(query, func(r rune) bool { return r > 127 || !isWordLetter(byte(r)) }), "mutation")
}
