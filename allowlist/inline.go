package allowlist

import (
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/action"
	"github.com/gatekeeper/gatekeeper/internal/lang/awk"
	"github.com/gatekeeper/gatekeeper/internal/lang/inline"
	"github.com/gatekeeper/gatekeeper/internal/lang/sed"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// interpretStdin deals with an interpreter that is given no program, and so reads one.
func (in *invocation) interpretStdin() {
	switch {
	case in.hasProgram:
	case in.stdinFile != nil:
		in.apply(roleScript, *in.stdinFile)
	case in.stdin != nil:
		in.command.Code = in.argument(*in.stdin).Text
		if in.stdin.Kind == shellparse.Unknown {
			in.command.Code = strings.NewReplacer(anything, unknownVariable, token, "0").Replace(in.stdin.Text)
		}
		in.inlineCode(*in.stdin)
	default:
		in.projectCode(in.command.Name[0], word{})
	}
}

func (in *invocation) inlineCode(code word) {
	in.projectCode("inline code", code)
	in.checkPathArguments([]word{part(code, in.dir)})
	if in.command.Code == "" {
		in.command.Code = in.argument(code).Text
	}
	// Quoted output of a download is data; as the whole program, it is code.
	if strings.TrimSpace(code.Text) != anything || !in.runsDownload(code) {
		in.scanCode(code)
	}
}

// scanCode judges the literal commands, paths and URLs in a program. The sandbox holds the rest.
func (in *invocation) scanCode(code word) {
	f := in.elsewhere(code)
	f.inProject, f.stdin = true, nil
	in.perform(f, code, inline.Read(plain(code), in.command.Name[0], in.site.Paths.Home()))
}

// textProgram judges a program in sed or awk.
func (in *invocation) textProgram(language role, program word) {
	if opaque(program) {
		in.latentCode(program)
	}
	if language == "sed" {
		in.perform(in.elsewhere(program), program, sed.Read(concrete(plain(program))))
	} else {
		in.perform(in.elsewhere(program), program, awk.Read(plain(program)))
	}
}

// perform turns what a program does into effects. The commands that it starts run in f.
func (in *invocation) perform(f frame, program word, actions []action.Action) {
	for _, act := range actions {
		switch object := part(program, act.Text); act.Kind {
		case action.Read:
			in.touch(effect.Read, object, false)
		case action.Write:
			in.touch(effect.Write, object, false)
		case action.DeleteTree:
			in.touch(effect.Delete, object, true)
		case action.Mention:
			in.checkPathArguments([]word{object})
		case action.Fetch:
			in.url(object)
		case action.Connect:
			in.connect(object, anything, "")
		case action.Shell:
			if f.inProject {
				in.projectScript(f, act.Text)
			} else {
				in.shellText(f, object, nil)
			}
		case action.Exec:
			var words []word
			for _, text := range act.Words {
				words = append(words, part(program, text))
			}
			if act.MoreWords {
				words = append(words, unknownWords())
			}
			in.run(f, words)
		case action.RunInput:
			in.unknownWord(program, "runs its input as commands")
		default:
			in.projectCode(in.command.Name[0]+" program", program)
		}
	}
}
