package setup

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/agentrules"
	"github.com/gatekeeper/gatekeeper/internal/harness/jsonedit"
	"github.com/gatekeeper/gatekeeper/internal/harness/shellword"
	"github.com/gatekeeper/gatekeeper/internal/locations"
)

// A Level says how much a finding matters.
type Level string

// The levels. A failure means that a promise is not kept.
const (
	OK      Level = "ok"
	Warning Level = "warn"
	Failure Level = "FAIL"
)

// A Finding is one fact about the set-up.
type Finding struct {
	Level Level  `json:"level"`
	Text  string `json:"text"`
	Fix   string `json:"fix,omitempty"`
}

// inspection gathers the findings on one agent.
type inspection struct {
	*Agent
	site     Site
	findings []Finding
}

func (in *inspection) add(level Level, fix, format string, args ...any) {
	in.findings = append(in.findings, Finding{level, fmt.Sprintf(format, args...), fix})
}

func (in *inspection) getenv(name string) string {
	if strings.HasSuffix(name, "_PROJECT_DIR") {
		return in.site.Workspace
	}
	return locations.Getenv(in.site.Env, name)
}

// Inspect says whether the hook is installed, trusted, switched on and alone in rewriting.
func (a *Agent) Inspect(site Site) []Finding {
	in := &inspection{Agent: a, site: site}
	installed := in.checkScope(User)
	if site.Workspace != "" {
		installed = in.checkScope(Project) || installed
	}
	if !installed {
		in.add(Failure, "gatekeeper install "+a.Name, "the hook is not installed")
		return in.findings
	}
	for _, file := range in.settingsFiles() {
		in.checkNeighbours(file)
	}
	in.checkWrapperRule()
	if a.Name == "cursor" {
		in.add(Warning, "", "this hook follows Cursor's documentation, and has not been tried with Cursor")
	}
	return in.findings
}

func (in *inspection) checkScope(scope Scope) (installed bool) {
	file, reinstall := in.hookFile(in.site, scope), "gatekeeper install "+in.Name
	if scope == Project {
		reinstall += " --project"
	}
	text, err := readIfThere(file)
	program := ""
	if err == nil {
		program, err = in.installedProgram(text)
	}
	if err != nil {
		in.add(Failure, "mend the file, then run: "+reinstall, "%s can't be read: %v", file, err)
	}
	if program == "" {
		return false
	}
	switch found := findProgram(in.site.Env, program); {
	case found == "":
		in.add(Failure, reinstall, "the hook in %s calls %s, which is missing, so every tool is refused", file, program)
	case !sameFile(found, findProgram(in.site.Env, in.site.Program)):
		in.add(Warning, reinstall, "the hook in %s calls %s, which is not this gatekeeper", file, found)
	default:
		in.add(OK, "", "the hook is in %s", file)
	}
	if len(in.events) > 0 && !in.comments && !json.Valid(bytes.TrimPrefix(text, []byte("\ufeff"))) {
		in.add(Failure, "remove the comments and trailing commas", "%s is not plain JSON, so %s may ignore it and the hook", file, in.Name)
	}
	site := in.site
	site.Program = program
	changes, err := in.Install(site, scope)
	if err != nil {
		in.add(Failure, "mend the file, then run: "+reinstall, "%v", err)
		return true
	}
	for _, change := range changes {
		switch change.Path {
		case file:
			in.add(Failure, reinstall, "the hook in %s is not as gatekeeper writes it, and may miss calls or fail open", file)
		case in.geminiPolicy(site):
			in.add(Warning, reinstall, "%s is missing or out of date, so Gemini CLI prompts for routine commands", change.Path)
		}
	}
	if in.Name == "codex" {
		in.checkCodex(scope, text, reinstall)
	}
	return true
}

func (in *inspection) installedProgram(text []byte) (program string, err error) {
	if len(in.events) == 0 {
		_, rest, found := strings.Cut(string(text), "const program = ")
		if found && bytes.Contains(text, []byte(ownMark)) {
			err = json.NewDecoder(strings.NewReader(rest)).Decode(&program)
		}
		return program, err
	}
	if _, err := jsonedit.Parse(text); err != nil {
		return "", err
	}
	if own, _ := in.splitHooks(text); len(own) > 0 {
		program = own[0].program(in.Name, in.getenv)
	}
	return program, nil
}

func (in *inspection) checkCodex(scope Scope, hooks []byte, reinstall string) {
	config := in.codexConfig(in.site)
	text, _ := readIfThere(config)
	settings, _ := parseCodexSettings(text)
	if own, _ := in.splitHooks(hooks); settings.trusts(in.hookFile(in.site, scope), own) {
		in.add(OK, "", "the hook is trusted in %s", config)
	} else {
		in.add(Failure, reinstall, "the hook is not trusted and enabled in %s, so Codex skips it", config)
	}
	if scope == Project && settings.Projects[in.site.Workspace].TrustLevel != "trusted" {
		in.add(Failure, "start codex here and trust the folder", "Codex does not trust this project, so it skips the project's hooks")
	}
}

// checkWrapperRule looks for a rule of the agent's that matches every wrapped command.
func (in *inspection) checkWrapperRule() {
	rules, _ := agentrules.Load(agentrules.Agent(in.Name), in.site.Env, in.site.Workspace)
	wrapper := shellword.Join(findProgram(in.site.Env, in.site.Program), "run", "--hooked", "--agent", in.Name)
	switch rule := rules.Command(wrapper + " -- true"); {
	case rule == nil:
	case rule.Verdict != effect.Allow && in.Name == "opencode":
		in.add(Warning, fmt.Sprintf(`add %s: "allow" after it; gatekeeper applies your rules to the command inside`, quoteJSON(wrapper+" *")),
			"the rule %s in %s says %s to every wrapped command", rule.Text, rule.File, rule.Verdict)
	case rule.Verdict != effect.Allow:
		in.add(Warning, "narrow or remove that rule", "the rule %s in %s says %s to every wrapped command", rule.Text, rule.File, rule.Verdict)
	case in.Name == "codex":
		in.add(Warning, "remove that rule", "the rule %s in %s takes every command out of Codex's sandbox, leaving gatekeeper's alone", rule.Text, rule.File)
	}
}

func (in *inspection) settingsFiles() []string {
	files := []string{in.hookFile(in.site, User)}
	gather := func(dir string, patterns []string) {
		for _, pattern := range patterns {
			found, _ := filepath.Glob(filepath.Join(escapeGlob(dir), pattern))
			files = append(files, found...)
		}
	}
	gather(in.Folder(in.site.Env), in.otherUserFiles)
	if in.site.Workspace != "" {
		gather(in.site.Workspace, append([]string{in.projectFile}, in.otherProjectFiles...))
	}
	// These include an administrator's settings.
	files = append(files, agentrules.Find(agentrules.Agent(in.Name), in.site.Env, in.site.Workspace)...)
	slices.Sort(files)
	return slices.Compact(files)
}

func escapeGlob(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(path)
}

// checkNeighbours looks in one file for switches that turn hooks off, and for other hooks on the shell.
func (in *inspection) checkNeighbours(file string) {
	text, _ := readIfThere(file)
	switch {
	case len(in.events) == 0:
		if bytes.Contains(text, []byte(in.rewriteKey)) && !bytes.Contains(text, []byte(ownMark)) {
			in.add(Warning, "make sure that it leaves args.command alone", "the plugin %s also sees commands, and could undo the wrapping", file)
		}
	case filepath.Ext(file) == ".toml":
		settings, _ := parseCodexSettings(text)
		if settings.Features["hooks"] == false || settings.Features["codex_hooks"] == false {
			in.add(Failure, "remove that line", "[features] in %s turns hooks off", file)
		}
		for _, group := range settings.Hooks.PreToolUse {
			for _, h := range group.Hooks {
				in.checkRival(file, hook{matcher: group.Matcher, command: h.Command})
			}
		}
	default:
		if doc, err := jsonedit.Parse(text); err == nil {
			in.checkSettings(file, doc)
		}
	}
}

func (in *inspection) checkSettings(file string, doc *jsonedit.Document) {
	if doc.Root().Get("disableAllHooks").Value() == true {
		in.add(Failure, "remove that setting", "disableAllHooks in %s turns the hook off", file)
	}
	if doc.Root().Get("allowManagedHooksOnly").Value() == true && strings.Contains(file, "managed-settings") {
		in.add(Failure, "have the administrator add the hook there", "allowManagedHooksOnly in %s turns the hook off", file)
	}
	switches := doc.Root().Get("hooksConfig")
	disabled := slices.ContainsFunc(switches.Get("disabled").Items(), func(name jsonedit.Node) bool { return name.Text() == "gatekeeper" })
	if disabled || switches.Get("enabled").Value() == false {
		in.add(Failure, "remove that setting", "hooksConfig in %s turns the hook off", file)
	}
	for _, h := range hooksAt(doc, in.events[0].name) {
		in.checkRival(file, h)
	}
}

// checkRival can't tell what a hook does without running it. It looks for the
// key that a rewrite needs, in the hook's command and in the scripts that it names.
func (in *inspection) checkRival(file string, h hook) {
	matcher, err := regexp.Compile(h.matcher)
	if in.owns(h) || h.command == "" || err == nil && !matcher.MatchString(in.shellTool) {
		return
	}
	words, _ := shell.Fields(h.command, in.getenv)
	rewrites := strings.Contains(h.command, in.rewriteKey) || slices.ContainsFunc(words, func(word string) bool {
		if !filepath.IsAbs(word) {
			word = filepath.Join(in.site.Workspace, word)
		}
		script, _ := readIfThere(word)
		return filepath.Base(word) == "rtk" || !bytes.Contains(script, []byte{0}) && bytes.Contains(script, []byte(in.rewriteKey))
	})
	if rewrites {
		in.add(Failure, "remove that hook", "the hook %q in %s also rewrites commands; where its rewrite wins, a command runs uncontained", h.command, file)
	} else {
		in.add(Warning, "make sure that it does not rewrite them", "the hook %q in %s also sees shell commands", h.command, file)
	}
}
