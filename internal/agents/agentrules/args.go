package agentrules

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// AddArgs adds the restrictions that the agent was given on its command line,
// and takes Gemini's mode from it.
func (s *Set) AddArgs(args []string) error {
	given := &File{Agent: s.Agent, Path: "command line"}
	var errs []error
	switch s.Agent {
	case Claude:
		for _, entry := range splitEntries(flagValues(args, true, "--disallowedTools", "--disallowed-tools")) {
			given.addClaude(effect.Deny, entry, 0)
		}
		for _, settings := range flagValues(args, false, "--settings") {
			if strings.HasPrefix(strings.TrimSpace(settings), "{") {
				errs = append(errs, s.addText(given.Path, settings))
			} else {
				errs = append(errs, s.addFile(s.absolute(settings)))
			}
		}
	case Copilot:
		for _, entry := range splitEntries(flagValues(args, true, "--deny-tool")) {
			given.addCopilot(entry)
		}
		for _, address := range splitEntries(flagValues(args, true, "--deny-url")) {
			given.addCopilot("url(" + address + ")")
		}
	case Gemini:
		errs = s.addGeminiArgs(args)
	case OpenCode:
		for _, agent := range flagValues(args, false, "--agent") {
			s.Scope = agent
		}
	}
	s.Rules = slices.Concat(s.Rules, given.Rules)
	return errors.Join(errs...)
}

func (s *Set) addGeminiArgs(args []string) (errs []error) {
	for _, mode := range flagValues(args, false, "--approval-mode") {
		s.Mode = strings.Replace(mode, "auto_edit", "autoEdit", 1)
	}
	if slices.Contains(args, "--yolo") || slices.Contains(args, "-y") {
		s.Mode = "yolo"
	}
	if len(flagValues(args, false, "-p", "--prompt")) > 0 {
		s.Scope = scopeHeadless
	}
	for _, path := range splitEntries(flagValues(args, false, "--policy", "--admin-policy")) {
		if path = s.absolute(path); filepath.Ext(path) != ".toml" {
			path += "/*.toml"
		}
		for _, file := range matching(path) {
			errs = append(errs, s.addFile(file))
		}
	}
	return errs
}

func (s *Set) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.Workspace, path)
}

// flagValues returns the values of a flag. One that takes many takes all words up to the next flag.
func flagValues(args []string, many bool, names ...string) (values []string) {
	taking := false
	for _, arg := range args {
		name, value, attached := strings.Cut(arg, "=")
		switch named := slices.Contains(names, name); {
		case named && attached:
			values, taking = append(values, value), false
		case strings.HasPrefix(arg, "-"):
			taking = named
		case taking:
			values, taking = append(values, arg), many
		}
	}
	return values
}

// splitEntries splits at the commas and spaces that are outside brackets.
func splitEntries(values []string) (entries []string) {
	for _, value := range values {
		depth, start := 0, 0
		for i, c := range value + "," {
			switch {
			case c == '(':
				depth++
			case c == ')':
				depth--
			case (c == ',' || c == ' ') && depth <= 0:
				if i > start {
					entries = append(entries, value[start:i])
				}
				start = i + 1
			}
		}
	}
	return entries
}

func (f *File) addCopilot(entry string) {
	tool, argument, _ := cutCall(entry)
	r := Rule{Verdict: effect.Deny, Text: entry, Pattern: argument}
	switch tool {
	case "shell":
		r.setCommand(strings.TrimSuffix(strings.TrimSuffix(argument, ":*"), " *") + " *")
	case "read":
		r.Tool = Read
	case "write":
		r.Tool = Write
	case "url":
		if _, rest, hasScheme := strings.Cut(argument, "://"); hasScheme {
			argument = rest
		}
		r.Tool = Fetch
		r.Pattern, _, _ = strings.Cut(argument, "/")
	default:
		r.setMCP(tool, argument)
	}
	f.add(r)
}
