package access

import (
	"os"
	"path/filepath"

	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// PrivateCaches prepares dir to hold a workspace's own caches, and returns the variables that lead tools there.
func PrivateCaches(known tools.Handle, dir, home string, env []string) (variables []string) {
	set := tools.Of(known)
	// Commands write this folder, so no link in it may be followed out of it.
	if root, err := os.OpenRoot(dir); err == nil {
		defer root.Close()
		for _, link := range set.PrivateLinks {
			settings := tools.Expand(link.Value, home, func(name string) string { return environ.Get(env, name) })
			_ = root.MkdirAll(filepath.Dir(link.Name), 0o700)
			_ = root.Symlink(settings, link.Name)
		}
	}
	for _, cache := range set.PrivateCaches {
		variables = append(variables, cache.Name+"="+filepath.Join(dir, cache.Value))
	}
	return variables
}
