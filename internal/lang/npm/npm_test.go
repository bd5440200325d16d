package npm_test

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/npm"
)

func project(workspaces string, broken *[]string) npm.Project {
	files := map[string]string{
		"/r/package.json": `{"name": "root"}`, "/r/pnpm-workspace.yaml": workspaces,
		"/r/a/package.json": `{"name": "@x/a"}`, "/r/b,#c/package.json": `{"name": "b"}`,
	}
	return npm.Project{
		Folders: []string{"/r/a", "/r"},
		Read:    func(file string) (string, bool) { return files[file], files[file] != "" },
		Glob:    func(root, pattern string) []string { return []string{root + "/" + pattern} },
		Match:   func(pattern, name string) bool { return pattern == name },
		Broken:  func(file string, _ error) { *broken = append(*broken, file) },
	}
}

func names(packages []*npm.Package) (all string) {
	for _, p := range packages {
		all += p.Name + " "
	}
	return all
}

func TestWorkspacesInEveryStyleOfYAML(t *testing.T) {
	var broken []string
	for _, text := range []string{
		"packages:\n  - a # one\n  - 'b,#c'\n  - '!d'\nother: [e]\n",
		"\ufeff# Ren\xe9\r\n\"packages\": [a, 'b,#c']\r\n",
		"list: &l [a, 'b,#c']\npackages: *l\n",
		`{"packages": ["a", "b,#c"]}`,
	} {
		if got := names(project(text, &broken).Select(npm.Selection{All: true})); got != "@x/a b root " || broken != nil {
			t.Errorf("%q: got %s, broken %v", text, got, broken)
		}
	}
	if project("packages: [a", &broken).Select(npm.Selection{All: true}); len(broken) != 1 {
		t.Errorf("broken: %v", broken)
	}
}

func TestSelect(t *testing.T) {
	p := project("packages: [a, 'b,#c']", new([]string))
	for want, s := range map[string]npm.Selection{
		"@x/a ": {}, "root ": {Root: true}, "b ": {Filters: []string{"b"}}, "@x/a b root ": {Filters: []string{"b..."}},
	} {
		if got := names(p.Select(s)); got != want {
			t.Errorf("%+v: got %s, want %s", s, got, want)
		}
	}
}

func FuzzSetScriptIsReadBack(f *testing.F) {
	f.Add(`{"scripts": {"a": "b"}, "workspaces": {"packages": ["x"]}}`)
	f.Add("packages: [a]")
	f.Fuzz(func(t *testing.T, text string) {
		project(text, new([]string)).Select(npm.Selection{All: true})
		p, err := npm.Parse("/r", text)
		if err != nil {
			return
		}
		text, _ = p.Set([]string{"scripts.new=ls"}, false)
		if p, err = npm.Parse("/r", text); err != nil || p.Scripts["new"] != "ls" {
			t.Errorf("%s: %v", text, err)
		}
	})
}
