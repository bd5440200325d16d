package pathguard

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// FindWorkspace returns the git work tree that encloses the folder start, or
// else start itself. It returns "" where that would be the home folder or a
// folder above it: a command started there has no workspace.
func FindWorkspace(start, home string) (string, error) {
	start, err := Resolve("", start)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(start); err != nil {
		return "", fmt.Errorf("the starting folder %s: %w", start, errors.Unwrap(err))
	} else if !info.IsDir() {
		return "", fmt.Errorf("the starting folder %s is not a folder", start)
	}
	if home, err = Resolve("", home); err != nil {
		return "", fmt.Errorf("the home folder: %w", err)
	}
	if tooWide(start, home) {
		return "", nil
	}
	for dir := start; !tooWide(dir, home); dir = parentOf(dir) {
		// Anyone can put a .git in /tmp.
		if dir != start && slices.Contains(tools.Builtin().Temp, dir) {
			break
		}
		if gitrepo.At(dir) != nil {
			return dir, nil
		}
	}
	if slices.Contains(tools.Builtin().System, start) || listed("/dev /var /private /run /home /Users", start) {
		return "", nil
	}
	return start, nil
}

// tooWide reports whether opening up dir would open up the home folder.
func tooWide(dir, home string) bool {
	return beneath.Is(fold(home), fold(dir))
}

// listed reports whether name is one of the words in list.
func listed(list, name string) bool {
	if !strings.Contains(list, name) {
		return false
	}
	for word := range strings.FieldsSeq(list) {
		if word == name {
			return true
		}
	}
	return false
}
