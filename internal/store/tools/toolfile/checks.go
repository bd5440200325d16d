package toolfile

import (
	"io/fs"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// A check returns what is wrong with a text, as a phrase that follows it, or "".
type check func(text string) (fault string)

func unless(ok bool, fault string) string {
	if ok {
		return ""
	}
	return fault
}

func madeOf(text, punctuation string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool {
		return c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(punctuation, c)
	})
}

func isText(text string) string {
	invisible := strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsPrint(c) })
	return unless(text != "" && text == strings.TrimSpace(text) && !invisible,
		"is empty, has a space at one end, or holds an invisible character")
}

func isName(text string) string {
	return unless(madeOf(text, "_-.+") && strings.Trim(text, ".") != "", "is no name: use letters, digits, _, - and dots")
}

func isFilePattern(text string) string {
	return unless(madeOf(text, "_-.+*") && strings.Trim(text, ".*") != "", "is no file name or pattern of one")
}

func isVariable(text string) string {
	return unless(madeOf(text, "_"), "is no variable name: use letters, digits and _")
}

func isVariablePattern(text string) string {
	return unless(madeOf(text, "_*") && strings.Trim(text, "*") != "", "is no variable name: use letters, digits, _ and *")
}

// isSettable refuses the variables that would make a command do other than what was judged.
func isSettable(text string) string {
	steers := slices.Contains([]string{"PATH", "HOME", "ENV", "IFS", "CDPATH", "SHELLOPTS", "GLOBIGNORE", "PS4"}, text)
	if steers || strings.HasPrefix(text, "BASH") || strings.HasPrefix(text, "GATEKEEPER_") {
		return "changes how a command is read, so no tool may set it"
	}
	return isVariable(text)
}

func isOneOf(choices ...string) check {
	return func(text string) string {
		return unless(slices.Contains(choices, text), "is unknown "+tomldoc.Suggest(text, choices))
	}
}

func isRelative(text string) bool {
	return !strings.ContainsAny(text[:1], "/~$") && !strings.HasPrefix(text, tools.OnlyMacOS)
}

func isPart(text string) string {
	return unless(isRelative(text) && fs.ValidPath(text) && text != "." && !strings.ContainsAny(text, `*\$|`),
		`is no plain relative path: write it with single slashes between names, and no "..", * or variable`)
}

func isPathOrPart(text string) string {
	switch {
	case text == ".":
		return ""
	case isRelative(text):
		return isPart(text)
	}
	return isPath(text)
}

func isPath(text string) string {
	if strings.Contains(text, "*") {
		return "is a pattern: name a file or folder, which covers all that is below it"
	}
	return isGlob(text)
}

func isGlob(text string) string {
	for choice := range strings.SplitSeq(strings.TrimPrefix(text, tools.OnlyMacOS), tools.Or) {
		start, rest, below := strings.Cut(choice, "/")
		variable, ok := strings.CutPrefix(start, "$")
		if choice == "" || start != "" && start != "~" && (!ok || !madeOf(variable, "_")) {
			return "must start with ~/, / or a $VARIABLE"
		}
		if below && (!fs.ValidPath(rest) || rest == "." || strings.ContainsAny(rest, `\$|`)) {
			return `is no plain path: write it with single slashes between names, none at its end, and no ".." or later variable`
		}
	}
	return ""
}

// isSharedFolder reports whether path is the home folder, or one in which many tools keep their files.
func isSharedFolder(path string) bool {
	path = strings.Replace(path+"/", "$HOME/", "~/", 1)
	shared := []string{"~/", "~/.config/", "~/.cache/", "~/.local/", "~/.local/share/", "~/.local/state/"}
	return slices.Contains(shared, path) || strings.HasPrefix(path, "$XDG_") && strings.Count(path, "/") == 1
}

func isURL(text string) string {
	parsed, err := url.Parse(text)
	isWeb := err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http")
	return unless(isWeb && parsed.Host != "" && parsed.User == nil,
		`is no URL such as "https://example.com", without a login`)
}

func isHost(text string) string {
	host, port, hasPort := strings.Cut(text, ":")
	number, err := strconv.ParseUint(port, 10, 16)
	named := madeOf(strings.TrimPrefix(host, "*."), "_-.") && host == strings.ToLower(host)
	return unless(named && (!hasPort || err == nil && number > 0),
		`is no host: write "example.com", "*.example.com" or "example.com:8443", in lower case, with no scheme or path`)
}
