package agentrules

import (
	"regexp"
	"slices"
	"strings"
)

// withoutFStrings turns f"{x}", which only Codex's Starlark has, into "{x}".format(x=x).
func withoutFStrings(text string) string {
	if !strings.Contains(text, `f"`) && !strings.Contains(text, "f'") {
		return text
	}
	tokens := regexp.MustCompile(`#.*|(?:\bf)?(?:"""(?s:.*?)"""|'''(?s:.*?)'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')`)
	fields := regexp.MustCompile(`\{\{|\{(\w+)\}`)
	return tokens.ReplaceAllStringFunc(text, func(token string) string {
		literal, formatted := strings.CutPrefix(token, "f")
		if !formatted {
			return token
		}
		var arguments []string
		for _, field := range fields.FindAllStringSubmatch(literal, -1) {
			if argument := field[1] + "=" + field[1]; field[1] != "" && !slices.Contains(arguments, argument) {
				arguments = append(arguments, argument)
			}
		}
		return literal + ".format(" + strings.Join(arguments, ", ") + ")"
	})
}
