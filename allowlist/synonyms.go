package allowlist

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
)

// Synonyms returns the other ways to write a match that Describe has read, such as `npm run test` for `npm test`.
// Each has the program alone as its Name. Where any operands may follow, a last * says so.
func (s *Specs) Synonyms(match *effect.Command) (synonyms []*effect.Command) {
	program := match.Name[0]
	_, sections := s.program(program)
	root := exact(sections, match.Name[:1])
	if root == nil || match.Undescribed {
		return nil
	}
	t, err := s.tableOf(root)
	if err != nil {
		return nil // Analyze reports it
	}
	words := slices.Clone(match.Name[1:])
	for _, operand := range match.Operands {
		if words = append(words, operand.Text); operand.Unknown {
			return nil
		}
	}
	open := len(match.Operands) == 0 || s.endsInSubcommand(match)
	add := func(words []string) {
		if open {
			words = append(slices.Clip(words), "*")
		}
		synonym := &effect.Command{Name: []string{program}, Flags: match.Flags, Code: match.Code}
		for _, text := range words {
			synonym.Operands = append(synonym.Operands, effect.Argument{Text: text})
		}
		synonyms = append(synonyms, synonym)
	}
	if open && len(match.Operands) > 0 {
		add(words)
	}
	for _, group := range t.written.Synonyms {
		forms := strings.Split(group, " = ")
		for _, from := range forms {
			name, rest, fits := fitForm(strings.Fields(from), words)
			// `pnpm run publish` is a script, and `pnpm publish` is not.
			if !fits || slices.Contains(forms, "*") && !isScriptName(sections, name) {
				continue
			}
			for _, to := range forms {
				if to != from {
					add(append(strings.Fields(strings.Replace(to, "*", name, 1)), rest...))
				}
			}
		}
	}
	return synonyms
}

// fitForm reports whether words start with a form, and returns the word that its * stands for.
func fitForm(form, words []string) (name string, rest []string, fits bool) {
	if len(words) < len(form) {
		return "", nil, false
	}
	for i, want := range form {
		if want == "*" && !strings.ContainsAny(words[i], " \t\n") {
			name = words[i]
		} else if want != words[i] {
			return "", nil, false
		}
	}
	return name, words[len(form):], true
}

// isScriptName reports whether a word of a match can stand for no subcommand. None has a colon in it.
func isScriptName(sections []*section, name string) bool {
	_, tables := narrow(sections, 1, name)
	start, _, wild := strings.Cut(name, "*")
	return len(tables) == 0 && (!wild || strings.Contains(start, ":"))
}

// endsInSubcommand reports whether a match's operands are subcommands that have no table, as in `systemctl status`.
func (s *Specs) endsInSubcommand(match *effect.Command) bool {
	_, sections := s.program(match.Name[0])
	for depth := 1; depth < len(match.Name); depth++ {
		_, sections = narrow(sections, depth, match.Name[depth])
	}
	sec := exact(sections, match.Name)
	if sec == nil {
		return false
	}
	t, err := s.tableOf(sec)
	if err != nil || t.reader != "" || !slices.Equal(t.operands.roles, []role{roleText}) || t.operands.repeat < 0 {
		return false
	}
	var texts []string
	for _, operand := range match.Operands {
		texts = append(texts, operand.Text)
	}
	text := strings.Join(texts, " ")
	if strings.ContainsAny(text, "*/") {
		return false
	}
	hasDeeper := slices.ContainsFunc(sections, func(other *section) bool { return len(other.path()) > len(match.Name) })
	return len(texts) == 1 && hasDeeper || slices.ContainsFunc(t.cases, func(c tableCase) bool {
		return len(texts) == 1 && (c.first != nil || c.starts != nil) && c.instead ||
			c.starts != nil && c.starts.FindString(text) == text
	})
}
