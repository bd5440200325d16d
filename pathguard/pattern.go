package pathguard

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

// A pattern is one of the policy's paths. It stands for all that is below it too.
type pattern struct {
	text string
	glob bool
}

func covers(patterns []pattern, path string) bool {
	for _, p := range patterns {
		if !p.glob {
			if beneath.Is(path, p.text) {
				return true
			}
			continue
		}
		for dir := path; dir != ""; dir = parentOf(dir) {
			if doublestar.MatchUnvalidated(p.text, dir) {
				return true
			}
		}
	}
	return false
}

const globBytes = `*?[]{}\`

// policyPaths resolves the entries of one of the policy's lists. An entry that
// widens access is dropped if a command could have redirected it.
func (s *survey) policyPaths(entries []string, widens bool) (patterns []pattern, err error) {
	for _, entry := range entries {
		if entry == "" || !doublestar.ValidatePattern(entry) {
			return nil, fmt.Errorf("the path %q is not a valid pattern", entry)
		}
		roots, name := s.trees, strings.TrimSuffix(entry, "/")
		switch {
		case beneath.Is(entry, "~"):
			roots, name = []string{s.home}, name[1:]
		case filepath.IsAbs(entry):
			roots = []string{""}
		case strings.HasPrefix(entry, "~"):
			return nil, fmt.Errorf("the path %q names another user's home: write it in full", entry)
		case !widens && !strings.Contains(name, "/"):
			roots, name = []string{""}, "**/"+name
		case widens:
			roots = roots[:min(1, len(roots))]
		}
		literal, glob := name, ""
		if i := strings.IndexAny(name, globBytes); i >= 0 {
			i = strings.LastIndexByte(name[:i], '/') + 1
			literal, glob = name[:i], name[i:]
		}
		for _, root := range roots {
			resolved, trusted := s.resolve(root+"/"+literal, true)
			if resolved == "" || widens && !trusted {
				continue
			}
			p := pattern{text: resolved}
			if glob != "" {
				p = pattern{strings.TrimSuffix(escapeGlob(resolved), "/") + "/" + glob, true}
			}
			patterns = append(patterns, p)
		}
	}
	return patterns, nil
}

func escapeGlob(path string) string {
	var escaped strings.Builder
	for i := range len(path) {
		if strings.IndexByte(globBytes, path[i]) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(path[i])
	}
	return escaped.String()
}
