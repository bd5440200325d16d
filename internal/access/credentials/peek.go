package credentials

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
)

// Peeks returns an effect for each place at which a line could see a secret of
// the bundles. A line has one sandbox, so what is lent for `npm whoami` is also
// there for an `env > file` beside it, and the file for any later command.
// Env is callerEnv once scrubbed.
func Peeks(line effect.Line, bundles, callerEnv, env []string) []effect.Effect {
	// A lone call that no spec lends to has its bundle from a rule written for it.
	if len(bundles) == 0 || len(line.Commands) == 1 && !slices.ContainsFunc(line.Effects, func(e effect.Effect) bool { return e.Kind == effect.Credential }) {
		return nil
	}
	// Keys stay outside the sandbox. Git's password does too, until git sends it.
	sent := slices.DeleteFunc(slices.Clone(bundles), func(bundle string) bool {
		return bundle == "git-signing" || bundle == "container-reads" || bundle == "ssh"
	})
	inside := slices.DeleteFunc(slices.Clone(sent), func(bundle string) bool { return bundle == "git" })
	if len(sent) == 0 {
		return nil
	}
	s := peekSearch{line: line, bundle: slices.Concat(inside, sent)[0], callerEnv: callerEnv, env: env}
	s.inEnvironment = len(inside) > 1 || len(inside) == 1 && (inside[0] != "gh" || !onlyGhNeedsToken(line))
	for _, e := range line.Effects {
		if len(inside) > 0 && e.Kind == effect.Read && e.Zone == "" {
			s.add(e.Command, e.Span, "reads a file that is unknown until run time")
		}
	}
	if s.inEnvironment || strings.Contains(line.Text, "=") {
		s.searchLine()
	}
	return s.found
}

type peekSearch struct {
	line           effect.Line
	bundle         string
	callerEnv, env []string
	// inEnvironment is set where a secret is lent as a variable.
	inEnvironment bool
	found         []effect.Effect
}

func (s *peekSearch) add(c *effect.Command, span effect.Span, does string) {
	if !isProjectCode(s.line, c) {
		s.found = append(s.found, effect.Effect{
			Kind: effect.UnknownWord, Command: c, Span: span, Detail: does + ", in a line that is lent the " + s.bundle + " credential",
			Advice: "If these are separate commands, run each in a call of its own. Otherwise ask the user to approve.",
		})
	}
}

func (s *peekSearch) searchLine() {
	s.searchText(s.line.Text, func(span effect.Span, does string) { s.add(commandAt(s.line, span), span, does) })
	for _, c := range s.line.Commands {
		if len(c.Name) == 0 {
			continue
		}
		found := func(_ effect.Span, does string) { s.add(c, c.Span, does) }
		for _, name := range settingsOf(c) {
			if divertsLogin(name) {
				found(c.Span, diverts(name))
			}
		}
		if s.inEnvironment && showsEnvironment(s.line, c) {
			found(c.Span, "can read the environment")
		}
		// Aliases, shells and eval have text that the line doesn't show as code.
		if c.Parent != nil {
			s.searchText(c.Text, found)
		}
		if slices.Contains([]string{"eval", "trap", "bash", "sh", "dash", "zsh"}, filepath.Base(c.Name[0])) {
			var words []string
			for _, argument := range slices.Concat(valuesOf(c, "-c"), c.Operands) {
				words = append(words, argument.Text)
			}
			s.searchText(strings.Join(words, " "), found)
		}
	}
}

// searchText finds where the shell itself reads a variable that may be lent, or sets one that diverts a login.
func (s *peekSearch) searchText(text string, found func(span effect.Span, does string)) {
	file, _ := syntax.NewParser().Parse(strings.NewReader(text), "") // the policy asks about text that can't be read
	if file == nil {
		return
	}
	for node := range syntax.Preorder(file) {
		span := effect.Span{Start: int(node.Pos().Offset()), End: int(node.End().Offset())}
		if assign, ok := node.(*syntax.Assign); ok && assign.Name != nil && divertsLogin(assign.Name.Value) {
			found(span, diverts(assign.Name.Value))
		}
		if !s.inEnvironment {
			continue
		}
		switch node := node.(type) {
		case *syntax.ParamExp:
			if node.Param != nil && (node.Excl && node.Index == nil || s.mayBeLent(node.Param.Value)) {
				found(span, "expands a variable that may hold a secret")
			}
		case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause:
			for inner := range syntax.Preorder(node) {
				if name, ok := inner.(*syntax.Lit); ok && s.mayBeLent(name.Value) {
					found(span, "expands a variable that may hold a secret")
				}
			}
		case *syntax.DeclClause:
			if listsVariables(node) {
				found(span, "can read the environment")
			}
		}
	}
}

// mayBeLent reports whether a variable was scrubbed, and so could come back with a bundle.
func (s *peekSearch) mayBeLent(name string) bool {
	return name == "GH_TOKEN" || name == "GH_ENTERPRISE_TOKEN" ||
		environ.Get(s.callerEnv, name) != environ.Get(s.env, name) && !strings.HasSuffix(name, "_PROFILE") && !strings.HasSuffix(name, "_REGION")
}

// isProjectCode reports whether c is, or is called by, code that the policy has judged as such.
func isProjectCode(line effect.Line, c *effect.Command) bool {
	for ; c != nil; c = c.Parent {
		if slices.ContainsFunc(line.Effects, func(e effect.Effect) bool { return e.Kind == effect.ProjectCode && e.Command == c }) {
			return true
		}
	}
	return false
}

// commandAt returns the shortest call that holds the span, or nil.
func commandAt(line effect.Line, span effect.Span) (found *effect.Command) {
	for _, c := range line.Commands {
		if c.Span.Start <= span.Start && span.End <= c.Span.End && (found == nil || c.Span.End-c.Span.Start < found.Span.End-found.Span.Start) {
			found = c
		}
	}
	return found
}
