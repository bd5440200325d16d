package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"unicode/utf8"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
	"github.com/gatekeeper/gatekeeper/internal/rpc/daemon"
)

// WriteDecision writes a line of JSON: the ruling's decision or, after an error, a denial.
func WriteDecision(out io.Writer, ruling *gate.Ruling, err error) error {
	var line struct {
		effect.Decision
		Error string `json:"error,omitempty"`
	}
	if err != nil {
		line.Decision, line.Error = gate.Failure(err), err.Error()
	} else {
		line.Decision = ruling.Decision
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(line)
}

// Batch writes one decision for each line of in, a blank or bad one too, so that
// the two can be matched by position. It returns how many lines got an error.
func Batch(g *gate.Gate, base gate.Request, in io.Reader, out io.Writer) (failed int, err error) {
	lines := bufio.NewReaderSize(in, client.MaxRequest)
	for number := 1; ; number++ {
		line, err := lines.ReadSlice('\n')
		tooLong := errors.Is(err, bufio.ErrBufferFull)
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return failed, err
		}
		if len(line) == 0 {
			return failed, nil
		}
		var ruling *gate.Ruling
		if tooLong {
			err = fmt.Errorf("it is longer than %d bytes", client.MaxRequest)
		} else {
			ruling, err = checkLine(g, base, line)
		}
		if err != nil {
			failed, err = failed+1, fmt.Errorf("line %d: %w", number, err)
		}
		if err := WriteDecision(out, ruling, err); err != nil {
			return failed, err
		}
	}
}

func checkLine(g *gate.Gate, request gate.Request, line []byte) (*gate.Ruling, error) {
	if !utf8.Valid(line) {
		return nil, errors.New("it is not valid UTF-8")
	}
	var fields struct {
		Command *string `json:"command"`
		Dir     string  `json:"cwd"`
	}
	if err := json.Unmarshal(bytes.TrimPrefix(line, []byte("\ufeff")), &fields); err != nil {
		return nil, fmt.Errorf(`expected {"command":...,"cwd":...}: %s`, daemon.DescribeJSONError(err))
	}
	if fields.Command == nil {
		return nil, errors.New(`it has no "command"`)
	}
	request.Command, request.Dir = *fields.Command, Within(request.Dir, fields.Dir)
	return g.Check(context.Background(), request)
}

// Within makes dir absolute. It doesn't clean it: ".." after a link is the kernel's to resolve.
func Within(base, dir string) string {
	if filepath.IsAbs(dir) {
		return dir
	}
	if dir == "" || base == "" {
		return base
	}
	return base + "/" + dir
}
