// Package toolchains lets tools that download or keep programs of their own work in the sandbox, where
// nothing may be written that the user's own runs would use. The knowledge is in policies/tools.
package toolchains

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// A Site is one user in one workspace.
type Site struct {
	Tools           *tools.Set
	Home, Workspace string
	Env             []string
}

func (s Site) getenv(name string) string { return environ.Get(s.Env, name) }

func (s Site) expand(path string) string { return tools.Expand(path, s.Home, s.getenv) }

func (s Site) glob(pattern string) []string {
	matches, _ := filepath.Glob(s.expand(pattern))
	return matches
}

func (s Site) onPath(program string) bool {
	return slices.ContainsFunc(filepath.SplitList(s.getenv("PATH")), func(dir string) bool {
		return unix.Access(dir+"/"+program, unix.X_OK) == nil
	})
}

// nearest returns the text of the file with that name in dir, or in the workspace's folders above it, that
// holds want.
func (s Site) nearest(dir, name string, want func(text string) bool) (foundIn, text string) {
	for ; s.Workspace != "" && beneath.Is(dir, s.Workspace); dir = filepath.Dir(dir) {
		if data, err := filecache.Read(dir+"/"+name, 1<<20); err == nil && want(string(data)) {
			return dir, string(data)
		}
	}
	return "", ""
}

// A MissingPin is a version that a project wants and that the user doesn't have.
type MissingPin struct {
	tools.Pin
	Version string
}

// MissingPins returns what a program would download before it starts in dir.
func (s Site) MissingPins(program, dir string) (missing []MissingPin) {
	for _, pin := range s.Tools.Pins {
		if !slices.Contains(pin.Programs, program) {
			continue
		}
		pattern := regexp.MustCompile(pin.Pattern) // checked when the file was read
		_, text := s.nearest(dir, pin.File, pattern.MatchString)
		match := pattern.FindStringSubmatch(text)
		if match != nil && !slices.ContainsFunc(pin.Installed, func(glob string) bool {
			return len(s.glob(strings.ReplaceAll(glob, "{}", match[1]))) > 0
		}) {
			missing = append(missing, MissingPin{pin, match[1]})
		}
	}
	return missing
}

// Devices returns the device nodes that project code may use.
func (s Site) Devices() (devices []string) {
	for _, pattern := range s.Tools.Devices {
		for _, path := range s.glob(pattern) {
			if info, err := os.Lstat(path); err == nil && info.Mode()&os.ModeCharDevice != 0 {
				devices = append(devices, path)
			}
		}
	}
	return devices
}

// Hints returns what tools have to say about refused paths and hosts, and the output of a failure.
func (s Site) Hints(refused []string, failure string) (hints []string) {
	for _, hint := range s.Tools.Hints {
		isMeant := func(target string) bool {
			return slices.Contains(hint.Hosts, target) || slices.ContainsFunc(hint.Paths, func(path string) bool {
				path = s.expand(path)
				return path != "" && beneath.Is(target, path)
			})
		}
		isSaid := func(text string) bool { return strings.Contains(failure, text) }
		if slices.ContainsFunc(refused, isMeant) || slices.ContainsFunc(hint.Errors, isSaid) {
			hints = append(hints, hint.Text)
		}
	}
	return hints
}
