package pathguard

import (
	"os"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

// inheritedSettings lists the files that tools look for in each folder above a project, up to
// the home folder. Many tools stop at one that they find but can't open. They
// keep their zone, so a command that names one is judged as for any file outside.
func (g *Guard) inheritedSettings() (paths []string) {
	dir := parentOf(g.workspace)
	if !beneath.Is(dir, g.home) {
		dir = g.home
	}
	for ; beneath.Is(dir, g.home) && dir != ""; dir = parentOf(dir) {
		for _, entry := range list(dir).entries {
			if entry.kind == os.ModeDir || !g.known.Inherited.Has(entry.name) {
				continue
			}
			path, trusted := g.resolveFixed(dir + "/" + entry.name)
			if !trusted {
				continue
			}
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && g.Classify(effect.Read, path, false) == effect.Outside {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// resolveFixed trusts no path that passes a link which a command could have made.
func (g *Guard) resolveFixed(path string) (resolved string, trusted bool) {
	trusted = true
	resolved, err := walk("", path, true, func(step string) (string, error) {
		target, err := readLink(step)
		trusted = trusted && (target == "" || !g.changeable(step))
		return target, err
	})
	return resolved, trusted && err == nil
}
