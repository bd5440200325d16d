package allowlist

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// A section is one table of a spec file. Only its header is read before its first
// use, since a process without a daemon can't afford to parse them all.
type section struct {
	file   *specFile
	header string
	// start and end place its body in the file.
	start, end int32

	split, compile sync.Once
	words          []string
	table          *table
	err            error
}

type specFile struct {
	name string
	text func() (string, error)
}

func specNames(files fs.FS) (names []string, err error) {
	entries, err := fs.ReadDir(files, ".")
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".toml") && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	return names, err
}

// indexBuiltin passes all files through one buffer, as fresh memory costs more than the scan.
func indexBuiltin(files fs.FS) ([]*section, error) {
	names, err := specNames(files)
	if err != nil {
		return nil, fmt.Errorf("read the built-in command specs: %w", err)
	}
	sections := make([]*section, 0, 1024)
	buffer := bytes.NewBuffer(make([]byte, 0, 32<<10))
	for _, name := range names {
		buffer.Reset()
		file, err := files.Open(name)
		if err == nil {
			_, err = buffer.ReadFrom(file)
			file.Close()
		}
		if err != nil {
			return nil, fmt.Errorf("read a command spec: %w", err)
		}
		text := sync.OnceValues(func() (string, error) { return readText(files, name) })
		sections = splitSections(sections, &specFile{name, text}, buffer.Bytes())
	}
	return sections, nil
}

func readUserDir(dir string) (sections []*section, err error) {
	files := os.DirFS(dir)
	names, err := specNames(files)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the command specs in %s: %w", dir, err)
	}
	for _, name := range names {
		text, err := readText(files, name)
		if err != nil {
			return nil, err
		}
		more, err := splitUserFile(filepath.Join(dir, name), text)
		if err != nil {
			return nil, err
		}
		sections = append(sections, more...)
	}
	return sections, nil
}

func splitSections(sections []*section, file *specFile, text []byte) []*section {
	opening := []byte("\n[")
	for at := bytes.Index(text, opening); at >= 0; {
		line, _, _ := bytes.Cut(text[at+2:], opening[:1])
		header, _, _ := bytes.Cut(line, []byte("]"))
		start, end := at+2+len(line), len(text)
		if at = bytes.Index(text[start:], opening); at >= 0 {
			at += start
			end = at
		}
		sections = append(sections, &section{file: file, header: string(bytes.Trim(header, `"' `)), start: int32(start), end: int32(end)})
	}
	return sections
}

// around returns the file's text up to the body, and the body.
func (sec *section) around() (before, body string, err error) {
	text, err := sec.file.text()
	if err == nil && len(text) < int(sec.end) {
		err = fmt.Errorf("%s has changed since it was read", sec.file.name)
	}
	if err != nil {
		return "", "", err
	}
	return text[:sec.start], text[sec.start:sec.end], nil
}

func (sec *section) program() string {
	program, _, _ := strings.Cut(sec.header, " ")
	return program
}

// path returns the words of the table's name: the program, then each subcommand.
func (sec *section) path() []string {
	sec.split.Do(func() { sec.words = strings.Fields(sec.header) })
	return sec.words
}

// errorf places a fault at a line of the table, counted from its header.
func (sec *section) errorf(line int, format string, args ...any) error {
	before, _, _ := sec.around()
	return fmt.Errorf("%s:%d: [%s]: %s", sec.file.name, strings.Count(before, "\n")+1+line, sec.header, fmt.Sprintf(format, args...))
}

// errorAt places a fault at the table's first mention of word.
func (sec *section) errorAt(word, format string, args ...any) error {
	_, body, _ := sec.around()
	return sec.errorf(lineOf(body, word), format, args...)
}
