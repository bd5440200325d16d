package gitrepo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

func scriptLines(path string) []string {
	text, _ := filecache.Read(path, 1<<12)
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" })
}

// IsLFSHook reports whether a hook is the one that Git LFS installs, which runs nothing but git-lfs.
func IsLFSHook(path string) bool {
	lines := scriptLines(path)
	if len(lines) != 3 || lines[0] != "#!/bin/sh" || lines[2] != "git lfs "+filepath.Base(path)+` "$@"` {
		return false
	}
	// The complaint about a missing git-lfs differs between versions.
	for _, printer := range []string{`echo >&2 "`, `printf >&2 "\n%s\n\n" "`} {
		rest, starts := strings.CutPrefix(lines[1], "command -v git-lfs >/dev/null 2>&1 || { "+printer)
		if message, ends := strings.CutSuffix(rest, `"; exit 2; }`); starts && ends {
			return !strings.ContainsAny(message, "\"`$") && !strings.HasSuffix(message, `\`)
		}
	}
	return false
}

// HuskyScript returns the project's script that a hook would run, if the hook is one of the stubs that
// husky makes for every hook there is. Without that script, a stub does nothing.
func HuskyScript(path string) (script string, missing bool) {
	dir, stub := filepath.Dir(path), scriptLines(path)
	if filepath.Base(dir) != "_" || len(stub) != 2 || stub[0] != "#!/usr/bin/env sh" ||
		stub[1] != `. "$(dirname "$0")/h"` && stub[1] != `. "${0%/*}/h"` {
		return "", false
	}
	for _, line := range scriptLines(dir + "/h") {
		switch line {
		case "#!/usr/bin/env sh", `[ "$HUSKY" = "2" ] && set -x`, `n=$(basename "$0")`, `h="${0##*/}"`:
		case `s=$(dirname "$(dirname "$0")")/$n`, `s="${0%/*/*}/$h"`:
			script = filepath.Join(filepath.Dir(dir), filepath.Base(path))
		case `[ ! -f "$s" ] && exit 0`:
			_, err := os.Lstat(script)
			return script, script != "" && filecache.Missing(err)
		default:
			return "", false
		}
	}
	return "", false
}
