package daemon

import (
	"os"
	"path/filepath"
	"sync"
)

// logFileSize is where the log moves to NAME.1, which replaces the one before.
const logFileSize = 16 << 20

// A LogFile takes the log of a daemon that has no standard error. A line that
// can't be written is dropped: the audit log is the record.
type LogFile struct {
	Path string

	mu   sync.Mutex
	file *os.File
	size int64
}

func (l *LogFile) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil && l.size >= logFileSize {
		l.file.Close()
		l.file = nil
		_ = os.Rename(l.Path, l.Path+".1")
	}
	if l.file == nil {
		l.open()
	}
	n, _ := l.file.Write(line)
	l.size += int64(n)
	return len(line), nil
}

func (l *LogFile) open() {
	_ = os.MkdirAll(filepath.Dir(l.Path), 0o700)
	l.file, _ = os.OpenFile(l.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if info, err := l.file.Stat(); err == nil {
		l.size = info.Size()
	}
}
