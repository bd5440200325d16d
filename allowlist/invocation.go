package allowlist

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

type word = shellparse.Word

const (
	anything = shellparse.Anything
	token    = shellparse.Token
)

// A frame is what a call inherits from the wrappers and scripts around it.
type frame struct {
	dir   string
	env   []shellparse.Variable
	stdin *word
	// stdinFile is the file that a redirect opens as standard input.
	stdinFile *word
	// call is the shell's call that this is part of.
	call   *shellparse.Call
	parent *effect.Command
	// source is the shell text that words' spans refer to.
	source string
	// pinned is the span of all that happens here, once that is not in the line's own text.
	pinned *effect.Span
	// inProject is set inside project code, where what can't be read is
	// contained, and so asks nothing.
	inProject bool
	// typedAt is the depth of a call that is project code, yet stands in the line itself, as after npx.
	typedAt int
	// installing is set inside the scripts that a package manager runs by itself.
	installing bool
	depth      int
}

// An invocation is one call, read by its program's spec.
type invocation struct {
	*analysis
	frame
	command *effect.Command
	args    []word

	// tables holds the program's table and then each subcommand's.
	tables   []*table
	flags    []givenFlag
	operands []word
	// dashes is the number of operands before a --, or -1.
	dashes int
	// stray is an unknown word that could turn out to be a flag.
	stray *word
	// unread holds the flags and subcommands that the spec doesn't know.
	unread []word

	roles   operandRoles
	pending []pendingEffects
	// firstEffect is where this call's effects start in the line's list.
	firstEffect int
	hasProgram  bool
	printsSetup bool
	git         *gitCall
}

type givenFlag struct {
	spec   *flagSpec
	word   word
	values []word
	// doubtful is set for a flag that may not be in force: negated, ambiguous or set to false.
	doubtful bool
	// foreign is set for a flag of the program that means something else to its subcommand, as git's -C does.
	foreign bool
	raises  bool
}

// begin records a call that happens in f.
func (a *analysis) begin(f frame, args []word) *invocation {
	in := &invocation{analysis: a, frame: f, args: args, dashes: -1, firstEffect: len(a.line.Effects)}
	in.command = &effect.Command{Parent: f.parent, Text: f.render(args)}
	in.command.Label = in.command.Text
	if len(args) > 0 {
		in.command.Span = f.spanOf(effect.Span{Start: args[0].Span.Start, End: max(args[0].Span.End, args[len(args)-1].Span.End)})
		a.line.Commands = append(a.line.Commands, in.command)
	}
	return in
}

func (f *frame) spanOf(span effect.Span) effect.Span {
	switch {
	case f.pinned != nil:
		return *f.pinned
	case span.End == 0 && f.call != nil:
		return f.call.Span
	}
	return span
}

// inner returns the frame of a call that this one makes from its own arguments.
func (in *invocation) inner() frame {
	f := in.frame
	f.parent = in.command
	f.depth++
	return f
}

// elsewhere returns the frame of a call whose text is not in the line, but named by a word of it.
func (in *invocation) elsewhere(by word) frame {
	f := in.inner()
	f.pinned, f.source = new(in.spanAt(by)), ""
	return f
}

// step adds a link to the chain that is no command, such as the name of a script.
func (f frame) step(label string) frame {
	f.parent = &effect.Command{Label: label, Parent: f.parent, Span: f.spanOf(effect.Span{})}
	return f
}

func (in *invocation) spanAt(at word) effect.Span {
	if at.Span.End == 0 {
		return in.command.Span
	}
	return in.spanOf(at.Span)
}

// emit adds an effect. The zero word stands for the whole call.
func (in *invocation) emit(e effect.Effect, at word) {
	if in.inProject {
		unresolved := e.Zone == "" && (e.Kind == effect.Delete || e.Kind == effect.Connect)
		if unresolved || e.Kind == effect.UnknownProgram || e.Kind == effect.UnknownWord {
			return
		}
	}
	in.record(e, at)
}

func (in *invocation) record(e effect.Effect, at word) {
	e.Command, e.Span = in.command, in.spanAt(at)
	in.line.Effects = append(in.line.Effects, e)
}

func (in *invocation) projectCode(name string, at word) {
	in.emit(effect.Effect{Kind: effect.ProjectCode, Target: name, Detail: "runs project code"}, at)
}

// latentCode notes a word that only runs code if its unknown value is crafted to.
func (in *invocation) latentCode(at word) {
	in.latent = append(in.latent, effect.Effect{
		Kind: effect.ProjectCode, Target: in.show(at), Detail: "could be made to run code by a value that is unknown until run time",
		Command: in.command, Span: in.spanAt(at),
	})
	in.emit(effect.Effect{Kind: effect.Read, Detail: "has an argument that is unknown until run time"}, at)
}

func (in *invocation) unknownWord(at word, detail string) {
	target, _, _ := strings.Cut(in.show(at), "=")
	in.emit(effect.Effect{Kind: effect.UnknownWord, Target: target, Detail: detail}, at)
}

func (in *invocation) table() *table { return in.tables[len(in.tables)-1] }

// flag returns the last use of a flag, by any of its names.
func (in *invocation) flag(name string) *givenFlag {
	for i := len(in.flags) - 1; i >= 0; i-- {
		if slices.Contains(in.flags[i].spec.names, name) {
			return &in.flags[i]
		}
	}
	return nil
}

func (in *invocation) given(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return in.flag(name) != nil })
}

// surely reports whether one of the flags is given and in force.
func (in *invocation) surely(names ...string) bool {
	return in.stray == nil && slices.ContainsFunc(names, func(name string) bool {
		flag := in.flag(name)
		return flag != nil && !flag.doubtful
	})
}

// values returns the values of every use of a flag.
func (in *invocation) values(name string) (values []word) {
	for _, flag := range in.flags {
		if slices.Contains(flag.spec.names, name) {
			values = append(values, flag.values...)
		}
	}
	return values
}

// variable returns a variable that the line sets, else one of the site's environment.
func (f *frame) variable(site *Site, name string) (string, bool) {
	for _, v := range slices.Backward(f.env) {
		if v.Name == name {
			return plain(v.Value), true
		}
	}
	return environ.Lookup(site.Env, name)
}
