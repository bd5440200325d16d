// Package npm reads the packages, scripts and workspaces of npm, pnpm, yarn and bun.
package npm

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

const maxBrackets = 10_000

// A Package is a folder with a package.json.
type Package struct {
	Dir, Name  string
	Scripts    map[string]string
	Workspaces []string
	// fields is a map, since a struct's fields would match keys without regard to case.
	fields map[string]json.RawMessage
}

// Parse reads a package.json. As for Node, a byte that is not UTF-8 reads as U+FFFD.
func Parse(dir, text string) (*Package, error) {
	p := &Package{Dir: dir}
	text = strings.TrimPrefix(text, "\ufeff")
	if err := json.Unmarshal([]byte(text), &p.fields); err != nil {
		// Bun takes comments and trailing commas. That parser has no limit on nesting, so it gets few brackets.
		if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
			return nil, err
		}
		standard, lenientErr := hujson.Standardize([]byte(strings.ToValidUTF8(text, "\ufffd")))
		if lenientErr != nil || json.Unmarshal(standard, &p.fields) != nil {
			return nil, err
		}
	}
	// A field of the wrong type is left out, as the package managers leave it out.
	_ = json.Unmarshal(p.fields["name"], &p.Name)
	_ = json.Unmarshal(p.fields["scripts"], &p.Scripts)
	if json.Unmarshal(p.fields["workspaces"], &p.Workspaces) != nil {
		var nested map[string][]string
		_ = json.Unmarshal(p.fields["workspaces"], &nested)
		p.Workspaces = nested["packages"]
	}
	return p, nil
}

// Set follows `npm pkg set KEY=VALUE...` as far as scripts go, and returns the new package.json.
func (p *Package) Set(assignments []string, isJSON bool) (string, error) {
	for _, assignment := range assignments {
		key, value, _ := strings.Cut(assignment, "=")
		if name, isScript := strings.CutPrefix(key, "scripts"); isScript {
			p.setScript(strings.Trim(name, `.[]"'`), value, isJSON)
		}
	}
	fields := map[string]any{}
	for key, value := range p.fields {
		fields[key] = value
	}
	fields["scripts"] = p.Scripts
	text, err := json.Marshal(fields)
	return string(text), err
}

// ScriptsNamed returns the scripts that `run NAME` picks, in order. pnpm takes a
// regular expression between slashes; one that Go can't read may match any script.
func (p *Package) ScriptsNamed(name string) []string {
	if len(name) > 2 && name[0] == '/' && strings.HasSuffix(name, "/") {
		expr, err := regexp.Compile(name[1 : len(name)-1])
		return p.ScriptsWhere(func(script string) bool { return err != nil || expr.MatchString(script) })
	}
	if _, ok := p.Scripts[name]; ok {
		return []string{name}
	}
	return nil
}

// ScriptsWhere returns the names of the scripts that match, in order.
func (p *Package) ScriptsWhere(matches func(string) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Scripts)), func(script string) bool { return !matches(script) })
}

// ProgramOf returns the program that npx would run for a package such as @scope/cli@2.
func ProgramOf(spec string, isKnown func(program string) bool) string {
	if at := strings.LastIndexByte(spec, '@'); at > 0 {
		spec = spec[:at]
	}
	if scope, ok := strings.CutSuffix(spec, "/cli"); ok {
		spec = strings.TrimPrefix(scope, "@")
	}
	if spec = path.Base(spec); isKnown(spec) {
		return spec
	}
	return strings.TrimSuffix(spec, "-cli")
}

// IsPlainName reports whether a package is named with no version, and is no URL or repository.
func IsPlainName(spec string) bool {
	isRepository := strings.Contains(spec, ":") || strings.Contains(spec, "/") && spec[0] != '@'
	return !isRepository && !strings.Contains(spec[min(1, len(spec)):], "@")
}

// AlwaysFetches reports whether a command downloads its package even where the project has it.
func AlwaysFetches(command []string) bool {
	return slices.Contains(command, "dlx") || slices.Index(command, "pnpx") == 0
}

// DependsOn reports whether the package declares a dependency.
func (p *Package) DependsOn(name string) bool {
	fields := []string{"dependencies", "devDependencies", "optionalDependencies"}
	return slices.ContainsFunc(fields, func(field string) bool {
		var versions map[string]json.RawMessage
		return json.Unmarshal(p.fields[field], &versions) == nil && versions[name] != nil
	})
}

// setScript sets one script or, with no name, all those in a JSON object. Npm refuses JSON that is broken.
func (p *Package) setScript(name, value string, isJSON bool) {
	if name == "" {
		_ = json.Unmarshal([]byte(value), &p.Scripts)
	} else if !isJSON || json.Unmarshal([]byte(value), &value) == nil {
		if p.Scripts == nil {
			p.Scripts = map[string]string{}
		}
		p.Scripts[name] = value
	}
}

func withoutNil(packages ...*Package) []*Package {
	return slices.DeleteFunc(packages, func(p *Package) bool { return p == nil })
}
