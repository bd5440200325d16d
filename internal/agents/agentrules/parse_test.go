package agentrules

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

var samples = map[Agent]string{Claude: claudeSample, Codex: codexSample, Gemini: geminiSample, OpenCode: openCodeSample, Cursor: cursorSample}

func inUTF16(text string, order binary.AppendByteOrder) (data []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return data
}

func summary(f *File) (lines []string) {
	for _, r := range f.Rules {
		lines = append(lines, fmt.Sprintf("%d %s %s %s", r.Line, r.Verdict, r.Tool, r.Pattern))
	}
	return lines
}

func TestSavedFormsReadAlike(t *testing.T) {
	for agent, sample := range samples {
		clean, _ := Parse("file", []byte(sample))
		commented := strings.ReplaceAll(sample, "\n", " # note\n")
		if sample[0] == '{' {
			commented = "/* note */" + strings.NewReplacer("\n  }", ",\n  }", "],\n", "], // note\n").Replace(sample)
		}
		for form, data := range map[string][]byte{
			"BOM":               []byte("\ufeff" + sample),
			"CRLF":              []byte(strings.ReplaceAll(sample, "\n", "\r\n")),
			"CR":                []byte(strings.ReplaceAll(sample, "\n", "\r")),
			"UTF-16":            inUTF16("\ufeff"+sample, binary.LittleEndian),
			"UTF-16, big, bare": inUTF16(sample, binary.BigEndian),
			"comments":          []byte(commented),
			"no last newline":   []byte(strings.TrimSpace(sample)),
		} {
			file, err := Parse("file", data)
			if err != nil || file.Agent != agent || len(file.Problems) > 0 || !slices.Equal(summary(file), summary(clean)) {
				t.Errorf("%s with %s: got %+v, %v", agent, form, file, err)
			}
		}
	}
}

func TestLines(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{claudeSample, "5 ask shell git commit *"},
		{codexSample, "2 deny shell git clean *"},
		{codexSample, "8 ask shell helm delete *"},
		{"a = 'pu' # f'{b}'\nprefix_rule(['git', f'{a}sh'])", "2 allow shell git push *"},
		{geminiSample, "5 deny shell rm *"},
		{geminiSample, "23 ask mcp notes/*"},
		{"rule = [\n{toolName = 'a', decision = 'deny', priority = 1},\n{toolName = 'web_fetch', decision = 'deny', priority = 1}]", "3 deny fetch "},
		{openCodeSample, "4 deny read *.env"},
		{`{"permission": "allow"}`, "1 allow any "},
		{`{"tools": {"exclude": ["run_shell_command(rm)"]}}`, "1 deny shell rm *"},
		{"{\n\"terminalAllowlist\": [\"npm test\"]}", "2 allow shell npm test *"},
	} {
		if file, err := Parse("file", []byte(c.text)); err != nil || !slices.Contains(summary(file), c.want) {
			t.Errorf("%q is missing from %q (%v)", c.want, summary(file), err)
		}
	}
}

func TestOddEntryDoesNotHideTheRest(t *testing.T) {
	const geminiRule = "[[rule]]\ntoolName = 'web_fetch'\ndecision = 'deny'\npriority = 1\n"
	for text, want := range map[string]string{
		"{\"permissions\": {\"deny\": [\n7, \"Bash(rm *)\"]}}":                                   "file:2: this entry must be a string",
		"{\"permissions\": {\"deny\": [\n\"Bash(rm *\", \"Bash(rm *)\"]}}":                       "file:2: a rule must read",
		"{\"permissions\": {\"deny\": [\"Read\"],\n\"deny\": [\"Bash(rm *)\"]}}":                 `file:2: "deny" is given twice`,
		"{\"permissions\": {\"deny\": [\"Bash\"],\n\"Allow\": []}}":                              `file:2: "Allow" is no list`,
		"{\"permissions\": {\"deny\": [\"Bash\"]},\n\"allow\": []}":                              `file:2: "allow" has no effect here`,
		"{\"permission\": {\"edit\": \"ask\",\n\"bash\": \"block\"}}":                            `file:2: unknown verdict "block"`,
		"prefix_rule(['a'])\nprefix_rule(['b'], 'deny')":                                         `file:2: unknown decision "deny"`,
		"\nprefix_rule(['a'], not_match = ['a b'])":                                              "file:2: the example",
		geminiRule + "[[rule]]\ndecision = 'ask'\n":                                              "file:6: decision must be",
		geminiRule + "[[rule]]\ntoolName='*'\ncommandRegex=['ls']\ndecision='allow'\npriority=1": "file:7: commandRegex must hold text",
		geminiRule + "command = 'ls'\n":                                                          `file:5: Gemini ignores the unknown key "command"`,
		geminiRule + "[[rule]]\ntoolName='*'\nargsPattern='('\ndecision='deny'\npriority=1":      "file:7: argsPattern can't be read",
	} {
		file, err := Parse("file", []byte(text))
		if err != nil || len(file.Rules) != 1 || len(file.Problems) != 1 || !strings.HasPrefix(file.Problems[0].Error(), want) {
			t.Errorf("%q: got %+v, %v, want %s", text, file, err, want)
		}
	}
}

func TestUnreadableFiles(t *testing.T) {
	for text, want := range map[string]string{
		"{\"permissions\": {\n\"allow\": [\"a\" \"b\"]}}":  "file:2: malformed JSON",
		"{\"permissions\": {\n":                            "file:1: malformed JSON",
		`{"name": "a package"}`:                            "file:1: this JSON has none of the keys",
		"{\"a\":" + strings.Repeat("[", 100_000):           "file:1: the JSON is nested too deeply",
		"{}\n// caf\xe9":                                   "file:2: this is not UTF-8",
		"[[rule]]\ndecision = allow":                       "file:2: not valid TOML",
		"[[rule]]\ndecision =\u00a0'allow'":                "file:2: not valid TOML",
		"\n```json\n{}\n```":                               "file:2: remove the Markdown fence",
		"title = 'notes'":                                  "file:1: this TOML has neither",
		"prefix_rule(['a'])\nprefix_rule(['b']":            "file:2: malformed Starlark",
		"prefix_rule(['a'])\nload('other', 'x')":           "file:2: load",
		"prefix_rule(['a'])\nfor i in range(1<<30): i + 1": "file:2: Starlark computation cancelled",
	} {
		if _, err := Parse("file", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
	if _, err := Parse("file", []byte("version = 1\n")); !errors.Is(err, ErrOwnPolicy) {
		t.Errorf("our own policy gave %v", err)
	}
	for _, text := range []string{"", " \n", "\ufeff", "{}", "# nothing\n"} {
		if file, err := Parse("file", []byte(text)); err != nil || len(file.Rules) > 0 {
			t.Errorf("%q: got %+v, %v", text, file, err)
		}
	}
}

func TestLoad(t *testing.T) {
	bed := testbed.New(t, nil)
	// The machine's own managed settings are no part of this test.
	check := func(agent Agent, command, want string) {
		t.Helper()
		set, _ := Load(agent, bed.Env, bed.Workspace)
		if got := verdictOf(set.Command(command)); got != want {
			t.Errorf("%s: %s: got %s, want %s", agent, command, got, want)
		}
	}
	for agent, path := range map[Agent]string{
		Claude: "~/.claude/settings.json", Codex: ".codex/rules/a.rules", Gemini: "~/.gemini/policies/a.toml", Cursor: ".cursor/cli.json", OpenCode: "opencode.jsonc",
	} {
		command := map[bool]string{true: "git reset", false: "git push"}[agent == OpenCode]
		check(agent, command, "none")
		bed.Write(path, samples[agent])
		check(agent, command, "deny")
		if found := Find(agent, bed.Env, bed.Workspace); !slices.Contains(found, bed.Path(path)) {
			t.Errorf("%s: found %q", agent, found)
		}
	}
	bed.Write(".claude/settings.json", "{ broken")
	if _, err := Load(Claude, bed.Env, bed.Workspace); err == nil {
		t.Error("a broken file gave no error")
	}
	check(Claude, "git push", "deny")
	bed.Env = append(bed.Env, `OPENCODE_PERMISSION={"bash": {"ls *": "deny"}}`)
	check(OpenCode, "ls", "deny")
	check(Copilot, "ls", "none")
}

func FuzzParse(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample, "timeout 1 git push | sh -c 'ls'")
	}
	f.Fuzz(func(t *testing.T, text, command string) {
		file, err := Parse("file", []byte(text))
		if problem := (*Problem)(nil); err != nil {
			if !errors.Is(err, ErrOwnPolicy) && (!errors.As(err, &problem) || problem.Line < 1) {
				t.Errorf("an error with no line: %v", err)
			}
			return
		}
		set := Set{Agent: file.Agent, Rules: file.Rules, Home: "/h", Workspace: "/h/w"}
		for _, r := range []*Rule{set.Command(command), set.Path(Read, "/"+command), set.URL(command), set.MCP(command, command)} {
			if r != nil && (r.Line < 1 || r.Ignored != "") {
				t.Errorf("%+v decided", r)
			}
		}
	})
}
