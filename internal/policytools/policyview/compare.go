package policyview

import (
	"fmt"
	"io"
	"slices"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/policytools/replay"
	"github.com/gatekeeper/gatekeeper/policies"
	"github.com/gatekeeper/gatekeeper/redact"
)

// shownCommands bounds the replayed commands that are printed for each direction.
const shownCommands = 20

// A Comparison is how two policy files differ, in their text and on past commands.
type Comparison struct {
	Changes []Change `json:"changes"`
	// Commands holds the logged commands whose verdict differs, the commonest first.
	Commands []Replayed `json:"commands"`
	Replayed int        `json:"replayed"`
	Skipped  int        `json:"skipped"`
}

// Replayed is one logged command under both policies.
type Replayed struct {
	Direction Direction      `json:"direction"`
	Command   string         `json:"command"`
	Dir       string         `json:"cwd"`
	Times     int            `json:"times"`
	Old       effect.Verdict `json:"old"`
	New       effect.Verdict `json:"new"`
}

// Compare reads each file as the only layer over its preset.
func Compare(here policies.Sources, oldFile, newFile string, history replay.History) (Comparison, error) {
	var trials [2]replay.Trials
	var loaded [2]*gate.Trial
	for i, file := range []string{oldFile, newFile} {
		sources := policies.Sources{Env: here.Env, Workspace: here.Workspace, User: file, UserOnly: true}
		trials[i].Sources = sources
		sources.AllProjects = true
		var err error
		if loaded[i], err = gate.NewTrial(gate.Scenario{Sources: sources, AssumeSandbox: true}); err != nil {
			return Comparison{}, err
		}
	}
	result := Comparison{Changes: append([]Change{}, Diff(loaded[0], loaded[1])...), Commands: []Replayed{}, Skipped: history.Skipped}
	for _, c := range history.Commands {
		var verdicts [2]effect.Verdict
		for i := range trials {
			trial, err := trials[i].In(c.Workspace)
			if err != nil {
				return Comparison{}, err
			}
			_, decision := trial.Command(c.Dir, c.Text)
			verdicts[i] = decision.Verdict
		}
		result.Replayed += c.Times
		if old, now := verdicts[0], verdicts[1]; old != now {
			result.Commands = append(result.Commands, Replayed{directionOf(old, now), c.Text, c.Dir, c.Times, old, now})
		}
	}
	return result, nil
}

// Loosens reports whether anything may be permitted that wasn't.
func (c Comparison) Loosens() bool {
	return slices.ContainsFunc(c.Changes, func(change Change) bool { return change.Direction == Looser }) ||
		slices.ContainsFunc(c.Commands, func(r Replayed) bool { return r.Direction == Looser })
}

// Print writes the comparison for a person.
func (c Comparison) Print(out io.Writer) {
	PrintChanges(out, c.Changes)
	if c.Replayed+c.Skipped == 0 {
		return
	}
	fmt.Fprintf(out, "\nReplayed %s from the log", counted(c.Replayed, "command"))
	if c.Skipped > 0 {
		fmt.Fprintf(out, ", and skipped %d with no text or whose folder is gone", c.Skipped)
	}
	if len(c.Commands) == 0 {
		fmt.Fprint(out, ". No verdict differs")
	}
	fmt.Fprintln(out, ".")
	for _, direction := range []Direction{Looser, Tighter} {
		commands := slices.DeleteFunc(slices.Clone(c.Commands), func(r Replayed) bool { return r.Direction != direction })
		for _, r := range commands[:min(len(commands), shownCommands)] {
			fmt.Fprintf(out, "%-8s %s -> %s, %s: %.200s\n", direction, r.Old, r.New, counted(r.Times, "time"), redact.Escape(r.Command))
		}
		if more := len(commands) - shownCommands; more > 0 {
			fmt.Fprintf(out, "%-8s and %d more (see --json)\n", direction, more)
		}
	}
}

// PrintChanges writes one line for each change, what became looser first.
func PrintChanges(out io.Writer, changes []Change) {
	if len(changes) == 0 {
		fmt.Fprintln(out, "No rule or setting differs.")
	}
	for _, direction := range []Direction{Looser, Tighter, Changed} {
		for _, change := range changes {
			if change.Direction == direction {
				fmt.Fprintf(out, "%-8s %s\n", direction, redact.Escape(change.What))
			}
		}
	}
}
