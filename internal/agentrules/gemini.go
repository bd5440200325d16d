package agentrules

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/gatekeeper/gatekeeper/effect"
)

const (
	geminiShell = "run_shell_command"
	geminiKeys  = `toolName subagent mcpName argsPattern commandPrefix commandRegex decision priority modes interactive toolAnnotations
		allowRedirection allow_redirection allowCommandSubstitution allow_command_substitution denyMessage deny_message`
	// adminTier lifts the administrator's rules above any priority that a user can give.
	adminTier = 1000
)

// parseTOML reads Gemini's policy, and tells ours from it.
func (f *File) parseTOML(text string) error {
	var document map[string]any
	if err := toml.Unmarshal([]byte(text), &document); err != nil {
		line := 1
		if decoding := (*toml.DecodeError)(nil); errors.As(err, &decoding) {
			line, _ = decoding.Position()
		}
		return f.fail(line, "malformed TOML: "+strings.TrimPrefix(err.Error(), "toml: "))
	}
	rules, _ := document["rule"].([]any)
	rulesHave := func(keys ...string) bool {
		return slices.ContainsFunc(rules, func(rule any) bool { return hasKey(rule, keys...) })
	}
	switch {
	case f.Agent == Gemini || rulesHave("toolName", "decision", "mcpName", "commandPrefix") || hasKey(document, "safety_checker"):
	case hasKey(document, "version", "preset", "paths", "network", "limits") || rulesHave("match", "verdict"):
		return ErrOwnPolicy
	default:
		return f.fail(1, "this TOML has neither gatekeeper's version key nor Gemini's [[rule]] tables")
	}
	f.Agent = Gemini
	lines, starts := strings.Split(text, "\n"), ruleLines(text)
	for i, rule := range rules {
		from, to := 1, len(lines)
		if i < len(starts) {
			from = starts[i]
		}
		if i+1 < len(starts) {
			to = max(from, starts[i+1]-1)
		}
		table, _ := rule.(map[string]any)
		f.addGemini(geminiRule{table, from, lines[from-1 : to]})
	}
	for _, key := range slices.Sorted(maps.Keys(document)) {
		if key != "safety_checker" && (key != "rule" || rules == nil) {
			f.problem(geminiRule{line: 1, lines: lines}.lineOf(key), key, fmt.Sprintf("Gemini reads [[rule]] tables, and not %q in this form", key))
		}
	}
	return nil
}

func hasKey(value any, keys ...string) bool {
	table, _ := value.(map[string]any)
	return slices.ContainsFunc(keys, func(key string) bool { return table[key] != nil })
}

// ruleLines returns the line on which each element of the array "rule" starts.
func ruleLines(text string) (lines []int) {
	var parser unstable.Parser
	parser.Reset([]byte(text))
	counter := lineCounter{text: text, line: 1}
	for parser.NextExpression() {
		expression := parser.Expression()
		keys := expression.Key()
		if !keys.Next() || string(keys.Node().Data) != "rule" || !keys.IsLast() {
			continue
		}
		switch expression.Kind {
		case unstable.ArrayTable:
			lines = append(lines, counter.lineOf(int(keys.Node().Raw.Offset)))
		case unstable.KeyValue:
			for elements := expression.Value().Children(); elements.Next(); {
				lines = append(lines, counter.lineOf(max(counter.at, int(elements.Node().Raw.Offset))))
			}
		}
	}
	return lines
}

// A geminiRule is one [[rule]] table, with the lines that it was read from.
type geminiRule struct {
	table map[string]any
	line  int
	lines []string
}

// lineOf finds the line that holds one of texts, and else gives the table's own.
func (g geminiRule) lineOf(texts ...string) int {
	for i, line := range g.lines {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(line, text) }) {
			return g.line + i
		}
	}
	return g.line
}

func (g geminiRule) string(key string) string {
	text, _ := g.table[key].(string)
	return text
}

// strings reads a key that holds a string or a list of them.
func (g geminiRule) strings(key string) (texts []string) {
	values, isList := g.table[key].([]any)
	if !isList {
		values = []any{g.table[key]}
	}
	for _, value := range values {
		if text, ok := value.(string); ok && (isList || text != "") {
			texts = append(texts, text)
		}
	}
	return texts
}

func (f *File) addGemini(g geminiRule) {
	const refused = "; Gemini refuses the whole file"
	for _, key := range slices.Sorted(maps.Keys(g.table)) {
		if !slices.Contains(strings.Fields(geminiKeys), key) {
			f.problem(g.lineOf(key), key, fmt.Sprintf("Gemini ignores the unknown key %q, so the rule applies without it", key))
		}
	}
	base := Rule{Line: g.line, Advice: g.string("denyMessage") + g.string("deny_message"), Modes: g.strings("modes"), Scope: g.string("subagent")}
	decision := slices.Index([]string{effect.Deny: "deny", effect.Ask: "ask_user", effect.Allow: "allow"}, g.string("decision"))
	if decision < 0 {
		f.problem(g.lineOf("decision"), "decision", `decision must be "allow", "ask_user" or "deny"`+refused)
		return
	}
	base.Verdict = effect.Verdict(decision)
	if priority, ok := g.table["priority"].(int64); !ok || priority < 0 || priority > 999 {
		f.problem(g.lineOf("priority"), "priority", "priority must be a whole number from 0 to 999"+refused)
	} else {
		base.Priority = int(priority)
	}
	if strings.HasPrefix(f.Path, "/etc/gemini-cli/") || strings.HasPrefix(f.Path, "/Library/Application Support/GeminiCli/") {
		base.Priority += adminTier
	}
	if interactive, ok := g.table["interactive"].(bool); ok && base.Scope == "" {
		base.Scope = map[bool]string{true: scopeInteractive, false: scopeHeadless}[interactive]
	}
	if hasKey(g.table, "toolAnnotations") {
		base.Scope = "annotated tools"
	}
	tools := g.strings("toolName")
	if len(tools) == 0 {
		f.problem(g.line, "toolName", "toolName is missing"+refused)
		if tools = []string{"*"}; hasKey(g.table, "commandPrefix", "commandRegex") {
			tools[0] = geminiShell
		}
	}
	for _, tool := range tools {
		r := base
		r.setGeminiTool(tool, g.string("mcpName"))
		f.addGeminiArguments(r, g)
	}
}

func (r *Rule) setGeminiTool(tool, server string) {
	r.toolName, r.Text = tool, fmt.Sprintf("toolName = %q", tool)
	qualified, isMCP := strings.CutPrefix(tool, "mcp_")
	switch {
	case server != "":
		r.Text = fmt.Sprintf("mcpName = %q, %s", server, r.Text)
		r.setMCP(server, strings.TrimPrefix(tool, "mcp_"+server+"_"))
	case isMCP:
		server, name, _ := strings.Cut(qualified, "_")
		r.setMCP(server, name)
	case tool == "*":
		r.Tool = Any
	case tool == geminiShell || tool == "ShellTool":
		r.setCommand("")
	case tool == "read_file" || tool == "read_many_files":
		r.Tool = Read
	case tool == "write_file" || tool == "replace":
		r.Tool = Write
	case tool == "web_fetch":
		r.Tool = Fetch
	default:
		r.Tool = Other
		if name := strings.ToLower(tool); name == "bash" || name == "shell" {
			r.Ignored = "Gemini's shell tool is named " + geminiShell
		}
	}
}

func (f *File) addGeminiArguments(r Rule, g geminiRule) {
	prefixes := g.strings("commandPrefix")
	if hasKey(g.table, "commandPrefix", "commandRegex") && r.Tool != Shell && r.Tool != Any {
		r.Ignored = "commandPrefix and commandRegex only match " + geminiShell
	}
	for _, prefix := range prefixes {
		one := r
		one.Text, one.Line = fmt.Sprintf("commandPrefix = %q", prefix), g.lineOf(`"`+prefix+`"`, "'"+prefix+"'")
		one.setGeminiPrefix(prefix)
		f.add(one)
	}
	if _, isList := g.table["commandPrefix"].([]any); isList || prefixes != nil {
		return
	}
	key, expression := "argsPattern", g.string("argsPattern")
	if regex := g.string("commandRegex"); regex != "" {
		key, expression = "commandRegex", `\x00"command":"(?:`+regex+")"
		if r.Tool = Shell; strings.HasPrefix(regex, "^") && !strings.Contains(regex, "|") {
			r.Ignored = "Gemini matches commandRegex inside the JSON of the arguments, where ^ never holds"
		}
	}
	if expression != "" {
		var err error
		r.Text, r.Line = fmt.Sprintf("%s = %q", key, g.string(key)), g.lineOf(key)
		if r.expression, err = regexp.Compile(expression); err != nil {
			f.problem(r.Line, r.Text, key+" can't be read: "+strings.ReplaceAll(err.Error(), `\x00"command":"`, ""))
			return
		}
		if r.Tool != MCP {
			r.Pattern, r.Regex, r.Prefix = g.string(key), true, false
		}
	}
	f.add(r)
}

// setGeminiPrefix takes the prefix literally, and demands a space after it.
func (r *Rule) setGeminiPrefix(prefix string) {
	r.Prefix = false
	r.setCommand(strings.ReplaceAll(prefix, "*", `\*`) + " *")
	if prefix == "" || prefix != strings.TrimSpace(prefix) {
		r.Ignored = "Gemini demands a space after a commandPrefix, so one that is empty or padded matches no ordinary command"
	}
}

// readGeminiSettings reads the lists that came before policy files.
func (f *File) readGeminiSettings(root *node) {
	f.keep(root, "general.defaultApprovalMode")
	for _, list := range [...]struct {
		key      string
		verdict  effect.Verdict
		priority int
	}{{"allowed", effect.Allow, 300}, {"exclude", effect.Deny, 400}} {
		for _, entry := range f.strings(root.get("tools").get(list.key)) {
			tool, prefix, ok := cutCall(entry.text)
			if !ok {
				f.problem(entry.line, entry.text, "an entry must read tool or tool(prefix)")
				continue
			}
			r := Rule{Verdict: list.verdict, Line: entry.line, Priority: list.priority}
			if r.setGeminiTool(tool, ""); r.Tool == Shell && prefix != "" {
				r.setGeminiPrefix(prefix)
			}
			r.Text = entry.text
			f.add(r)
		}
	}
}
