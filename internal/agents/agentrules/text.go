package agentrules

import (
	"strings"
	"unicode/utf8"

	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
)

// decode returns a file's text as UTF-8 with plain newlines, whichever way an
// editor saved it. The error is a *Problem.
func decode(path string, data []byte) (string, error) {
	text := strings.TrimLeft(string(tomldoc.ToUTF8(data)), "\ufeff")
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	for i, r := range text {
		if _, size := utf8.DecodeRuneInString(text[i:]); r == 0 || r == utf8.RuneError && size == 1 {
			return "", &Problem{File: path, Line: lineAt(text, i), Cause: "this is not UTF-8 or UTF-16 text: save the file as UTF-8"}
		}
	}
	return text, nil
}

func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(offset, len(text))], "\n")
}
