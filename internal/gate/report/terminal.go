package report

import (
	"fmt"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/redact"
)

// An excerpt shows at most so many characters around, and of, the words at fault.
const (
	contextWidth = 30
	faultWidth   = 60
)

// A Style says how a decision is shown to a person.
type Style struct {
	Colour bool
	// Mask redacts the command's text.
	Mask func(string) string
}

// Colours reports whether out should get colour: it is a terminal, and NO_COLOR is unset.
func Colours(out *os.File, env []string) bool {
	return environ.Get(env, "NO_COLOR") == "" && environ.Get(env, "TERM") != "dumb" &&
		term.IsTerminal(int(out.Fd()))
}

// Explain shows a decision on text as a compiler shows an error.
func (s Style) Explain(text string, decision effect.Decision) string {
	var out strings.Builder
	shown, more := firstReasons(decision)
	for i, reason := range shown {
		colour := colourOf(reason.Verdict)
		fmt.Fprintf(&out, "%s: %s\n", s.paint(colour, reason.Verdict.String()), s.paint(bold, reason.Message))
		if before, fault, after := s.excerpt(text, reason.Span); fault != "" {
			bar := s.paint(faint, "  |")
			fmt.Fprintf(&out, "%s %s%s%s\n", bar, before, fault, after)
			fmt.Fprintf(&out, "%s %*s%s\n", bar, columns(before), "", s.paint(colour, strings.Repeat("^", columns(fault))))
		}
		for _, fact := range facts(reason, shown[i+1:]) {
			fmt.Fprintf(&out, "%s %s\n", s.paint(faint, "  = "+fact.name+":"), fact.text)
		}
	}
	if more != "" {
		fmt.Fprintln(&out, more)
	}
	if len(shown) == 0 {
		fmt.Fprintln(&out, s.paint(colourOf(decision.Verdict), decision.Verdict.String()))
	}
	switch decision.Verdict {
	case effect.Allow:
		fmt.Fprintf(&out, "%s %s\n", s.paint(faint, "  = grant:"), Grant(decision.Grant))
	case effect.Ask:
		fmt.Fprintf(&out, "%s %s\n", s.paint(faint, "  = if approved:"), Grant(decision.Grant))
	}
	return out.String()
}

// excerpt cuts the line with the words at fault into three printable pieces. It
// masks the text as a whole, since a piece of a secret would go unrecognised.
func (s Style) excerpt(text string, span effect.Span) (before, fault, after string) {
	if span.Start < 0 || span.End <= span.Start || span.End > len(text) {
		return "", "", ""
	}
	before, fault, after = text[:span.Start], text[span.Start:span.End], text[span.End:]
	if masked := s.Mask(text); masked != text {
		before, fault = s.Mask(before), s.Mask(fault)
		var found bool
		if after, found = strings.CutPrefix(masked, before+fault); !found {
			return "", "", ""
		}
	}
	before = before[strings.LastIndexByte(before, '\n')+1:]
	if first, _, several := strings.Cut(fault, "\n"); several {
		fault, after = first, ""
	}
	after, _, _ = strings.Cut(after, "\n")
	if runes := []rune(redact.Escape(before)); len(runes) > contextWidth {
		before = "…" + string(runes[len(runes)-contextWidth:])
	} else {
		before = string(runes)
	}
	return before, clip(redact.Escape(fault), faultWidth), clip(redact.Escape(after), contextWidth)
}

func clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width]) + "…"
	}
	return text
}

// columns estimates how wide a terminal draws text.
func columns(text string) (width int) {
	for _, r := range text {
		switch {
		case unicode.Is(unicode.Mn, r):
		case unicode.In(r, unicode.Han, unicode.Hangul, unicode.Hiragana, unicode.Katakana), r >= 0x1F300 && r <= 0x1FAFF:
			width += 2
		default:
			width++
		}
	}
	return width
}

// The parameters of a terminal's colour sequences.
const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
)

func colourOf(verdict effect.Verdict) string {
	return [...]string{effect.Deny: red, effect.Ask: yellow, effect.Allow: green}[verdict]
}

func (s Style) paint(colour, text string) string {
	if !s.Colour {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}
