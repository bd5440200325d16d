package view

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// SocketVariable names, for a command that calls history, diff or undo, the socket on which gatekeeper answers them.
// The store itself is out of every command's reach.
const SocketVariable = "GATEKEEPER_HISTORY"

// A reply is a piece of an answer. The last one has Done.
type reply struct {
	Text  []byte `json:"text,omitempty"`
	Done  bool   `json:"done,omitempty"`
	Error string `json:"error,omitempty"`
}

type replyWriter struct{ *json.Encoder }

func (w replyWriter) Write(p []byte) (int, error) { return len(p), w.Encode(reply{Text: p}) }

// Serve answers one query on a connection, and closes it.
func Serve(conn net.Conn, answer func(Query, io.Writer) error) {
	defer conn.Close()
	var query Query
	_ = conn.SetReadDeadline(time.Now().Add(10 * time.Second))
	out, last := replyWriter{json.NewEncoder(conn)}, reply{Done: true}
	err := json.NewDecoder(io.LimitReader(conn, 1<<20)).Decode(&query)
	if err == nil {
		err = answer(query, out)
	}
	if err != nil {
		last.Error = err.Error()
	}
	_ = out.Encode(last)
}

// Ask puts a query to the socket, and copies the answer to out.
func Ask(socket string, query Query, out io.Writer) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return fmt.Errorf("the history can't be reached from this sandbox, so ask the user to run the command: %w", err)
	}
	defer conn.Close()
	if err := json.NewEncoder(conn).Encode(query); err != nil {
		return err
	}
	for decoder := json.NewDecoder(conn); ; {
		var next reply
		if err := decoder.Decode(&next); err != nil {
			return fmt.Errorf("gatekeeper's answer broke off: %w", err)
		}
		if next.Error != "" {
			return errors.New(next.Error)
		}
		if _, err := out.Write(next.Text); err != nil || next.Done {
			return err
		}
	}
}
