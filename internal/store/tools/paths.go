package tools

import (
	"path/filepath"
	"runtime"
	"strings"
)

const (
	// Or stands between paths of which the first whose variable is set counts.
	Or = " | "
	// OnlyMacOS starts a path that other systems ignore.
	OnlyMacOS = "macos:"
)

// usualFolders returns where an XDG folder lies below the home folder, and where macOS's tools keep the like.
func usualFolders(variable string) (usual, mac string) {
	switch variable {
	case "XDG_CONFIG_HOME":
		return "/.config", "/Library/Application Support"
	case "XDG_CACHE_HOME":
		return "/.cache", "/Library/Caches"
	case "XDG_DATA_HOME":
		return "/.local/share", "/Library/Application Support"
	case "XDG_STATE_HOME":
		return "/.local/state", ""
	}
	return "", ""
}

// split takes "~/rest" or "$NAME/rest" apart. The start of any other path is empty.
func split(path string) (start, rest string) {
	if at := strings.IndexByte(path, '/'); path == "" || path[0] != '$' && path[0] != '~' {
		return "", path
	} else if at >= 0 {
		return path[:at], path[at:]
	}
	return path, ""
}

// Expand returns the one place that a tool would use for a path that may start with "~/" or a variable.
// It returns "" where the variable is not set, unless it is an XDG folder with a usual place.
func Expand(path, home string, getenv func(string) string) string {
	path, marked := strings.CutPrefix(path, OnlyMacOS)
	if marked && runtime.GOOS != "darwin" {
		return ""
	}
	for choice := range strings.SplitSeq(path, Or) {
		start, rest := split(choice)
		switch {
		case start == "~":
			return filepath.Join(home, rest)
		case start == "" || start[0] == '~':
			return choice
		}
		if value := getenv(start[1:]); value != "" {
			return filepath.Join(value, rest)
		}
		if usual, _ := usualFolders(start[1:]); usual != "" {
			return filepath.Join(home, usual, rest)
		}
	}
	return ""
}

// Each calls use with every place that a path may stand for: each folder in a variable that holds a list,
// and an XDG folder's usual place too, since not every tool obeys the variable. home must be clean.
func Each(path, home string, getenv func(string) string, use func(string)) {
	start, rest := split(path)
	switch {
	case start == "" || strings.Contains(path, Or):
		if path = Expand(path, home, getenv); filepath.IsAbs(path) {
			use(path)
		}
		return
	case start == "~":
		use(strings.TrimSuffix(home, "/") + rest)
		return
	}
	value := getenv(start[1:])
	usual, mac := usualFolders(start[1:])
	if usual == "" {
		for _, root := range filepath.SplitList(value) {
			if filepath.IsAbs(root) {
				use(filepath.Clean(root + rest))
			}
		}
		return
	}
	if filepath.IsAbs(value) {
		use(filepath.Clean(value + rest))
	}
	use(strings.TrimSuffix(home, "/") + usual + rest)
	if mac != "" && runtime.GOOS == "darwin" {
		use(home + mac + rest)
	}
}
