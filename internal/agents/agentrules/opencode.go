package agentrules

import (
	"fmt"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// readOpenCode keeps the rules in order, since the last that matches decides.
func (f *File) readOpenCode(root *node) {
	f.readOpenCodeScope(root, "")
	for _, group := range [...]string{"agent", "mode"} {
		for _, agent := range root.get(group).members() {
			f.readOpenCodeScope(agent, agent.key)
		}
	}
	if stray := root.get("permissions"); stray != nil {
		f.problem(stray.line, stray.key, `"permissions" has no effect here: OpenCode reads "permission"`)
	}
}

func (f *File) readOpenCodeScope(config *node, scope string) {
	// The older "tools" switches come before the rules that replace them.
	for _, tool := range config.get("tools").members() {
		if tool.kind == 'f' {
			f.addOpenCode(tool.key, "*", &node{text: "deny", kind: '"', line: tool.line}, scope)
		}
	}
	permission := config.get("permission")
	if permission != nil && permission.kind == '"' {
		f.addOpenCode("*", "*", permission, scope)
		return
	}
	if !f.expect(permission, '{') {
		return
	}
	for _, tool := range permission.members() {
		if tool.kind != '{' {
			f.addOpenCode(tool.key, "*", tool, scope)
		} else if f.expect(tool, '{') {
			for _, entry := range tool.members() {
				f.addOpenCode(tool.key, entry.key, entry, scope)
			}
		}
	}
}

func (f *File) addOpenCode(tool, pattern string, action *node, scope string) {
	if !f.expect(action, '"') {
		return
	}
	r := Rule{Agent: OpenCode, Tool: Other, Line: action.line, Scope: scope, Text: fmt.Sprintf("%q: %q", tool, action.text)}
	if action.key == pattern && tool != "*" {
		r.Text = fmt.Sprintf("%q: {%q: %q}", tool, pattern, action.text)
	}
	var verdict effect.Verdict
	if err := verdict.UnmarshalText([]byte(action.text)); err != nil {
		f.problem(action.line, r.Text, err.Error())
		return
	}
	if r.Verdict = verdict; strings.Trim(pattern, "*") != "" {
		r.Pattern = pattern
	}
	switch tool {
	case "*":
		if r.Tool = Any; r.Pattern != "" {
			r.setCommand(pattern)
		}
	case "bash":
		r.setCommand(pattern)
	case "read":
		r.Tool = Read
	case "edit", "write", "patch":
		r.Tool = Write
	case "webfetch":
		r.Tool = Fetch
	case "external_directory":
		r.Tool = Folder
	case "doom_loop", "plan_enter", "plan_exit":
	default:
		if server, name, ok := strings.Cut(tool, "_"); ok {
			r.setMCP(server, name)
		} else if strings.EqualFold(tool, "bash") || strings.EqualFold(tool, "shell") {
			r.Ignored = `OpenCode's shell tool is named "bash"`
		}
	}
	f.add(r)
}
