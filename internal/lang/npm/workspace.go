package npm

import (
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/gatekeeper/gatekeeper/shellparse"
)

// A monorepo's workspaces are looked for this many folders deep under a ** pattern.
const maxWorkspaceDepth = 3

// A Project is the view of the files from the folder where a package manager is called.
type Project struct {
	// Folders lists that folder and those above it that count, nearest first.
	Folders []string
	// Read returns the text of a file.
	Read func(file string) (string, bool)
	// Glob returns the folders below root that match a pattern.
	Glob func(root, pattern string) []string
	// Match reports whether a name matches a pattern.
	Match func(pattern, name string) bool
	// Broken is told of each file that can't be parsed.
	Broken func(file string, err error)
}

// A Selection is what a call's flags say about the packages that it works on.
type Selection struct {
	// Dir is the folder that filters are relative to.
	Dir       string
	Filters   []string
	All, Root bool
}

// PackageAt returns the package in a folder, or nil.
func (p Project) PackageAt(dir string) *Package {
	text, ok := p.Read(dir + "/package.json")
	if !ok {
		return nil
	}
	found, err := Parse(dir, text)
	if err != nil && strings.TrimSpace(text) != "" {
		p.Broken(dir+"/package.json", err)
	}
	return found
}

// Nearest returns the package around the call, or nil.
func (p Project) Nearest() *Package {
	for _, dir := range p.Folders {
		if found := p.PackageAt(dir); found != nil {
			return found
		}
	}
	return nil
}

// Select returns the packages that a call picks. A filter that can't be read picks them all.
func (p Project) Select(s Selection) []*Package {
	picksMembers := len(s.Filters) > 0 || s.All
	if !picksMembers && !s.Root {
		return withoutNil(p.Nearest())
	}
	root, members := p.monorepo()
	if !picksMembers {
		return withoutNil(root)
	}
	all := withoutNil(append(members, root)...)
	var selected []*Package
	for _, filter := range s.Filters {
		if strings.ContainsAny(filter, "![{^"+shellparse.Anything) || strings.Contains(filter, "...") {
			return all
		}
		folder := path.Join(s.Dir, filter)
		for _, member := range all {
			if p.Match(filter, member.Name) || p.Match(filter, path.Base(member.Name)) ||
				p.Match(folder, member.Dir) || strings.HasPrefix(member.Dir, folder+"/") {
				selected = append(selected, member)
			}
		}
	}
	if len(selected) == 0 {
		return all
	}
	return selected
}

// monorepo returns the root of the monorepo around the call, and its other packages.
func (p Project) monorepo() (root *Package, members []*Package) {
	for _, dir := range p.Folders {
		text, _ := p.Read(dir + "/pnpm-workspace.yaml")
		patterns, err := pnpmWorkspaces(text)
		if err != nil {
			p.Broken(dir+"/pnpm-workspace.yaml", err)
		}
		if root = p.PackageAt(dir); root != nil {
			patterns = append(patterns, root.Workspaces...)
		}
		if len(patterns) == 0 {
			continue
		}
		for _, pattern := range patterns {
			members = append(members, p.membersAt(dir, strings.TrimSuffix(pattern, "/"))...)
		}
		return root, members
	}
	return p.Nearest(), nil
}

func (p Project) membersAt(root, pattern string) (members []*Package) {
	for depth := 1; depth == 1 || depth <= maxWorkspaceDepth && strings.Contains(pattern, "**"); depth++ {
		for _, dir := range p.Glob(root, strings.ReplaceAll(pattern, "**", strings.Repeat("/*", depth)[1:])) {
			if !strings.Contains(dir[min(len(root), len(dir)):], "/node_modules/") {
				members = append(members, p.PackageAt(dir))
			}
		}
	}
	return withoutNil(members...)
}

// pnpmWorkspaces returns the patterns in pnpm-workspace.yaml, less those that exclude.
func pnpmWorkspaces(text string) (patterns []string, err error) {
	if text == "" {
		return nil, nil
	}
	// Only the one list is decoded: the library compares each key of a mapping with every other.
	var document yaml.Node
	if err = yaml.Unmarshal([]byte(strings.ToValidUTF8(text, "\ufffd")), &document); len(document.Content) == 0 {
		return nil, err
	}
	entries := document.Content[0].Content
	for i := 0; i+1 < len(entries) && err == nil; i += 2 {
		if entries[i].Value == "packages" {
			err = entries[i+1].Decode(&patterns)
		}
	}
	return slices.DeleteFunc(patterns, func(pattern string) bool { return pattern == "" || pattern[0] == '!' }), err
}
