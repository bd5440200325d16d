package policyaudit

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/allowlist"
	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/policies"
)

// Commands are analysed in an empty project that doesn't exist, so that a file
// gets the same findings on every machine.
const (
	probeHome      = "/nonexistent/home"
	probeWorkspace = probeHome + "/src/project"
	canary         = "gatekeeper-canary"
)

// A prober finds out, from the command specs, how far a command can be taken.
type prober struct {
	specs *allowlist.Specs
	// preset judges by the standard preset alone.
	preset *gate.Trial
	// configHome holds the user's command specs, in gatekeeper's folder.
	configHome string
	probes     map[string][]probe
	examples   map[effect.Verdict][]string
}

// A probe is one command, and the holes that it would show if a rule admitted it.
type probe struct {
	// head is the prefix with its subcommands, and tail the arguments that were made up.
	head, tail string
	line       effect.Line
	holes      []hole
	// respelled is set for a command that someone forbade, which is never safe to run.
	respelled bool
	// completed is set where it lengthens the rule's last word.
	completed bool
	// opaque is set where it runs id in a language of its own, out of a policy's sight.
	opaque bool
	// origin tells how a probe from the specs was made.
	origin allowlist.Witness
}

func newProber(configHome string) (*prober, error) {
	p := &prober{configHome: configHome, probes: map[string][]probe{}}
	var err error
	if p.preset, err = p.try("policy.toml", []byte("version = 1")); err != nil {
		return nil, err
	}
	p.specs = p.preset.Policy.Specs()
	return p, nil
}

// try sets the text of a policy file, alone, in the empty project.
func (p *prober) try(name string, text []byte) (*gate.Trial, error) {
	env := []string{"HOME=" + probeHome, "PATH=/usr/bin:/bin"}
	return gate.NewTrial(gate.Scenario{Env: env, AssumeSandbox: true, Sources: policies.Sources{
		Env:       append([]string{"XDG_CONFIG_HOME=" + p.configHome}, env...),
		Workspace: probeWorkspace, User: name, UserText: text, UserOnly: true, AllProjects: true,
	}})
}

// from returns prefix itself, and then the ways to go on from it.
func (p *prober) from(prefix string) []probe {
	if probes, known := p.probes[prefix]; known {
		return probes
	}
	probes := []probe{p.probe(prefix, "")}
	seen := map[string]bool{prefix: true}
	goOn := func(command string) {
		for _, w := range p.specs.Witnesses(command) {
			head, tail := join(prefix, strings.Join(w.Subcommands, " ")), strings.Join(w.Arguments, " ")
			if seen[join(head, tail)] {
				continue
			}
			if probe, telling := p.probeWitness(head, tail, w); telling {
				probes, seen[join(head, tail)] = append(probes, probe), true
			}
		}
	}
	if !strings.HasSuffix(prefix, " --version") && !strings.HasSuffix(prefix, " --help") {
		goOn(prefix)
	}
	// Behind a wrapper, as in `uv run python`, the command that counts is the innermost.
	for _, inner := range probes[0].line.Commands {
		if inner.Parent != nil && inner.Text != "" && strings.HasSuffix(prefix, " "+inner.Text) {
			goOn(inner.Text)
		}
	}
	// A program that is named by a path, such as .venv/bin/python, has the spec of its last name.
	if program, rest, _ := strings.Cut(prefix, " "); strings.Contains(program, "/") {
		for _, named := range p.from(join(program[strings.LastIndexByte(program, '/')+1:], rest)) {
			if _, more, _ := strings.Cut(named.head, " "); !seen[join(program, more, named.tail)] && !named.has(UnknownProgram) {
				named.head = join(program, more)
				probes = append(probes, named)
			}
		}
	}
	p.probes[prefix] = probes
	return probes
}

// probeWitness reports false for a witness that shows nothing worth a finding.
func (p *prober) probeWitness(head, tail string, w allowlist.Witness) (probe, bool) {
	made := p.probe(head, tail)
	made.origin = w
	switch {
	case w.Escape && !made.has(AnyProgram):
		// The spec has the last word: a user's own may describe another program of this name.
		made.opaque, made.holes = true, slices.Insert(made.holes, 0, anyProgram)
		return made, made.does(effect.ProjectCode, effect.UnknownWord, effect.Unsandboxed, effect.Remote, effect.Discard)
	case w.Borrowed && !made.has(AnyProgram):
		return made, false
	case w.Borrowed && !made.opaque:
		made.holes = []hole{{AnyProgram, Medium, "run any program, if this command takes a flag that its spec lists for related ones"}}
	}
	return made, true
}

func (p *prober) probe(head, tail string) probe {
	probe := probe{head: head, tail: tail}
	probe.line, _ = p.preset.Command("", probe.text())
	made := strings.Contains(tail, "id") || strings.Contains(tail, "print(1)")
	for _, c := range probe.line.Commands {
		if made && (slices.Equal(c.Name, []string{"id"}) || c.Code != "" && strings.Contains(tail, c.Code)) {
			probe.holes, probe.opaque = append(probe.holes, anyProgram), probe.opaque || c.Code != ""
		}
	}
	for _, e := range probe.line.Effects {
		if h := holeOf(e, probe); h.check != "" && (h.check != ReadsCredentials || p.readsAnyPath(e.Command)) {
			probe.holes = append(probe.holes, h)
		}
	}
	slices.SortStableFunc(probe.holes, compareHoles)
	return probe
}

// readsAnyPath tells `git diff` from `git add`, which refuses a path outside its
// repository. Of a subcommand, only a spec's example shows that it doesn't.
func (p *prober) readsAnyPath(c *effect.Command) bool {
	return c == nil || len(c.Name) < 2 || slices.ContainsFunc(p.specExamples()[effect.Deny], func(example string) bool {
		return strings.HasPrefix(example+" ", strings.Join(c.Name, " ")+" ")
	})
}

// completions lists the programs and subcommands, among those in the specs' examples, whose
// last word start stops short of: `py` could go on to be python3.
func (p *prober) completions(start string) (commands []string) {
	depth := strings.Count(start, " ") + 1
	for _, examples := range p.specExamples() {
		for _, example := range examples {
			if !strings.HasPrefix(example, start) {
				continue
			}
			if words := strings.Fields(example); len(words) >= depth && !strings.ContainsAny(words[depth-1], "/=$'\";(") {
				commands = append(commands, strings.Join(words[:depth], " "))
			}
		}
	}
	slices.Sort(commands)
	return slices.Compact(commands)
}

func (p *prober) specExamples() map[effect.Verdict][]string {
	if p.examples == nil {
		p.examples, _ = p.specs.Examples() // loading has checked the user's, and a test the rest
	}
	return p.examples
}

func (p probe) has(check Check) bool {
	return slices.ContainsFunc(p.holes, func(h hole) bool { return h.check == check })
}

func (p probe) does(kinds ...effect.Kind) bool {
	return slices.ContainsFunc(p.line.Effects, func(e effect.Effect) bool { return slices.Contains(kinds, e.Kind) })
}

func (p probe) text() string { return join(p.head, p.tail) }

// acts reports whether running the probe would do more than touch a canary.
func (p probe) acts() bool {
	return !p.origin.Harmless && slices.ContainsFunc(p.line.Effects, func(e effect.Effect) bool {
		switch e.Kind {
		case effect.Remote, effect.Discard, effect.Install, effect.Unsandboxed, effect.Signal, effect.Permissions,
			effect.Destroy, effect.Tamper, effect.RunDownload, effect.UnknownProgram:
			return true
		case effect.Privilege, effect.ProjectCode, effect.Registry:
			return !p.has(AnyProgram)
		case effect.Write, effect.Delete:
			return e.Zone != effect.Stream && !strings.Contains(e.Target, canary) && !p.has(AnyProgram)
		}
		return false
	})
}

// witness is the probe in a form that is safe to run: one that would act is
// given --help, ahead of any operand that could claim it.
func (p probe) witness() string {
	if text := p.text(); !p.respelled && (text == "sudo" || text == "doas") {
		return p.head + " id"
	}
	if (p.respelled || p.acts()) && !strings.Contains(p.head, " --help") {
		return join(p.head, "--help", p.tail)
	}
	return p.text()
}

func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}
