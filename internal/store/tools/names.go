package tools

import (
	"slices"
	"strings"
)

// Names is a set of names, and of patterns in which * stands for any text.
type Names struct {
	// Exact is sorted.
	Exact, Patterns []string
}

// Add adds a name or pattern. It leaves any copy of n as it was.
func (n *Names) Add(name string) {
	list := &n.Exact
	if strings.Contains(name, "*") {
		list = &n.Patterns
	}
	if at, found := slices.BinarySearch(*list, name); !found {
		*list = slices.Insert(slices.Clip(*list), at, name)
	}
}

// Has reports whether name is in the set.
func (n *Names) Has(name string) bool {
	_, found := slices.BinarySearch(n.Exact, name)
	return found || MatchAny(n.Patterns, name)
}

// MatchAny reports whether name matches one of the patterns. Unlike path.Match's, a star
// crosses slashes, which npm and Bundler have in the names of their variables.
func MatchAny(patterns []string, name string) bool {
	for _, pattern := range patterns {
		if name != "" && (pattern[0] == name[0] || pattern[0] == '*') && match(pattern, name) {
			return true
		}
	}
	return false
}

func match(pattern, name string) bool {
	first, pattern, starred := strings.Cut(pattern, "*")
	rest, ok := strings.CutPrefix(name, first)
	if !ok || !starred {
		return ok && rest == ""
	}
	for {
		part, more, starred := strings.Cut(pattern, "*")
		if !starred {
			return strings.HasSuffix(rest, part)
		}
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
		pattern = more
	}
}
