package install

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/environ"
)

// ownPath is the path by which hooks should call this binary. It prefers the
// name on PATH, which is often a link that outlives an upgrade.
func ownPath(env []string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if onPath := findProgram(env, "gatekeeper"); sameFile(onPath, self) {
		return onPath, nil
	}
	return self, nil
}

// findProgram returns the executable that name means, or "".
func findProgram(env []string, name string) string {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range filepath.SplitList(environ.Get(env, "PATH")) {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, path := range candidates {
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	return ""
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
