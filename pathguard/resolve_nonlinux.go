//go:build !linux

package pathguard

// plainPath is a shortcut that only Linux has a system call for.
func plainPath(string) bool { return false }
