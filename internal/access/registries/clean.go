package registries

import (
	"iter"
	"regexp"
	"strings"
	"sync"

	"github.com/gatekeeper/gatekeeper/envscrub"
	"github.com/gatekeeper/gatekeeper/internal/access/yamlfile"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

const byteOrderMark = "\xef\xbb\xbf"

// A line is one line of an INI, properties or TOML file.
type line struct {
	text string
	// key is that of the setting which the line starts or continues. It is empty
	// for a section heading, and for what can't be read.
	key, value string
	comment    bool
	heading    bool
}

func settingLines(text string) iter.Seq[line] {
	return func(yield func(line) bool) {
		var open string // the key that an indented line would continue
		for raw := range strings.Lines(strings.TrimPrefix(text, byteOrderMark)) {
			l := line{text: raw}
			body := strings.TrimSpace(raw)
			key, value := splitSetting(body)
			switch {
			case body == "" || body[0] == '#' || body[0] == ';':
				l.comment = true
			case body == "---" || body == "]" || body[0] == '[' && body[len(body)-1] == ']':
				l.heading = true
			case key != "":
				l.key, l.value, open = key, value, key
			case raw[0] != ' ' && raw[0] != '\t' && isSwitch(body):
				l.key, l.value, open = body, "", body
			case raw[0] == ' ' || raw[0] == '\t' || raw[0] == '-':
				l.key, l.value = open, body
			}
			if !yield(l) {
				return
			}
		}
	}
}

// isSwitch reports whether a line is a key alone, which npm takes for true. A stray token has digits or capitals.
func isSwitch(body string) bool {
	return body[0] != '-' && strings.Trim(body, "abcdefghijklmnopqrstuvwxyz-") == "" &&
		(strings.Contains(body, "-") || len(body) < 12)
}

// splitSetting reads `key = value`, `key: value` and Yarn's `key value`.
func splitSetting(body string) (key, value string) {
	end := -1
	for _, separator := range []string{"=", ": ", ` "`} {
		if at := strings.Index(body+" ", separator); at >= 0 && (end < 0 || at < end) {
			end = at
		}
	}
	if end < 0 && len(strings.Fields(body)) == 2 {
		end = strings.IndexAny(body, " \t")
	}
	if end <= 0 || strings.HasPrefix(body, "- ") || strings.Contains(body[:end], "://") {
		return "", ""
	}
	return strings.Trim(body[:end], "\"': \t"), strings.TrimSpace(body[end+1:])
}

// cleanSettings returns a file's settings without comments, logins, proxies and
// what keep refuses, and whether the file as it stands holds no secret.
func cleanSettings(text string, keep func(key string) bool) (cleaned string, harmless bool) {
	var out strings.Builder
	harmless = true
	for l := range settingLines(text) {
		switch rest, ok := withoutSecrets(l.key, l.value); {
		case l.comment:
			harmless = harmless && harmlessComment(l.text)
		case l.heading:
			out.WriteString(l.text)
		case !ok || !keep(l.key):
			harmless = false
		default:
			harmless = harmless && rest == l.value
			if !strings.HasSuffix(l.key, "proxy") {
				out.WriteString(strings.Replace(l.text, l.value, rest, 1))
			}
		}
	}
	return out.String(), harmless
}

// withoutSecrets cuts the logins out of a value's URLs. It fails for a setting that is itself a secret.
func withoutSecrets(key, value string) (string, bool) {
	if key == "" {
		return "", false
	}
	// The prefix keeps a key from being taken for a variable of the same name.
	kept, _ := envscrub.Scrub([]string{"setting_" + key + "=" + value}, []string{"*"})
	if len(kept) == 0 {
		return "", false
	}
	rest := strings.TrimPrefix(kept[0], "setting_"+key+"=")
	for _, word := range []string{"token", "password", "secret"} { // inside an inline table
		if lower := strings.ToLower(rest); strings.Contains(lower, word+"=") || strings.Contains(lower, word+" =") {
			return "", false
		}
	}
	return rest, !looksRandom(rest)
}

// looksRandom reports whether text has a long run of letters and digits, as tokens do.
func looksRandom(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool {
		return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}) {
		if len(word) >= 24 && strings.ContainsAny(word, "0123456789") {
			return true
		}
	}
	return false
}

// clean returns a settings file without its logins, and whether it had none.
func clean(file tools.Settings, text string) (cleaned string, harmless bool) {
	keep := func(key string) bool {
		return (len(file.Keep) == 0 || tools.MatchAny(file.Keep, key)) && !tools.MatchAny(file.Drop, key)
	}
	switch {
	case file.Format == "maven":
		return cleanMaven(text)
	case file.Format == "yaml" || file.Format == "" && yamlfile.IsNamed(file.Path):
		return cleanYAML(text, keep)
	}
	return cleanSettings(text, keep)
}

// cleanYAML is cleanSettings for YAML. Of a file that can't be parsed, nothing is copied.
func cleanYAML(text string, keep func(key string) bool) (cleaned string, harmless bool) {
	harmless = !looksRandom(text)
	for line := range strings.Lines(text) {
		if _, comment, found := strings.Cut(line, "#"); found && !harmlessComment(comment) {
			harmless = false
		}
	}
	cleaned, err := yamlfile.Filter(text, func(key, value string) (string, bool) {
		rest, ok := withoutSecrets(key, value)
		ok = ok && keep(key)
		harmless = harmless && ok && rest == value
		return rest, ok && !strings.HasSuffix(key, "proxy")
	})
	if err != nil {
		return "", false
	}
	// A later document was not looked at.
	return cleaned, harmless && !strings.Contains(strings.TrimPrefix(text, "---"), "\n---")
}

// harmlessComment is needed because people comment their old tokens out.
func harmlessComment(text string) bool {
	key, value := splitSetting(strings.TrimLeft(text, "#; \t"))
	rest, ok := withoutSecrets("comment_"+key, value)
	return ok && rest == value && !looksRandom(text)
}

var mavenLogins = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)<servers[\s>].*?</servers\s*>|<proxies[\s>].*?</proxies\s*>`)
})

var xmlLeaf = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)<([\w.-]+)\s*>([^<]*|\s*<!\[CDATA\[.*?\]\]>\s*)</[\w.-]+\s*>`)
})

// cleanMaven leaves comments out of its second result, since Maven always gets the copy.
func cleanMaven(text string) (string, bool) {
	text = xmlComment().ReplaceAllString(text, "")
	cleaned := xmlLeaf().ReplaceAllStringFunc(mavenLogins().ReplaceAllString(text, ""), func(leaf string) string {
		match := xmlLeaf().FindStringSubmatch(leaf)
		if rest, ok := withoutSecrets(match[1], match[2]); ok {
			return "<" + match[1] + ">" + rest + "</" + match[1] + ">"
		}
		return ""
	})
	return cleaned, cleaned == text
}
