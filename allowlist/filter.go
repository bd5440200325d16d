package allowlist

import (
	"regexp"
	"strings"
)

// A filter is a program that may stand beside a lent secret, since it shows nothing of its environment.
type filter struct {
	// unless matches the calls that might.
	unless *regexp.Regexp
}

func (c *compiler) filter(written *writtenTable) *filter {
	if written.Filter == nil || !*written.Filter {
		return nil
	}
	if written.FilterUnless == "" {
		return &filter{}
	}
	unless, err := regexp.Compile(written.FilterUnless)
	if err != nil {
		c.fault("filter_unless", "filter_unless is no regular expression: %v", err)
		return nil
	}
	return &filter{unless}
}

// isFilter takes a word that is unknown for one that matches, but for the builtins, whose names decide.
func (in *invocation) isFilter() bool {
	f := in.table().filter
	if f == nil || f.unless == nil {
		return f != nil
	}
	words := []string{in.command.Name[0]}
	for _, arg := range in.args[1:] {
		if opaque(arg) && !isBuiltin(words[0]) {
			return false
		}
		words = append(words, plain(arg))
	}
	return !f.unless.MatchString(strings.Join(words, " "))
}
