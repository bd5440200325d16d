package allowlist

import (
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const specVersion = 1

// writtenTable is a table as it stands in a spec file.
type writtenTable struct {
	Like         string            `toml:"like"`
	Reader       string            `toml:"reader"`
	Syntax       []string          `toml:"syntax"`
	Open         *bool             `toml:"open"`
	Filter       *bool             `toml:"filter"`
	FilterUnless string            `toml:"filter_unless"`
	Switches     string            `toml:"switches"`
	Values       string            `toml:"values"`
	Flags        map[string]string `toml:"flags"`
	Operands     []string          `toml:"operands"`
	Default      string            `toml:"default"`
	Host         string            `toml:"host"`
	Port         string            `toml:"port"`
	Does         []string          `toml:"does"`
	Because      string            `toml:"because"`
	Advice       string            `toml:"advice"`
	When         []writtenCase     `toml:"when"`
	Synonyms     []string          `toml:"synonyms"`
	Escapes      []shellEscape     `toml:"escapes"`
	Allow        []string          `toml:"allow"`
	Ask          []string          `toml:"ask"`
	Deny         []string          `toml:"deny"`
}

type writtenCase struct {
	With     string            `toml:"with"`
	And      string            `toml:"and"`
	Without  string            `toml:"without"`
	Operand  *string           `toml:"operand"`
	First    *string           `toml:"first"`
	Sets     string            `toml:"sets"`
	Starts   *string           `toml:"starts"`
	Input    *string           `toml:"input"`
	Min      int               `toml:"min"`
	Max      *int              `toml:"max"`
	Instead  bool              `toml:"instead"`
	Seen     bool              `toml:"seen"`
	Flags    map[string]string `toml:"flags"`
	Operands []string          `toml:"operands"`
	Does     []string          `toml:"does"`
	Because  string            `toml:"because"`
	Advice   string            `toml:"advice"`
}

func readText(files fs.FS, name string) (string, error) {
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return "", fmt.Errorf("read a command spec: %w", err)
	}
	return string(data), nil
}

// splitUserFile reads a whole file as TOML, so that finding its tables by their
// headers can't misread it.
func splitUserFile(file, text string) ([]*section, error) {
	lines := strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n")
	for i, line := range lines {
		lines[i] = strings.Trim(line, " \t\r")
	}
	text = strings.Join(lines, "\n")
	var whole map[string]any
	if err := toml.Unmarshal([]byte(text), &whole); err != nil {
		line, why := explainTOML(err)
		return nil, fmt.Errorf("%s:%d: %s", file, line, why)
	}
	if version, ok := whole["version"].(int64); !ok || version != specVersion {
		return nil, fmt.Errorf("%s:1: a spec file must start with version = %d, the latest that this gatekeeper reads", file, specVersion)
	}
	delete(whole, "version")
	sections := splitSections(nil, &specFile{file, func() (string, error) { return text, nil }}, []byte(text))
	// [[tool]] tables say where a tool keeps its files, and are read with the policy.
	if _, ok := whole["tool"].([]any); ok {
		delete(whole, "tool")
		sections = slices.DeleteFunc(sections, func(sec *section) bool {
			name, double := strings.CutPrefix(sec.header, "[")
			first, _, dotted := strings.Cut(name, ".")
			return (double || dotted) && strings.TrimSpace(first) == "tool"
		})
	}
	for _, sec := range sections {
		keys, ok := whole[sec.header].(map[string]any)
		if !ok || len(sec.path()) == 0 {
			return nil, sec.errorf(0, `not a table name; write one as [program] or ["program subcommand"], with its flags and cases inline`)
		}
		// The decoder matches keys without regard to case.
		for key := range keys {
			if _, known := reflect.TypeFor[writtenTable]().FieldByNameFunc(func(field string) bool { return strings.ToLower(field) == key }); !known {
				return nil, sec.errorAt(key, "unknown key %q", key)
			}
		}
		delete(whole, sec.header)
	}
	for key := range whole {
		return nil, fmt.Errorf("%s:%d: the key %q stands outside any table", file, lineOf(text, key)+1, key)
	}
	return sections, nil
}

// lineOf counts the lines of text before the first mention of word.
func lineOf(text, word string) int {
	before, _, found := strings.Cut(text, word)
	if !found {
		return 0
	}
	return strings.Count(before, "\n")
}

func (sec *section) decode() (*writtenTable, error) {
	_, body, err := sec.around()
	if err != nil {
		return nil, err
	}
	var written writtenTable
	if err := toml.NewDecoder(strings.NewReader(body)).DisallowUnknownFields().Decode(&written); err != nil {
		line, why := explainTOML(err)
		return nil, sec.errorf(line-1, "%s", why)
	}
	return &written, nil
}

func explainTOML(err error) (line int, why string) {
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ = strict.Errors[0].Position()
		return line, fmt.Sprintf("unknown key %q", strings.Join(strict.Errors[0].Key(), "."))
	}
	line = 1
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = decode.Position()
	}
	return line, strings.TrimPrefix(err.Error(), "toml: ")
}
