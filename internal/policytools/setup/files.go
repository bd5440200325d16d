package setup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
)

const (
	maxDepth    = 4
	maxFiles    = 200_000
	maxFileSize = 4 << 20
)

// listFiles finds the project's own files, the shallow ones first. It follows no link.
func (s *survey) listFiles() {
	for dirs := []string{"."}; len(dirs) > 0; dirs = dirs[1:] {
		if len(s.files)+len(dirs) > maxFiles {
			s.problems = append(s.problems, fmt.Errorf("only the first %d files were looked at", maxFiles))
			return
		}
		entries, err := fs.ReadDir(s.root.FS(), dirs[0])
		if err != nil {
			s.problems = append(s.problems, err)
		}
		for _, entry := range entries {
			name := path.Join(dirs[0], entry.Name())
			if !entry.IsDir() {
				s.files = append(s.files, name)
			} else if strings.Count(name, "/") < maxDepth && s.known.enters(entry.Name()) {
				dirs = append(dirs, name)
			}
		}
	}
}

// filesNamed returns the files whose path ends in one of the patterns, in any case.
func (s *survey) filesNamed(patterns []string) (found []string) {
	for _, file := range s.files {
		lower := strings.ToLower(file)
		if slices.ContainsFunc(patterns, func(pattern string) bool {
			return doublestar.MatchUnvalidated("**/"+pattern, lower)
		}) {
			found = append(found, file)
		}
	}
	return found
}

// read returns a file of the workspace as UTF-8, or notes why it can't.
func (s *survey) read(name string) (text []byte, ok bool) {
	// The root follows no link out of the workspace, and O_NONBLOCK keeps a pipe from stalling us.
	file, err := s.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		s.fault(name, errors.Unwrap(err))
		return nil, false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		s.fault(name, fmt.Errorf("it is no plain file of at most %d MiB", maxFileSize>>20))
		return nil, false
	}
	if text, err = io.ReadAll(io.LimitReader(file, maxFileSize)); err != nil {
		s.fault(name, err)
	}
	return tomldoc.ToUTF8(text), err == nil
}

func (s *survey) fault(file string, err error) {
	err = fmt.Errorf("%s was skipped: %w", file, err)
	if !slices.ContainsFunc(s.problems, func(known error) bool { return known.Error() == err.Error() }) {
		s.problems = append(s.problems, err)
	}
}
