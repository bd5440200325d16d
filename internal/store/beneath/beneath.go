// Package beneath compares and opens paths that are already resolved.
package beneath

import (
	"slices"
	"strings"
)

// Is reports whether path is root or lies below it. Nothing lies below the empty root.
func Is(path, root string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && root != "" && (rest == "" || rest[0] == '/' || root == "/")
}

// Any reports whether path is one of the roots or lies below one.
func Any(path string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return Is(path, root) })
}

// Those returns the paths that are root or lie below it.
func Those(paths []string, root string) []string {
	var found []string
	for _, path := range paths {
		if Is(path, root) {
			found = append(found, path)
		}
	}
	return found
}

// Outermost returns the paths that lie below none of the others, sorted.
func Outermost(paths []string) []string {
	var roots []string
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !Any(path, roots) {
			roots = append(roots, path)
		}
	}
	return roots
}
