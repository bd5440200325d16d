package agentrules

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/gatekeeper/gatekeeper/effect"
)

const (
	maxStarlarkSteps = 1_000_000
	maxCodexRules    = 20_000
)

// parseCodex evaluates a .rules file. Starlark can reach nothing outside itself.
func (f *File) parseCodex(text string) error {
	f.Agent = Codex
	programPaths := map[string][]string{}
	functions := starlark.StringDict{}
	define := func(name string, call func(line int, args starlark.Tuple, kwargs []starlark.Tuple) error) {
		functions[name] = starlark.NewBuiltin(name, func(t *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
			line := int(t.CallFrame(t.CallStackDepth() - 1).Pos.Line)
			if err := call(line, args, kwargs); err != nil {
				f.problem(line, name, err.Error()+"; Codex refuses the whole file")
			}
			return starlark.None, nil
		})
	}
	define("prefix_rule", f.addPrefixRule)
	define("network_rule", f.addNetworkRule)
	define("host_executable", func(_ int, args starlark.Tuple, kwargs []starlark.Tuple) (err error) {
		var name string
		var paths *starlark.List
		if err = starlark.UnpackArgs("host_executable", args, kwargs, "name", &name, "paths", &paths); err == nil {
			programPaths[name], err = stringsIn(paths)
		}
		return err
	})
	thread := &starlark.Thread{Print: func(*starlark.Thread, string) {}}
	thread.SetMaxExecutionSteps(maxStarlarkSteps)
	options := &syntax.FileOptions{TopLevelControl: true, GlobalReassign: true}
	if _, err := starlark.ExecFileOptions(options, thread, f.Path, withoutFStrings(text), functions); err != nil {
		return f.starlarkError(err)
	}
	for _, r := range f.Rules {
		if r.Tool == Shell {
			r.programPaths = programPaths[r.Words[0]]
		}
	}
	return nil
}

func (f *File) starlarkError(err error) error {
	var parsing syntax.Error
	var naming resolve.ErrorList
	var running *starlark.EvalError
	switch {
	case errors.As(err, &parsing):
		return f.fail(int(parsing.Pos.Line), "malformed Starlark: "+parsing.Msg)
	case errors.As(err, &naming):
		return f.fail(int(naming[0].Pos.Line), naming[0].Msg)
	case errors.As(err, &running) && len(running.CallStack) > 0:
		return f.fail(max(1, int(running.CallStack[0].Pos.Line)), running.Msg)
	}
	return f.fail(1, err.Error())
}

func (f *File) addPrefixRule(line int, args starlark.Tuple, kwargs []starlark.Tuple) error {
	var pattern, match, notMatch *starlark.List
	decision, advice := "allow", ""
	err := starlark.UnpackArgs("prefix_rule", args, kwargs,
		"pattern", &pattern, "decision??", &decision, "match??", &match, "not_match??", &notMatch, "justification??", &advice)
	if err != nil {
		return err
	}
	verdict, err := codexVerdict(decision)
	if err != nil {
		return err
	}
	if advice != "" && strings.TrimSpace(advice) == "" {
		return errors.New("the justification is blank")
	}
	prefixes, err := expandPattern(pattern, maxCodexRules-len(f.Rules))
	if err != nil {
		return err
	}
	for _, words := range prefixes {
		f.add(Rule{Verdict: verdict, Tool: Shell, Text: spellCodex(words, verdict), Line: line,
			Pattern: JoinWords(words) + " *", Words: words, Prefix: true, Advice: advice})
	}
	return errors.Join(checkExamples(match, prefixes, true), checkExamples(notMatch, prefixes, false))
}

func expandPattern(pattern *starlark.List, room int) ([][]string, error) {
	if pattern.Len() == 0 {
		return nil, errors.New("the pattern is empty")
	}
	prefixes := [][]string{nil}
	for element := range pattern.Elements() {
		alternatives, ok := element.(*starlark.List)
		if !ok {
			alternatives = starlark.NewList([]starlark.Value{element})
		}
		words, err := stringsIn(alternatives)
		switch {
		case err != nil:
			return nil, err
		case len(words) == 0:
			return nil, errors.New("a list of alternatives is empty")
		case len(prefixes)*len(words) > room || pattern.Len() > 200:
			return nil, fmt.Errorf("the patterns are too long, or expand to more than %d rules", maxCodexRules)
		}
		var longer [][]string
		for _, prefix := range prefixes {
			for _, word := range words {
				longer = append(longer, append(slices.Clip(prefix), word))
			}
		}
		prefixes = longer
	}
	return prefixes, nil
}

func checkExamples(examples *starlark.List, prefixes [][]string, want bool) error {
	if examples == nil {
		return nil
	}
	for example := range examples.Elements() {
		var words []string
		if list, ok := example.(*starlark.List); ok {
			words, _ = stringsIn(list)
		} else if text, ok := starlark.AsString(example); ok {
			calls, plain := splitCommands(text)
			if !plain || len(calls) != 1 {
				continue // Codex splits this without reading it as shell
			}
			words = calls[0].words
		}
		matches := slices.ContainsFunc(prefixes, func(prefix []string) bool { return (&Rule{Words: prefix}).matchesWords(words) })
		if matches != want {
			return fmt.Errorf("the example %s contradicts its pattern", example)
		}
	}
	return nil
}

func (f *File) addNetworkRule(line int, args starlark.Tuple, kwargs []starlark.Tuple) error {
	var host, protocol, decision, advice string
	err := starlark.UnpackArgs("network_rule", args, kwargs, "host", &host, "protocol", &protocol, "decision", &decision, "justification??", &advice)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("network_rule(host=%q, protocol=%q, decision=%q)", host, protocol, decision)
	if decision == "deny" {
		decision = "forbidden"
	}
	if host == "" || strings.Contains(host, "*") {
		return errors.New("a network rule must name one host")
	}
	verdict, err := codexVerdict(decision)
	if err == nil {
		f.add(Rule{Verdict: verdict, Tool: Fetch, Text: text, Line: line, Pattern: host, Advice: advice})
	}
	return err
}

// codexDecisions is indexed by verdict.
var codexDecisions = [...]string{effect.Deny: "forbidden", effect.Ask: "prompt", effect.Allow: "allow"}

func codexVerdict(decision string) (effect.Verdict, error) {
	if i := slices.Index(codexDecisions[:], decision); i >= 0 {
		return effect.Verdict(i), nil
	}
	return effect.Deny, fmt.Errorf(`unknown decision %q (use "allow", "prompt" or "forbidden")`, decision)
}

func spellCodex(words []string, verdict effect.Verdict) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = strconv.Quote(word)
	}
	return fmt.Sprintf("prefix_rule(pattern=[%s], decision=%q)", strings.Join(quoted, ", "), codexDecisions[verdict])
}

func stringsIn(list *starlark.List) ([]string, error) {
	words := []string{}
	for element := range list.Elements() {
		word, ok := starlark.AsString(element)
		if !ok {
			return nil, fmt.Errorf("%s is not a string", element)
		}
		words = append(words, word)
	}
	return words, nil
}
