package agentrules

import (
	"fmt"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// readCursor reads the CLI's config and the editor's permissions.json.
func (f *File) readCursor(root *node) {
	f.keep(root, "approvalMode")
	f.misplacedLists(root)
	if permissions := root.get("permissions"); f.expect(permissions, '{') {
		for _, list := range permissions.members() {
			var verdict effect.Verdict
			if verdict.UnmarshalText([]byte(list.key)) != nil || verdict == effect.Ask {
				f.problem(list.line, list.key, fmt.Sprintf("%q is no list that Cursor reads: use allow or deny", list.key))
				continue
			}
			for _, entry := range f.strings(list) {
				f.addCursor(verdict, entry.text, entry.line)
			}
		}
	}
	for _, entry := range f.strings(root.get("terminalAllowlist")) {
		r := Rule{Verdict: effect.Allow, Text: entry.text, Line: entry.line}
		r.setCommand(cursorCommand(entry.text))
		f.add(r)
	}
	for _, entry := range f.strings(root.get("mcpAllowlist")) {
		r := Rule{Verdict: effect.Allow, Text: entry.text, Line: entry.line}
		server, tool, _ := strings.Cut(entry.text, ":")
		r.setMCP(server, tool)
		f.add(r)
	}
}

func (f *File) addCursor(verdict effect.Verdict, text string, line int) {
	tool, argument, ok := cutCall(text)
	if !ok {
		f.problem(line, text, "a rule must read Tool(pattern)")
		return
	}
	r := Rule{Verdict: verdict, Tool: Other, Text: text, Line: line, Pattern: argument}
	switch tool {
	case "Shell":
		r.setCommand(cursorCommand(argument))
	case "Read":
		r.Tool = Read
	case "Write":
		r.Tool = Write
	case "WebFetch":
		if r.Tool = Fetch; argument == "*" {
			r.Pattern = ""
		}
	case "Mcp":
		server, name, _ := strings.Cut(strings.Replace(argument, ",", ":", 1), ":")
		r.setMCP(server, strings.TrimSpace(name))
	default:
		r.Ignored = fmt.Sprintf("Cursor has no tool named %q", tool)
	}
	f.add(r)
}

// cursorCommand turns "git" and "curl:*.example.com*" into patterns for a whole command.
func cursorCommand(argument string) string {
	if program, arguments, ok := strings.Cut(argument, ":"); ok && !strings.Contains(program, " ") {
		return program + " " + arguments
	}
	if argument = strings.TrimSuffix(argument, ":*"); strings.HasSuffix(argument, "*") {
		return argument
	}
	return argument + " *"
}
