package allowlist

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
)

// A monorepo's workspaces are looked for this many folders deep under a ** pattern.
const maxWorkspaceDepth = 3

// A jsPackage is a folder with a package.json.
type jsPackage struct {
	dir        string
	name       string
	scripts    map[string]string
	workspaces []string
	fields     map[string]json.RawMessage
}

func (a *analysis) readPackage(dir string) *jsPackage {
	text, ok := a.readFile(dir + "/package.json")
	// A map, since a struct's fields would match keys without regard to case.
	p := &jsPackage{dir: dir}
	if !ok || json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &p.fields) != nil {
		return nil
	}
	// A field of the wrong type is left out, as the package managers leave it out.
	_ = json.Unmarshal(p.fields["name"], &p.name)
	_ = json.Unmarshal(p.fields["scripts"], &p.scripts)
	if json.Unmarshal(p.fields["workspaces"], &p.workspaces) != nil {
		var nested map[string][]string
		_ = json.Unmarshal(p.fields["workspaces"], &nested)
		p.workspaces = nested["packages"]
	}
	return p
}

func (p *jsPackage) dependsOn(name string) bool {
	return slices.ContainsFunc([]string{"dependencies", "devDependencies", "optionalDependencies"}, func(field string) bool {
		var versions map[string]json.RawMessage
		return json.Unmarshal(p.fields[field], &versions) == nil && versions[name] != nil
	})
}

// foldersAbove lists the call's directory and those above it, up to the workspace's root.
func (in *invocation) foldersAbove() (folders []string) {
	dir, ok := in.resolve(part(word{}, "."), true)
	for ok && dir != "/" {
		if folders = append(folders, dir); dir == in.site.Paths.Workspace() {
			break
		}
		dir = path.Dir(dir)
	}
	return folders
}

func (in *invocation) nearestPackage() *jsPackage {
	for _, dir := range in.foldersAbove() {
		if p := in.readPackage(dir); p != nil {
			return p
		}
	}
	return nil
}

// monorepo returns the root of the monorepo around the call, and its other packages.
func (in *invocation) monorepo() (root *jsPackage, members []*jsPackage) {
	for _, dir := range in.foldersAbove() {
		patterns := in.pnpmWorkspaces(dir)
		if root = in.readPackage(dir); root != nil {
			patterns = append(patterns, root.workspaces...)
		}
		if len(patterns) == 0 {
			continue
		}
		for _, pattern := range patterns {
			for _, folder := range workspaceFolders(dir, pattern) {
				if p := in.readPackage(folder); p != nil {
					members = append(members, p)
				}
			}
		}
		return root, members
	}
	return in.nearestPackage(), nil
}

func workspaceFolders(root, pattern string) (folders []string) {
	pattern = strings.TrimSuffix(pattern, "/")
	for depth := 1; depth <= maxWorkspaceDepth; depth++ {
		matches, _ := glob(root, strings.ReplaceAll(pattern, "**", strings.Repeat("/*", depth)[1:]), true)
		folders = append(folders, slices.DeleteFunc(matches, func(dir string) bool { return strings.Contains(dir[min(len(root), len(dir)):], "/node_modules/") })...)
		if !strings.Contains(pattern, "**") {
			break
		}
	}
	return folders
}

// pnpmWorkspaces reads the one list that matters in pnpm-workspace.yaml, in block or flow style.
func (a *analysis) pnpmWorkspaces(dir string) (patterns []string) {
	text, _ := a.readFile(dir + "/pnpm-workspace.yaml")
	_, list, _ := strings.Cut("\n"+strings.TrimPrefix(text, "\ufeff"), "\npackages:")
	for i, line := range strings.Split(list, "\n") {
		if i > 0 && line != "" && isWordLetter(line[0]) {
			break
		}
		line, _, _ = strings.Cut(line, "#")
		for item := range strings.SplitSeq(line, ",") {
			if item = strings.Trim(strings.TrimPrefix(strings.TrimSpace(item), "-"), " []'\""); item != "" && item[0] != '!' {
				patterns = append(patterns, item)
			}
		}
	}
	return patterns
}

// selectedPackages returns the packages that the call's flags pick. A filter
// that can't be read picks them all.
func (in *invocation) selectedPackages(everywhere bool) []*jsPackage {
	filters := slices.Concat(in.values("--workspace"), in.values("--filter"))
	if len(in.command.Name) > 1 && in.command.Name[1] == "workspace" && len(in.operands) > 0 {
		filters = in.operands[:1]
	}
	everywhere = everywhere || in.given("--workspaces", "--recursive") || slices.Contains(in.command.Name, "workspaces")
	if len(filters) == 0 && !everywhere && !in.given("--workspace-root") {
		return withoutNil(in.nearestPackage())
	}
	root, members := in.monorepo()
	if len(filters) == 0 && !everywhere {
		return withoutNil(root)
	}
	all := withoutNil(append(members, root)...)
	var selected []*jsPackage
	for _, filter := range filters {
		if strings.ContainsAny(filter.Text, "![{^"+anything) || strings.Contains(filter.Text, "...") {
			return all
		}
		folder := path.Join(in.dir, filter.Text)
		for _, p := range all {
			if matchesGlob(filter.Text, p.name) || matchesGlob(filter.Text, path.Base(p.name)) || matchesGlob(folder, p.dir) || strings.HasPrefix(p.dir, folder+"/") {
				selected = append(selected, p)
			}
		}
	}
	if len(selected) == 0 {
		return all
	}
	return selected
}

func withoutNil(packages ...*jsPackage) []*jsPackage {
	return slices.DeleteFunc(packages, func(p *jsPackage) bool { return p == nil })
}

// readPackageFields follows `npm pkg set scripts.NAME=TEXT`, so that the rest of the line runs the new script.
func (in *invocation) readPackageFields() bool {
	for _, p := range in.selectedPackages(false) {
		for _, operand := range in.operands {
			key, value, _ := strings.Cut(strings.ReplaceAll(concrete(plain(operand)), anything, unknownVariable), "=")
			if name, isScript := strings.CutPrefix(key, "scripts"); isScript {
				p.setScript(strings.Trim(name, `.[]"'`), value, in.given("--json"))
			}
		}
		file, ok := in.resolve(part(word{}, p.dir+"/package.json"), true)
		scripts, _ := json.Marshal(p.scripts)
		put(&p.fields, "scripts", json.RawMessage(scripts))
		if text, err := json.Marshal(p.fields); ok && err == nil {
			in.files.store(file, part(word{}, string(text)))
		}
	}
	return true
}

// setScript sets one script or, with no name, all those in a JSON object. Npm refuses JSON that is broken.
func (p *jsPackage) setScript(name, value string, isJSON bool) {
	if name == "" {
		_ = json.Unmarshal([]byte(value), &p.scripts)
	} else if !isJSON || json.Unmarshal([]byte(value), &value) == nil {
		put(&p.scripts, name, value)
	}
}
