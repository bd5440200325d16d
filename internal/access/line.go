package access

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// onlyInstallsPackages reports whether a line installs packages and calls
// nothing that commits. The variables that stop hook installers also skip the hooks.
func onlyInstallsPackages(line effect.Line, known *tools.Set) (installs bool) {
	for _, command := range line.Commands {
		name := strings.Join(command.Name[:min(len(command.Name), 2)], " ")
		if slices.Contains(known.Commits, name) {
			return false
		}
		installs = installs || slices.Contains(known.Installs, name)
	}
	return installs && !slices.Contains(programsOf(line), "git")
}

func runsProjectCode(line effect.Line) bool {
	return slices.ContainsFunc(line.Effects, func(e effect.Effect) bool {
		return e.Kind == effect.ProjectCode || e.Kind == effect.UnknownProgram || e.Kind == effect.UnknownWord
	})
}

// remotesOf lists the repository's remotes that the line reaches. A company's git server is often private.
func remotesOf(line effect.Line) (hosts []string) {
	for _, e := range line.Effects {
		if e.Kind == effect.Connect && e.Zone == effect.Forge {
			hosts = append(hosts, e.Target)
		}
	}
	return hosts
}

func programsOf(line effect.Line) (programs []string) {
	for _, command := range line.Commands {
		if len(command.Name) > 0 {
			programs = append(programs, filepath.Base(command.Name[0]))
		}
	}
	return programs
}

// mayKeepWhatItReads reports whether a line could leave a secret where a later one finds it.
func mayKeepWhatItReads(line effect.Line) bool {
	return runsProjectCode(line) || slices.ContainsFunc(line.Effects, func(e effect.Effect) bool {
		return e.Kind == effect.Write && e.Zone != effect.Stream || e.Kind == effect.Registry
	})
}

// projectDirs lists the paths that the line's calls of a program read, which are their folders.
func projectDirs(line effect.Line, program string) (dirs []string) {
	for _, e := range line.Effects {
		if e.Zone == effect.Workspace && e.Command != nil && len(e.Command.Name) > 0 && e.Command.Name[0] == program {
			dirs = append(dirs, e.Target)
		}
	}
	return dirs
}
