package access

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// onlyInstallsPackages reports whether a line installs npm packages and calls
// nothing that commits. The variables that stop hook installers also skip the hooks.
func onlyInstallsPackages(line effect.Line) (installs bool) {
	for _, command := range line.Commands {
		switch strings.Join(command.Name[:min(len(command.Name), 2)], " ") {
		case "npm install", "npm ci", "pnpm install", "pnpm add", "yarn", "yarn install", "yarn add", "bun install", "bun add":
			installs = true
		case "npm version", "pnpm version", "yarn version":
			return false
		}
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

// projectDirs lists the paths that the line's pnpm calls read, which are their folders.
func projectDirs(line effect.Line) (dirs []string) {
	for _, e := range line.Effects {
		if e.Zone == effect.Workspace && e.Command != nil && len(e.Command.Name) > 0 && e.Command.Name[0] == "pnpm" {
			dirs = append(dirs, e.Target)
		}
	}
	return dirs
}
