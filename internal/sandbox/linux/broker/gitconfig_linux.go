package broker

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

const maxGitConfig = 1 << 20

// replaceGitConfig answers the rename with which git saves its config. It takes
// the new text only if no key that could run something has changed. The text is
// copied into the old file, which so keeps its read-only mounts, and which the
// caller has no descriptor of.
func (b *Broker) replaceGitConfig(lock, config string) error {
	if !b.files.isWritable(config) || !b.files.isPlainFile(lock) || !isFileOrAbsent(config) {
		return b.refuse(config)
	}
	return inFolder(config, func(folder int, entry string) error {
		old, err := readAt(folder, entry)
		if errors.Is(err, unix.ENOENT) {
			err = nil
		}
		text, lockErr := readAt(folder, filepath.Base(lock))
		if err != nil || lockErr != nil || !gitrepo.IsHarmlessChange(config, old, text, b.files.launch.GitConfig) {
			return b.refuse(config)
		}
		file, err := openAt(folder, entry, unix.O_WRONLY|unix.O_CREAT)
		if err != nil {
			return err
		}
		defer file.Close()
		// Padding keeps the file valid for a reader who comes before the truncation.
		padding := bytes.Repeat([]byte("\n"), max(len(old)-len(text), 0))
		if _, err := file.Write(append(text, padding...)); err != nil {
			return err
		}
		return errors.Join(file.Truncate(int64(len(text))), unix.Unlinkat(folder, filepath.Base(lock), 0))
	})
}

func readAt(folder int, entry string) ([]byte, error) {
	file, err := openAt(folder, entry, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxGitConfig+1))
	if len(data) > maxGitConfig {
		return nil, unix.EFBIG
	}
	return data, err
}

func openAt(folder int, entry string, flags int) (*os.File, error) {
	fd, err := unix.Openat(folder, entry, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o666)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), entry), nil
}
