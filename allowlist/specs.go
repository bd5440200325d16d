package allowlist

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
)

// Specs is a set of command specs. It is safe for concurrent use.
type Specs struct {
	// programs holds each program's tables under its main name.
	programs map[string][]*section
	synonyms map[string]string
	// patterns lists the keys of programs and synonyms that hold a *.
	patterns []string

	pathFolders filecache.Cache[*pathFolder]
}

// NewSpecs reads the built-in specs, and then the *.toml files in each of the
// user's folders, which replace the programs that they describe. A folder that
// doesn't exist is skipped. The user's specs are checked in full.
func NewSpecs(builtin fs.FS, userDirs ...string) (*Specs, error) {
	s := &Specs{programs: make(map[string][]*section, 2560), synonyms: make(map[string]string, 256)}
	sections, err := indexBuiltin(builtin)
	if err != nil {
		return nil, err
	}
	for _, sec := range sections {
		s.add(sec)
	}
	for _, dir := range userDirs {
		if err := s.addUserDir(dir); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Specs) addUserDir(dir string) error {
	sections, err := readUserDir(dir)
	if err != nil {
		return err
	}
	for _, sec := range sections {
		for name := range strings.FieldsFuncSeq(sec.program(), func(r rune) bool { return r == '|' || r == '=' }) {
			delete(s.programs, name)
			delete(s.synonyms, name)
		}
	}
	for _, sec := range sections {
		s.add(sec)
	}
	return s.checkSections(sections)
}

// Check parses every table, and returns the faults that it finds.
func (s *Specs) Check() error { return s.checkSections(s.sections()) }

func (s *Specs) checkSections(sections []*section) error {
	var faults []error
	for _, sec := range sections {
		if _, err := s.tableOf(sec); err != nil {
			faults = append(faults, err)
		}
		for program := range strings.SplitSeq(sec.program(), "|") {
			for _, other := range s.programs[mainName(program)] {
				if other != sec && other.header == sec.header && other.start <= sec.start {
					faults = append(faults, sec.errorf(0, "the table stands in %s too", other.file.name))
				}
			}
		}
	}
	return errors.Join(faults...)
}

func (s *Specs) sections() []*section {
	var all []*section
	for _, name := range slices.Sorted(maps.Keys(s.programs)) {
		for _, sec := range s.programs[name] {
			if !slices.Contains(all, sec) {
				all = append(all, sec)
			}
		}
	}
	return all
}

func (s *Specs) add(sec *section) {
	for names := range strings.SplitSeq(sec.program(), "|") {
		main := mainName(names)
		s.programs[main] = append(s.programs[main], sec)
		for name := range strings.SplitSeq(names, "=") {
			if name != main {
				s.synonyms[name] = main
			}
			if strings.Contains(name, "*") && !slices.Contains(s.patterns, name) {
				s.patterns = append(s.patterns, name)
			}
		}
	}
}

func mainName(names string) string {
	main, _, _ := strings.Cut(names, "=")
	return main
}

// program returns the tables of a program, and its main name.
func (s *Specs) program(name string) (string, []*section) {
	if sections, ok := s.programs[name]; ok {
		return name, sections
	}
	if main, ok := s.synonyms[name]; ok {
		return main, s.programs[main]
	}
	for _, pattern := range s.patterns {
		if matched, _ := path.Match(pattern, name); matched {
			if main, ok := s.synonyms[pattern]; ok {
				return main, s.programs[main]
			}
			return name, s.programs[pattern]
		}
	}
	return name, nil
}

func (s *Specs) knows(program string) bool {
	_, sections := s.program(program)
	return len(sections) > 0
}

// matchName reports whether word is one of the names in a word of a header.
func matchName(names, word string) (main string, literal, ok bool) {
	if !strings.Contains(names, word) && !strings.Contains(names, "*") {
		return "", false, false
	}
	for group := range strings.SplitSeq(names, "|") {
		for name := range strings.SplitSeq(group, "=") {
			if name == word {
				return mainName(group), true, true
			}
			if !ok && strings.Contains(name, "*") {
				ok, _ = path.Match(name, word)
			}
		}
	}
	return word, false, ok
}

// narrow returns the tables whose name goes on with word at a depth, and the word's main name.
func narrow(sections []*section, depth int, word string) (string, []*section) {
	var narrowed []*section
	for _, sec := range sections {
		if words := sec.path(); len(words) > depth {
			main, literal, ok := matchName(words[depth], word)
			if literal && main != word {
				// Deeper tables may give the main name alone.
				if _, again, _ := matchName(words[depth], main); again && !hasName(sections, depth, word) {
					return narrow(sections, depth, main)
				}
			}
			if ok {
				narrowed = append(narrowed, sec)
			}
		}
	}
	return word, narrowed
}

// hasName reports whether word is the main name of some table at a depth.
func hasName(sections []*section, depth int, word string) bool {
	return slices.ContainsFunc(sections, func(sec *section) bool {
		if words := sec.path(); len(words) > depth {
			main, literal, _ := matchName(words[depth], word)
			return literal && main == word
		}
		return false
	})
}

// exact returns the table that is named by just these words, preferring literal names to patterns.
func exact(sections []*section, name []string) *section {
	var best *section
	bestScore := -1
	for _, sec := range sections {
		words := sec.path()
		if len(words) != len(name) {
			continue
		}
		score := 0
		for i := 1; i < len(words); i++ {
			if _, literal, _ := matchName(words[i], name[i]); literal {
				score += 4
			} else if words[i] != "*" {
				score++
			}
		}
		if score > bestScore {
			best, bestScore = sec, score
		}
	}
	return best
}

// named finds the table that a `like` key names.
func (s *Specs) named(name string) *section {
	words := strings.Fields(name)
	if len(words) == 0 {
		return nil
	}
	for i := range words {
		words[i], _, _ = strings.Cut(mainName(words[i]), "|")
	}
	_, sections := s.program(words[0])
	for depth := 1; depth < len(words); depth++ {
		words[depth], sections = narrow(sections, depth, words[depth])
	}
	return exact(sections, words)
}
