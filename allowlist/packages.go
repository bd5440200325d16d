package allowlist

import (
	"path"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/lang/npm"
)

// foldersAbove lists the call's directory and those above it, up to the workspace's root.
func (em *emitter) foldersAbove() (folders []string) {
	dir, ok := em.resolve(part(word{}, "."), true)
	for ok && dir != "/" {
		if folders = append(folders, dir); dir == em.site.Paths.Workspace() {
			break
		}
		dir = path.Dir(dir)
	}
	return folders
}

// project is the view of the files that a package manager has.
func (em *emitter) project() npm.Project {
	return npm.Project{
		Folders: em.foldersAbove(), Read: em.readFile, Match: matchesGlob,
		Glob: func(root, pattern string) []string {
			matches, _ := glob(root, pattern, true)
			return matches
		},
		Broken: func(file string, err error) {
			// What the line itself writes may have parts that are unknown, and so not parse.
			if _, written := em.files.texts[file]; !written {
				em.checkRead(file, err)
			}
		},
	}
}

// selectedPackages returns the packages that the call's flags pick.
func (in *invocation) selectedPackages(everywhere bool) []*npm.Package {
	filters := slices.Concat(in.values("--workspace"), in.values("--filter"))
	if len(in.command.Name) > 1 && in.command.Name[1] == "workspace" && len(in.operands) > 0 {
		filters = in.operands[:1]
	}
	return in.project().Select(npm.Selection{
		Dir: in.dir, Filters: textsOf(filters), Root: in.given("--workspace-root"),
		All: everywhere || in.given("--workspaces", "--recursive") || slices.Contains(in.command.Name, "workspaces"),
	})
}

// readPackageFields follows `npm pkg set scripts.NAME=TEXT`, so that the rest of the line runs the new script.
func (in *invocation) readPackageFields() bool {
	var assignments []string
	for _, operand := range in.operands {
		assignments = append(assignments, strings.ReplaceAll(concrete(plain(operand)), anything, unknownVariable))
	}
	for _, p := range in.selectedPackages(false) {
		file, ok := in.resolve(part(word{}, p.Dir+"/package.json"), true)
		if text, err := p.Set(assignments, in.given("--json")); ok && err == nil {
			in.files.store(file, part(word{}, text))
		}
	}
	return true
}
