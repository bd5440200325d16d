package policies

import (
	"path"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// A certainty says how well an ask or deny rule fits a command that may hold
// words unknown until run time.
type certainty uint8

const (
	no certainty = iota
	maybe
	surely
)

// Matches reports whether the rule applies to a command. An allow rule matches
// narrowly: only what it surely covers. An ask or deny rule matches broadly:
// all that may turn out to be what it names.
func (rule *Rule) Matches(c *effect.Command) bool { return rule.fit(c) != no }

func (rule *Rule) fit(c *effect.Command) certainty {
	switch {
	case len(c.Name) == 0:
		return no
	case rule.Verdict != effect.Allow:
		return rule.catches(c)
	case rule.covers(c):
		return surely
	}
	return no
}

func (rule *Rule) covers(c *effect.Command) bool {
	want := rule.pattern
	if want.Name[0] != c.Name[0] || len(want.Name) > len(c.Name) || want.Code != "" && want.Code != c.Code {
		return false
	}
	for i, word := range want.Name {
		if !wordCovers(word, c.Name[i]) {
			return false
		}
	}
	// With no spec, nobody knows what one more word would do.
	open := rule.endsOpen() || len(want.Operands) == 0 && (!c.Undescribed || len(want.Flags) == 0)
	unknownIsHarmless := open && c.Undescribed && len(rule.Unless) == 0
	operands := words(c, len(want.Name))
	return rule.coversOperands(operands, open, unknownIsHarmless) &&
		rule.coversFlags(c, open || !c.Undescribed, unknownIsHarmless) &&
		!slices.ContainsFunc(rule.Unless, func(word string) bool { return mentions(c, operands, word) != no })
}

func (rule *Rule) endsOpen() bool {
	operands := rule.pattern.Operands
	return len(operands) > 0 && operands[len(operands)-1].Text == "*"
}

// coversOperands pairs operands with the pattern's, in order. A last pattern
// with a * in it takes any further ones that fit it.
func (rule *Rule) coversOperands(operands []effect.Argument, open, unknownIsHarmless bool) bool {
	want := rule.pattern.Operands
	if rule.endsOpen() {
		want = want[:len(want)-1]
	}
	if len(operands) < len(want) {
		return false
	}
	for i, operand := range operands {
		switch last := len(want) - 1; {
		case i <= last:
			if !argumentCovers(want[i], operand) {
				return false
			}
		case open:
			if operand.Unknown && !unknownIsHarmless {
				return false
			}
		case last < 0 || !strings.Contains(want[last].Text, "*") || !argumentCovers(want[last], operand):
			return false
		}
	}
	return true
}

func (rule *Rule) coversFlags(c *effect.Command, moreAreHarmless, unknownIsHarmless bool) bool {
	for _, want := range rule.pattern.Flags {
		if !slices.ContainsFunc(c.Flags, func(flag effect.Flag) bool { return sameFlag(want, flag) && valueCovers(want, flag) }) {
			return false
		}
	}
	for _, flag := range c.Flags {
		named, covered := false, false
		for _, want := range rule.pattern.Flags {
			if sameFlag(want, flag) {
				named, covered = true, covered || valueCovers(want, flag)
			}
		}
		// An unquoted unknown value may split into more words, flags among them.
		splits := flag.Value != nil && flag.Value.Unknown && !flag.Value.OneWord && !unknownIsHarmless
		if !covered && (named || flag.Raises || splits || !moreAreHarmless) {
			return false
		}
	}
	return true
}

func valueCovers(want, flag effect.Flag) bool {
	if want.Value == nil || flag.Value == nil {
		return want.Value == nil && flag.Value == nil
	}
	return argumentCovers(*want.Value, *flag.Value) || want.Value.Text == "*" && flag.Value.OneWord
}

// argumentCovers lets an unknown word match only a pattern that spells it the same.
func argumentCovers(want, argument effect.Argument) bool {
	if want.Unknown || argument.Unknown {
		return want.Unknown && argument.Unknown && want.Text == argument.Text
	}
	return wordCovers(want.Text, argument.Text)
}

// wordCovers is glob, except that a * inside a word doesn't stand for what gives
// the word another meaning: feature/* covers neither feature/x:main nor feature/../main.
func wordCovers(pattern, word string) bool {
	if pattern == word || pattern == "*" {
		return true
	}
	return glob(pattern, word) &&
		(strings.Count(word, ":") == strings.Count(pattern, ":") || strings.Contains(pattern, "://")) &&
		strings.Count(word, "..") == strings.Count(pattern, "..")
}

func (rule *Rule) catches(c *effect.Command) certainty {
	if rule.code != nil && !rule.code.MatchString(c.Code) {
		return no
	}
	fit := surely
	if want := rule.pattern; want != nil {
		if !glob(path.Base(want.Name[0]), path.Base(c.Name[0])) {
			return no
		}
		fit = catchesWords(want, c)
		for _, flag := range want.Flags {
			fit = min(fit, catchesFlag(flag, c))
		}
	}
	if slices.ContainsFunc(rule.Unless, func(word string) bool { return surelyHas(c, word) }) {
		return no
	}
	return fit
}

// catchesWords wants subcommands in their places, and operands in order but anywhere.
func catchesWords(want, c *effect.Command) certainty {
	wanted, have := words(want, 1), words(c, 1)
	subcommands := max(len(want.Name), len(c.Name)) - 1
	for i, word := range have {
		switch {
		case len(wanted) == 0:
			return surely
		case wanted[0].Text == "*" || wanted[0].Unknown == word.Unknown && wordCatches(wanted[0].Text, word.Text):
			wanted = wanted[1:]
		case i < subcommands && word.Unknown:
			return maybe
		case i < subcommands:
			return no
		}
	}
	for _, word := range wanted {
		if word.Text == "*" || isFlagValue(want, c, word.Text) {
			continue
		}
		if hasUnknownOperand(c) {
			return maybe
		}
		return no
	}
	return surely
}

// isFlagValue finds `--env prod` in `--env=prod`, where no spec says that they are the same.
func isFlagValue(want, c *effect.Command, word string) bool {
	return c.Undescribed && len(want.Flags) > 0 && slices.ContainsFunc(c.Flags, func(flag effect.Flag) bool {
		return flag.Value != nil && wordCatches(word, flag.Value.Text)
	})
}

// wordCatches also sees through ./x, HEAD:main and refs/heads/main.
func wordCatches(pattern, word string) bool {
	if glob(pattern, word) || glob(path.Clean(pattern), path.Clean(word)) {
		return true
	}
	ref := strings.TrimPrefix(word[strings.LastIndexByte(word, ':')+1:], "+")
	return glob(pattern, strings.TrimPrefix(ref, "refs/heads/"))
}

func catchesFlag(want effect.Flag, c *effect.Command) certainty {
	fit := no
	if hasUnknownOperand(c) {
		fit = maybe
	}
	for _, flag := range c.Flags {
		if flag.Value != nil && flag.Value.Unknown && !flag.Value.OneWord {
			fit = maybe
		}
		switch {
		case !sameFlag(want, flag) && !(c.Undescribed && maySpell(flag, want)):
		case want.Value == nil:
			return surely
		case flag.Value == nil:
			if slices.ContainsFunc(c.Operands, func(operand effect.Argument) bool { return wordCatches(want.Value.Text, operand.Text) }) {
				return surely
			}
		case wordCatches(strings.ToLower(want.Value.Text), strings.ToLower(flag.Value.Text)):
			return surely
		case flag.Value.Unknown:
			fit = maybe
		}
	}
	return fit
}

func sameFlag(want, flag effect.Flag) bool {
	for _, pattern := range want.Names {
		if slices.ContainsFunc(flag.Names, func(name string) bool { return glob(pattern, name) }) {
			return true
		}
	}
	return false
}

// maySpell guesses, for a program with no spec, that -uf holds -f and that --forc is --force.
func maySpell(flag, want effect.Flag) bool {
	written, name := flag.Names[0], want.Names[0]
	if strings.HasPrefix(written, "--") {
		return len(written) > 2 && strings.HasPrefix(name, written)
	}
	return len(name) == 2 && strings.Contains(written[1:], name[1:]) || "-"+written == name
}

// mentions says whether c has the flag or operand that an unless names.
func mentions(c *effect.Command, operands []effect.Argument, word string) certainty {
	if flag, ok := asFlag(word); ok {
		return catchesFlag(flag, c)
	}
	if slices.ContainsFunc(operands, func(have effect.Argument) bool { return wordCatches(word, have.Text) }) {
		return surely
	}
	if hasUnknownOperand(c) {
		return maybe
	}
	return no
}

// surelyHas is the narrow form of mentions, for the exceptions to an ask or deny.
func surelyHas(c *effect.Command, word string) bool {
	want, isFlag := asFlag(word)
	if !isFlag {
		return slices.ContainsFunc(words(c, 1), func(have effect.Argument) bool { return !have.Unknown && wordCovers(word, have.Text) })
	}
	// Of two values the last counts, as in --dry-run=client --dry-run=none.
	for _, flag := range slices.Backward(c.Flags) {
		if !sameFlag(want, flag) {
			continue
		}
		if want.Value != nil || flag.Value == nil {
			return valueCovers(want, flag)
		}
		return !flag.Value.Unknown && !slices.Contains([]string{"false", "no", "none", "0"}, strings.ToLower(flag.Value.Text))
	}
	return false
}

// asFlag reads "--force", "--method=POST" or "-X POST".
func asFlag(word string) (flag effect.Flag, ok bool) {
	if len(word) < 2 || word[0] != '-' {
		return flag, false
	}
	if i := strings.IndexAny(word, "= "); i > 0 {
		return effect.Flag{Names: []string{word[:i]}, Value: &effect.Argument{Text: word[i+1:]}}, true
	}
	return effect.Flag{Names: []string{word}}, true
}

// words lists c's name from the given word on, and then its operands.
func words(c *effect.Command, from int) []effect.Argument {
	if from >= len(c.Name) {
		return c.Operands
	}
	all := make([]effect.Argument, 0, len(c.Name)+len(c.Operands))
	for _, word := range c.Name[from:] {
		all = append(all, effect.Argument{Text: word})
	}
	return append(all, c.Operands...)
}

func hasUnknownOperand(c *effect.Command) bool {
	return slices.ContainsFunc(c.Operands, func(operand effect.Argument) bool { return operand.Unknown })
}
