package allowlist_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/testkit/judge"
)

var oracleLines = flag.Int("oracle-lines", 400, "how many generated lines to run in bash")

// A generator makes lines that only ever call the recorder, `rec`.
type generator struct {
	*rand.Rand
	names int
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) name() string {
	g.names++
	return fmt.Sprint("n", g.names)
}

func singleQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// quoted writes text as one word, in a random form.
func (g *generator) quoted(text string) string {
	switch g.IntN(5) {
	case 0:
		return `"` + regexp.MustCompile("[$`\"\\\\]").ReplaceAllString(text, `\$0`) + `"`
	case 1:
		return "$'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "e", `\x65`).Replace(text) + "'"
	case 2:
		return strings.ReplaceAll(regexp.MustCompile(`[^a-df-z0-9\n]`).ReplaceAllString(text, `\$0`), "\n", "'\n'")
	case 3:
		if cut := g.IntN(len(text)); cut > 0 {
			return g.quoted(text[:cut]) + pick(g, "", `""`, "\\\n") + g.quoted(text[cut:])
		}
	}
	return singleQuote(text)
}

func (g *generator) call() string {
	value, variable := g.name()+pick(g, "", " b", ";c", "'d", `"e`, "$f", `\g`, "#h", "{i,j}", "~"), g.name()
	program := pick(g, "rec", "rec", g.quoted("rec"), "$(echo rec)", "{rec,k}")
	switch g.IntN(8) {
	case 0:
		return fmt.Sprintf(`{ %s=%s; %s "$%[1]s" ${%[1]s}x; }`, variable, g.quoted(value), program)
	case 1:
		return fmt.Sprintf(`for %s in %s l; do %s "${%[1]s%%b}" "${%[1]s:-m}"; done`, variable, g.quoted(value), program)
	case 2:
		return fmt.Sprintf(`{ %s=(rec %s); "${%[1]s[@]}"; }`, variable, g.quoted(value))
	case 3:
		return fmt.Sprintf(`{ set -- %s o; shift %d; %s "$@"; }`, g.quoted(value), g.IntN(2), program)
	}
	return g.wrapped(program + " " + g.quoted(value))
}

// wrapped puts programs that run their arguments around a simple call.
func (g *generator) wrapped(call string) string {
	for g.IntN(3) == 0 {
		call = pick(g, "env ", "env -u X A=1 ", "env -- ", "timeout 9 ", "timeout -k1 -sINT 9 ", "nice -n 1 ", "nice -1 ", "nohup ", "stdbuf -oL ") + call
	}
	switch g.IntN(12) {
	case 0:
		return "find . -maxdepth 0 -exec " + call + ` \;`
	case 1:
		return "{ echo p | xargs " + call + "; }"
	case 2:
		return "(exec " + call + ")"
	case 3:
		return pick(g, "command ", "A=1 ", "2>/dev/null ", "command -- ") + call
	}
	return call
}

// nested puts a command inside one more shell form, all of which run it.
func (g *generator) nested(inner string) string {
	name := g.name()
	forms := []func() string{
		func() string { return "( " + inner + "\n)" },
		func() string { return "{ true && " + inner + "\n}" },
		func() string { return "{ false || " + inner + "\n}" },
		func() string { return "{ " + inner + " | cat\n}" },
		func() string { return "{ { " + inner + "\n} & wait; }" },
		func() string { return "{ " + pick(g, "! ", "time ", "time -p ", "time -- ") + inner + "\n}" },
		func() string { return "if " + inner + "\nthen :; fi" },
		func() string { return "if false; then :; else " + inner + "\nfi" },
		func() string { return "while :; do " + inner + "\nbreak; done" },
		func() string { return "case a in b) ;; a) " + inner + "\n;; esac" },
		func() string { return "{ " + name + "() { " + inner + "\n}; " + name + "; }" },
		func() string { return `: "$( ` + inner + "\n)\"" },
		func() string { return ": ${unset:-$( " + inner + "\n)}" },
		func() string { return ": $(( $( " + inner + "\n) + 1 ))" },
		func() string { return "[[ -n $( " + inner + "\n) ]]" },
		func() string { return name + "=$( " + inner + "\n)" },
		func() string { return "cat <( " + inner + "\n)" },
		func() string { return ": `" + regexp.MustCompile("[$`\\\\]").ReplaceAllString(inner, `\$0`) + "`" },
		func() string { return "{ cat <<" + name + "\n$( " + inner + "\n)\n" + name + "\n}" },
		func() string { return "{ bash <<'" + name + "'\n" + inner + "\n" + name + "\n}" },
		func() string { return "bash <<< " + g.quoted(inner) },
		func() string { return "{ printf %s " + g.quoted(inner) + " | bash; }" },
		func() string { return "eval " + g.quoted(inner) },
		func() string { return "{ " + name + "=" + g.quoted(inner) + `; eval "$` + name + `"; }` },
		func() string { return "(trap " + g.quoted(inner) + " EXIT)" },
		func() string { return g.wrapped("bash " + pick(g, "-c ", "-uc -- ", "+e -c ") + g.quoted(inner)) },
		func() string { return `bash -c 'eval "$1"' _ ` + g.quoted(inner) },
		func() string { return "git -c " + g.quoted("alias.x=!bash -c "+singleQuote(inner)) + " x" },
		func() string { return "{ cat > /tmp/absent/" + name + " </dev/null; " + inner + "\n}" },
	}
	return pick(g, forms...)()
}

func (g *generator) line(inner string) string {
	for range g.IntN(4) {
		inner = g.nested(inner)
	}
	return inner
}

func TestEveryCallOfBashIsPredictedOrMarked(t *testing.T) {
	j := judge.New(t, map[string]string{"~/bin/rec": "#!/bin/sh\nIFS='|'\nprintf '%s\\0' \"$*\" >> \"$HOME/log\"\n"})
	env := append(slices.Clone(j.Env), "PATH="+j.Path("~/bin")+":"+os.Getenv("PATH"))
	made, marked := 0, 0
	for seed := range *oracleLines {
		g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
		text := g.line(g.call())
		j.Write("~/log", "")
		cmd := exec.Command("bash", "-c", text)
		cmd.Dir, cmd.Env = j.Workspace, env
		_, _ = cmd.CombinedOutput()
		log, err := os.ReadFile(j.Path("~/log"))
		if err != nil {
			t.Fatal(err)
		}
		line := j.Analyze(text)
		unknown := slices.ContainsFunc(line.Effects, func(e effect.Effect) bool { return e.Kind == effect.UnknownWord || e.Kind == effect.Unreadable })
		for call := range strings.FieldsFuncSeq(string(log), func(r rune) bool { return r == 0 }) {
			made++
			switch {
			case slices.ContainsFunc(line.Commands, func(c *effect.Command) bool { return predicts(c, call) }):
			case unknown:
				marked++
			default:
				t.Errorf("seed %d: bash called rec %q, which was not predicted, in:\n%s", seed, call, text)
			}
		}
	}
	t.Logf("bash made %d calls; %d of them were only marked as unknown", made, marked)
	if made < *oracleLines*9/10 || marked > made/10 {
		t.Errorf("with %d calls, and %d of them only marked, the test shows little", made, marked)
	}
}

func predicts(command *effect.Command, call string) bool {
	var arguments []string
	for _, operand := range command.Operands {
		if operand.Unknown {
			arguments = append(arguments, ".*")
		} else {
			arguments = append(arguments, regexp.QuoteMeta(operand.Text))
		}
	}
	return command.Name[0] == "rec" && regexp.MustCompile(`(?s)^`+strings.Join(arguments, `\|`)+`$`).MatchString(call)
}

// These lines are only judged.
func TestWrappingNeverLoosensAVerdict(t *testing.T) {
	j := judge.New(t, nil)
	commands := []string{
		"git push", "git reset --hard", "git undo", "npm run list", "rm -rf src", "cat .env", "frobnicate now", "curl https://example.com",
		"tee .git/hooks/pre-commit", "cat elsewhere/notes.txt", "npm install left-pad", "docker rm web", "chmod 777 README.md",
		"rm -rf " + j.Home, "sudo id", "cat " + j.Path("~/.ssh/id_ed25519"), "gatekeeper trust", "curl 169.254.169.254",
	}
	for seed := range 4000 {
		g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 2))}
		command := pick(g, commands...)
		text := g.line(g.wrapped(command))
		bare, wrapped := j.Decide(command), j.Decide(text)
		if bare.Verdict == effect.Allow {
			t.Fatalf("%q is allowed by itself", command)
		}
		// Text that can't be read asks, whatever is in it.
		unreadable := slices.ContainsFunc(wrapped.Reasons, func(r effect.Reason) bool { return r.Effect == effect.Unreadable })
		if wrapped.Verdict > bare.Verdict && !unreadable {
			t.Errorf("seed %d: %q is %v, but %v in:\n%s", seed, command, bare.Verdict, wrapped.Verdict, text)
		}
	}
}
