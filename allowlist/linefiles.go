package allowlist

import (
	"io"
	"os"
	"path"
	"syscall"
)

// lineFiles is what the line itself has done to files so far, by resolved path.
type lineFiles struct {
	changed map[string]bool
	// texts holds what the line is seen to write.
	texts map[string]word
	// links holds the targets of new links; an unknown one is empty.
	links map[string]string
	// origins holds where moved files came from.
	origins map[string]string
	// holders holds the folders into which a tracked folder was moved, at any depth.
	holders map[string]bool
	// faults says why the text that a file got from another, or had before an append, couldn't be read.
	faults map[string]error
}

// put makes a map on first use, since most lines need none of them.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (f *lineFiles) change(file string) {
	put(&f.changed, file, true)
	delete(f.texts, file)
}

func (f *lineFiles) store(file string, text word) {
	put(&f.texts, file, text)
	delete(f.faults, file)
}

func (f *lineFiles) touched(file string) bool { return f.changed[file] }

// enclosing returns the entry of m for file or the nearest folder above it, and the rest of the path.
func enclosing[V any](m map[string]V, file string) (value V, rest string, ok bool) {
	for dir := file; len(m) > 0 && len(dir) > 1; dir = path.Dir(dir) {
		if value, ok = m[dir]; ok {
			return value, file[len(dir):], true
		}
	}
	return value, "", false
}

// head returns the start of a file, as the line leaves it.
func (f *lineFiles) head(file string) string {
	if text, ok := f.texts[file]; ok {
		return text.Text
	}
	start, _ := readRegular(file, 256)
	return start
}

// readRegular reads up to limit bytes. It never blocks on a pipe or wakes a device.
func readRegular(name string, limit int64) (string, bool) {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return string(data), err == nil
}

// isLastingDir reports whether a folder exists, and the line has done nothing to it.
func (a *analysis) isLastingDir(dir string) bool {
	_, _, changed := enclosing(a.files.changed, dir)
	return (!changed || dir == a.site.Dir) && isDir(dir)
}

func isDir(name string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(name, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFDIR
}

func exists(name string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(name, &stat) == nil
}

func isExecutable(name string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(name, &stat) == nil && isProgram(&stat)
}

func isProgram(stat *syscall.Stat_t) bool {
	return stat.Mode&syscall.S_IFMT == syscall.S_IFREG && stat.Mode&0o111 != 0
}
