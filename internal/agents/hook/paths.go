package hook

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gatekeeper/gatekeeper/internal/agents/install"
	"github.com/gatekeeper/gatekeeper/pathguard"
)

const maxReadings = 16

// readingsOf lists the files that a tool might take a path for. Agents tidy a
// path after the hook has seen it: they drop `link/..` without following the
// link, decode %2e, and strip file://, a leading @ and spaces.
func readingsOf(path string) ([]string, error) {
	readings := []string{path}
	for i := 0; i < len(readings); i++ {
		path := readings[i]
		decoded, _ := url.PathUnescape(path)
		others := []string{decoded, strings.TrimFunc(path, isSpace)}
		if strings.Contains(path, "..") {
			others = append(others, filepath.Clean(path))
		}
		if rest, ok := strings.CutPrefix(path, "@"); ok {
			others = append(others, strings.TrimLeft(rest, `/\`))
		}
		if strings.HasPrefix(path, "file://") {
			address, err := url.Parse(strings.ReplaceAll(path, `\`, "/"))
			if err != nil {
				return nil, fmt.Errorf("the path %q is a faulty address: write it plainly", path)
			}
			others = append(others, address.Path)
		}
		for _, other := range others {
			if other != "" && !slices.Contains(readings, other) {
				readings = append(readings, other)
			}
		}
		if len(readings) > maxReadings {
			return nil, fmt.Errorf("the path %q can be read in too many ways: write it plainly", readings[0])
		}
	}
	return readings, nil
}

// isSpace is true of all that JavaScript or Rust would trim.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

// below makes a tool's directory absolute as the agents do, without following links.
func below(base, dir string) string {
	if filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	return filepath.Join(base, dir)
}

// ownFolder is where the agent keeps the user's settings.
func (c *call) ownFolder() string {
	agent, _ := install.Find(c.agent.name)
	return agent.Folder(c.Env)
}

// isOwnNote reports whether path is one of the files that the agent keeps for
// its model. They lie outside the workspace, and asking about each would be absurd.
func (c *call) isOwnNote(path string) bool {
	folder := c.ownFolder()
	if c.agent.name == "opencode" {
		folder = openCodeData(c.Env)
	}
	if !strings.HasPrefix(path, folder+"/") {
		return false
	}
	resolved, err := pathguard.Resolve("/", path)
	if err != nil {
		return false
	}
	folder, err = pathguard.Resolve("/", folder)
	name, inside := strings.CutPrefix(resolved, folder+"/")
	return err == nil && inside && slices.ContainsFunc(c.agent.notes, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, name)
	})
}
