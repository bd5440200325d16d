package shellparse

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// checkAgreement refuses the texts whose quotes or heredocs end in one place
// for the parser, and in another for bash. What one reads as data, the other would run.
func checkAgreement(text string, root syntax.Node) (err error) {
	for rest, found := text, true; found; {
		if _, rest, found = strings.Cut(rest, "$"+continuation); found && rest != "" && (isAlphanumeric(rune(rest[0])) || strings.Contains(`({['"\_@*`, rest[:1])) {
			return errors.New("a line break follows a $, which bash may join into an expansion")
		}
	}
	if !strings.Contains(text, "<<") && !strings.Contains(text, "`") {
		return nil
	}
	syntax.Walk(root, func(node syntax.Node) bool {
		if redirect, ok := node.(*syntax.Redirect); ok && err == nil && (redirect.Op == syntax.Hdoc || redirect.Op == syntax.DashHdoc) {
			err = checkHeredoc(text, redirect)
		}
		if substitution, ok := node.(*syntax.CmdSubst); ok && err == nil && substitution.Backquotes {
			err = checkBackquotes(between(text, substitution.Left, substitution.Right))
			return false
		}
		return err == nil
	})
	return err
}

func between(text string, from, to syntax.Pos) string {
	end := min(int(to.Offset()), len(text))
	return text[min(int(from.Offset()), end):end]
}

// Bash ends backquotes at the next one that has no backslash, whatever quotes stand between.
func checkBackquotes(written string) error {
	var inner []byte
	for i := 1; i < len(written); i++ {
		if written[i] == '`' {
			return errors.New("a backquote stands inside backquotes, where bash takes it for their end")
		}
		if written[i] == '\\' && i+1 < len(written) && strings.IndexByte("$`\\", written[i+1]) >= 0 {
			i++
		}
		inner = append(inner, written[i])
	}
	if text := string(inner); strings.Contains(text, "<<") || strings.Contains(text, "`") || strings.Contains(text, continuation) {
		_, err := parse(text)
		return err
	}
	return nil
}

// Bash finds the end of a heredoc line by line, before it looks at what the lines hold.
func checkHeredoc(text string, redirect *syntax.Redirect) error {
	written := between(text, redirect.Word.Pos(), redirect.Word.End())
	if strings.ContainsAny(written, "$`\n") || strings.Contains(written, `\`) && strings.ContainsAny(written, `"'`) || strings.Contains(written, `\\`) {
		return errors.New("a heredoc's delimiter holds a $, a line break or a quoted backslash")
	}
	if redirect.Hdoc == nil {
		return nil
	}
	delimiter := strings.NewReplacer(`"`, "", `'`, "", `\`, "").Replace(written)
	end := redirect.ClosePos
	if !end.IsValid() {
		end = redirect.Hdoc.End()
	}
	body := between(text, redirect.Hdoc.Pos(), end)
	if delimiter == written {
		body += "\n" + strings.ReplaceAll(body, continuation, "")
	}
	for line := range strings.Lines(body) {
		if redirect.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		// Inside $( ), bash also takes a line that starts with the delimiter and has a ) in it.
		if rest, ok := strings.CutPrefix(line, delimiter); ok && delimiter != "" && (rest == "\n" || strings.Contains(rest, ")") && strings.Contains(text[:redirect.OpPos.Offset()], "(")) {
			return errors.New("bash may end a heredoc at an earlier line than it seems to")
		}
	}
	return nil
}
