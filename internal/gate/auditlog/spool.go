package auditlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"github.com/gatekeeper/gatekeeper/internal/store/lockedfile"
)

var errSpoolFull = errors.New("records come faster than they can be stored")

// spool appends "VERSION JSON" as a line. The newline before it ends any line
// that a killed writer left unfinished.
func (l *Log) spool(body []byte) error {
	line := fmt.Appendf(make([]byte, 0, len(body)+8), "\n%d %s\n", version, body)
	l.appending.Lock()
	defer l.appending.Unlock()
	file, size, err := lockedfile.Open(l.path(spoolFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	if size > spoolLimit {
		err = errSpoolFull
	} else if _, err = file.Write(line); err != nil {
		_ = file.Truncate(size)
	} else {
		l.spoolSize.Store(size + int64(len(line)))
		l.foldSoon()
	}
	return errors.Join(err, file.Close())
}

// takeSpool makes the spool the batch, while no writer is in it.
func (l *Log) takeSpool() error {
	file, _, err := lockedfile.Open(l.path(spoolFile), os.O_WRONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	return os.Rename(l.path(spoolFile), l.path(batchFile))
}

// parseLine makes a row of a spool's line, or of the news that it is torn.
func parseLine(line []byte) (row, error) {
	format, body, _ := bytes.Cut(line, []byte(" "))
	found, _ := strconv.Atoi(string(format))
	if found > version && json.Valid(body) {
		return row{}, laterVersion("the spool", found)
	}
	if r, err := newRow(body); found == version && err == nil {
		return r, nil
	}
	return noteRow(torn, fmt.Sprintf("%d bytes in the spool were no whole record: a writer was cut off", len(line)), link{})
}
