// Package view is the text of `gatekeeper history`, `diff` and `undo`, for a person and for an agent alike.
package view

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/checkpoint"
	"github.com/gatekeeper/gatekeeper/redact"
)

// The commands that a Query can be for.
const (
	History = "history"
	Diff    = "diff"
	Undo    = "undo"
)

// A Query is one of the commands, with its arguments read.
type Query struct {
	Command string `json:"command"`
	// Dir is where it was given.
	Dir string `json:"cwd"`
	checkpoint.Selection
	// Operands are the paths as they were written.
	Operands []string `json:"operands,omitempty"`
	JSON     bool     `json:"json,omitempty"`
	DryRun   bool     `json:"dry_run,omitempty"`
	// Limit is the most steps that history lists, or 0.
	Limit int `json:"limit,omitempty"`
}

// A Viewer answers queries about one store.
type Viewer struct {
	Store    *checkpoint.Store
	Out      io.Writer
	Redactor *redact.Redactor
	// Secret reports whether the content of a file must not be shown, and Protected whether the file can run code
	// outside the sandbox or controls an agent. Both take absolute paths.
	Secret, Protected func(path string) bool

	// By labels an undo in the history.
	By checkpoint.Step
	// Excuse calls its argument, whose changes to protected files no running command must be blamed for.
	Excuse func(change func())
	// Undone, if set, hears the id of an undo that was carried out.
	Undone func(step int64)
	// Confirm puts a question to the person. It is nil for an agent, whose command was approved before it started.
	Confirm func(question string) (bool, error)
}

// Answer writes the answer to a query.
func (v *Viewer) Answer(ctx context.Context, query Query) error {
	switch query.Command {
	case History:
		return v.history(ctx, query)
	case Diff:
		return v.diff(ctx, query)
	case Undo:
		return v.undo(ctx, query)
	}
	return fmt.Errorf("there is no command %q", query.Command)
}

func (v *Viewer) printf(format string, args ...any) { fmt.Fprintf(v.Out, format, args...) }

// printable makes a name, which any command may have chosen, fit for one line.
func (v *Viewer) printable(text string) string { return redact.Escape(v.Redactor.String(text)) }

func (v *Viewer) name(c checkpoint.Change) string {
	if c.Before.IsDir() && !c.After.Exists() || c.After.IsDir() {
		return v.printable(c.Path) + "/"
	}
	return v.printable(c.Path)
}

// title says what a step was.
func (v *Viewer) title(step *checkpoint.Entered) string {
	if step.Kind == checkpoint.Outside {
		return "(changes made outside gatekeeper)"
	}
	const longest = 200
	title := v.printable(step.Command)
	if len(title) > longest {
		return strings.ToValidUTF8(title[:longest], "") + "…"
	}
	return title
}

// doubt says why a step may hold changes that are not its own, if it may.
func doubt(step *checkpoint.Entered) string {
	switch {
	case step.Running:
		return "it is still running"
	case step.Unfinished:
		return "its end was not seen, so it may include later changes by others"
	case step.Overlapped && step.Kind == checkpoint.Outside:
		return "a job was running, which may have made them"
	case step.Overlapped:
		return "another command or a job ran beside it, and may have made some of the changes"
	}
	return ""
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Size writes a number of bytes for a person.
func Size(bytes int64) string {
	for _, unit := range []struct {
		name string
		size float64
	}{{"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}} {
		if float64(bytes) >= unit.size {
			return fmt.Sprintf("%.1f %s", float64(bytes)/unit.size, unit.name)
		}
	}
	return fmt.Sprintf("%d B", bytes)
}
