package auditlog

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
)

// A link is a place in the chain. The zero link is its start.
type link struct {
	seq  int64
	hash [sha256.Size]byte
}

func (k link) String() string { return fmt.Sprintf("%d:%x", k.seq, k.hash) }

func parseLink(text string) (k link, err error) {
	seq, hash, _ := strings.Cut(text, ":")
	k.seq, err = strconv.ParseInt(seq, 10, 64)
	sum, hexErr := hex.DecodeString(hash)
	if err != nil || hexErr != nil || k.seq < 0 || len(sum) != len(k.hash) {
		return link{}, fmt.Errorf("%q is not a head of the log: that is NUMBER:HASH, as `log verify` prints it", text)
	}
	copy(k.hash[:], sum)
	return k, nil
}

// A row is a record's JSON, with the columns that queries need drawn from it.
type row struct {
	body []byte
	// The order is that of rowColumns.
	texts   [7]string
	numbers [4]int64
}

const rowColumns = "event, id, agent, tool, program, verdict, rule, time, hooked, exit_code, duration_ms, record"

// noExit stands in the column for a missing exit code.
const noExit = -1

func newRow(body []byte) (row, error) {
	var r struct {
		Time                                  time.Time
		Event, ID, Agent, Tool, Program, Rule string
		Verdict                               effect.Verdict
		Hooked                                bool
		ExitCode                              int64 `json:"exit_code"`
		DurationMS                            int64 `json:"duration_ms"`
	}
	r.ExitCode = noExit
	if err := json.Unmarshal(body, &r); err != nil {
		return row{}, err
	}
	if r.Event == "" {
		return row{}, errors.New("a record has no event")
	}
	var hooked int64
	if r.Hooked {
		hooked = 1
	}
	return row{
		body:    body,
		texts:   [...]string{r.Event, r.ID, r.Agent, r.Tool, r.Program, r.Verdict.String(), r.Rule},
		numbers: [...]int64{r.Time.UnixMicro(), hooked, r.ExitCode, r.DurationMS},
	}, nil
}

// A note is a record that the log writes about itself.
type note struct {
	Record
	// Through is the last link that retention removed.
	Through string `json:"through,omitempty"`
}

func noteRow(event Event, text string, through link) (row, error) {
	n := note{Record: Record{Time: time.Now().UTC().Truncate(time.Microsecond), Event: event, Verdict: effect.Allow, Reason: text}}
	if event == pruned {
		n.Through = through.String()
	}
	body, err := json.Marshal(n)
	if err != nil {
		return row{}, err
	}
	return newRow(body)
}

// next returns the link that r makes after k. Its hash covers every column.
func (k link) next(r *row) link {
	var space [1024]byte
	input := binary.BigEndian.AppendUint64(append(space[:0], k.hash[:]...), uint64(k.seq+1))
	for _, text := range r.texts {
		input = append(binary.BigEndian.AppendUint64(input, uint64(len(text))), text...)
	}
	for _, number := range r.numbers {
		input = binary.BigEndian.AppendUint64(input, uint64(number))
	}
	return link{k.seq + 1, sha256.Sum256(append(input, r.body...))}
}

// readHead reports found as false if the file is missing or damaged.
func (l *Log) readHead() (head link, found bool, err error) {
	text, err := os.ReadFile(l.path(headFile))
	if errors.Is(err, fs.ErrNotExist) {
		return link{}, false, nil
	} else if err != nil {
		return link{}, false, err
	}
	format, rest, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	if number, _ := strconv.Atoi(format); number > version {
		return link{}, false, laterVersion(l.path(headFile), number)
	}
	head, damage := parseLink(rest)
	return head, damage == nil, nil
}

func (l *Log) writeHead(head link) error {
	file, err := os.OpenFile(l.path(headFile+".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%d %s\n", version, head)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), l.path(headFile))
}
