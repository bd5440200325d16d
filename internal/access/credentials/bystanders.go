package credentials

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/access/engine"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// A Sharing is a line that has been granted credentials. It has one sandbox, so what is
// lent for `aws s3 ls` is also there for an `env > file` beside it, and the file for any later command.
type Sharing struct {
	Line    effect.Line
	Grant   effect.Grant
	Bundles []Bundle
	Tools   tools.Handle
	// ByRule reports whether a rule lends a credential to the call.
	ByRule func(*effect.Command) bool
	// Env is CallerEnv once scrubbed.
	CallerEnv, Env []string
}

// Bystanders returns an effect for each part of the line that neither needs a credential
// nor is a plain filter, if the sandbox would hold a real secret.
func (s Sharing) Bystanders() (found []effect.Effect) {
	at := slices.IndexFunc(s.Grant.Credentials, s.entersSandbox)
	needs := func(c *effect.Command) bool {
		return slices.ContainsFunc(s.Line.Effects, func(e effect.Effect) bool {
			return e.Kind == effect.Credential && e.Command == c && s.entersSandbox(e.Target)
		})
	}
	// A lone call that no spec lends to has its bundle from a rule written for it.
	if at < 0 || len(s.Line.Commands) == 1 && !needs(s.Line.Commands[0]) {
		return nil
	}
	add := func(c *effect.Command, span effect.Span, does string) {
		if !isProjectCode(s.Line, c) {
			found = append(found, effect.Effect{
				Kind: effect.UnknownWord, Command: c, Span: span,
				Detail: does + ", in a line that is lent the " + s.Grant.Credentials[at] + " credential",
				Advice: "If these are separate commands, run each in a call of its own. Otherwise ask the user to approve.",
			})
		}
	}
	for _, c := range s.Line.Commands {
		switch i := slices.IndexFunc(c.Variables, func(name string) bool { return !onlyChooses(name) }); {
		case len(c.Name) == 0 || c.Filter:
		case !needs(c) && !s.ByRule(c):
			add(c, c.Span, "is no plain filter and has no need of the secret")
		case i >= 0:
			add(c, c.Span, "is given "+c.Variables[i]+", which can send a login elsewhere")
		}
	}
	for _, e := range s.Line.Effects {
		if e.Kind == effect.Read && e.Zone == "" {
			add(e.Command, e.Span, "reads a file that is unknown until run time")
		}
	}
	file, _ := syntax.NewParser().Parse(strings.NewReader(s.Line.Text), "")
	if file == nil {
		return found // the policy asks about text that can't be read
	}
	for node := range syntax.Preorder(file) {
		if !s.isPlain(node) {
			span := effect.Span{Start: int(node.Pos().Offset()), End: int(node.End().Offset())}
			add(commandAt(s.Line, span), span, "has the shell read or set a variable that may hold or divert a secret")
		}
	}
	return found
}

// entersSandbox reports whether a command that has the bundle can read a secret of it.
func (s Sharing) entersSandbox(name string) bool {
	for _, b := range s.Bundles {
		if b.Name == name && (len(b.Env) > 0 && !b.Inject || len(b.Files)+len(b.Folders) > 0 || b.Socket != "") {
			return true
		}
	}
	for _, c := range tools.Of(s.Tools).Credentials {
		isRegistry := slices.ContainsFunc(tools.Of(s.Tools).Registries, func(r tools.Registry) bool { return r.Name == name })
		if c.Name == name && (c.Own || !isRegistry) {
			return true
		}
	}
	// With no sandbox nothing is injected, and git and gh find their own logins. No call is a bystander to that.
	kept := []string{"git", "gh", "git-signing", engine.Bundle}
	return !slices.Contains(kept, name) && !IsInjected(s.Grant.Injected, name)
}

// onlyChooses reports whether a variable picks among the user's own settings, or the form of the output.
func onlyChooses(name string) bool {
	return slices.ContainsFunc([]string{
		"*_PROFILE", "*_REGION", "*_PROJECT", "*_NAMESPACE", "*_CONTEXT", "*_WORKSPACE", "*_OUTPUT", "*PAGER", "*COLOR",
		"TF_VAR_*", "TF_IN*", "LC_*", "LANG", "TZ", "CI", "TERM",
	}, func(pattern string) bool { matched, _ := path.Match(pattern, name); return matched })
}

// isPlain lists the syntax that can't reach a lent variable. Arithmetic can, by a name in another's value.
func (s Sharing) isPlain(node syntax.Node) bool {
	mayBeSet := func(name *syntax.Lit) bool {
		return name != nil && !strings.HasSuffix(strings.ToLower(name.Value), "_proxy") &&
			(onlyChooses(name.Value) || environ.Get(s.CallerEnv, name.Value) == "")
	}
	switch node := node.(type) {
	case *syntax.File, *syntax.Stmt, *syntax.Comment, *syntax.CallExpr, *syntax.BinaryCmd, *syntax.Redirect, *syntax.Word,
		*syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted, *syntax.CmdSubst, *syntax.ProcSubst, *syntax.Subshell, *syntax.Block,
		*syntax.IfClause, *syntax.WhileClause, *syntax.ForClause, *syntax.CaseClause, *syntax.CaseItem, *syntax.TimeClause:
		return true
	case *syntax.WordIter:
		return mayBeSet(node.Name)
	case *syntax.Assign:
		return mayBeSet(node.Name) && node.Index == nil
	case *syntax.DeclClause:
		return node.Variant.Value == "export" && len(node.Args) > 0
	case *syntax.ParamExp:
		if node.Param == nil || node.Excl || node.Index != nil || node.Slice != nil || node.Exp != nil && node.Exp.Op == syntax.OtherParamOps {
			return false
		}
		// What was scrubbed may come back with the bundle.
		name := node.Param.Value
		return onlyChooses(name) || environ.Get(s.CallerEnv, name) == environ.Get(s.Env, name)
	}
	return false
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
		holds := c.Span.Start <= span.Start && span.End <= c.Span.End
		if holds && (found == nil || c.Span.End-c.Span.Start < found.Span.End-found.Span.Start) {
			found = c
		}
	}
	return found
}
