package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/checkpoint"
	"github.com/gatekeeper/gatekeeper/internal/checkpoint/view"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/redact"
)

// ReadSteps reads the arguments of diff and undo. Dash is the place of "--" among them, or -1.
// With onwards, first is the value of --since or --to.
func ReadSteps(command string, args []string, dash int, first string, onwards bool) (view.Query, error) {
	query, steps := view.Query{Command: command}, args
	if dash >= 0 {
		steps, query.Operands = args[:dash], args[dash:]
	}
	if query.Onwards = onwards; onwards {
		steps = append([]string{first}, steps...)
	}
	for _, word := range steps {
		id, err := strconv.ParseInt(word, 10, 64)
		switch {
		case err != nil || id < 1:
			return query, fmt.Errorf("%q is no step: give a number from `gatekeeper history`, and paths after --", word)
		case query.Step != 0:
			return query, errors.New("only one step can be named")
		}
		query.Step = id
	}
	for _, path := range query.Operands {
		if path == "" {
			return query, errors.New("a path is empty")
		}
	}
	return query, nil
}

// History is `gatekeeper history`, `diff` and `undo` on this process's streams.
func History(env []string, query view.Query, yes bool) (err error) {
	if query.Dir, err = os.Getwd(); err != nil {
		return fmt.Errorf("the current directory has been removed, so go to the workspace's folder: %w", err)
	}
	if socket := environ.Get(env, view.SocketVariable); socket != "" {
		return view.Ask(socket, query, os.Stdout)
	}
	if environ.Get(env, gate.InsideVariable) != "" {
		return fmt.Errorf("a command that gatekeeper runs only reaches the history by calling `gatekeeper %s` "+
			"in its own line, and outside the agent's own sandbox", query.Command)
	}
	g := gate.New(gate.Options{})
	defer g.Close()
	return g.History(context.Background(), env, query, os.Stdout, asker(yes))
}

// asker returns what puts a question to the person at the terminal.
func asker(yes bool) func(question string) (bool, error) {
	return func(question string) (bool, error) {
		if yes {
			return true, nil
		}
		if !isTerminal(os.Stdin) {
			return false, errors.New("nothing was done, since there is no terminal to ask on: add --yes")
		}
		fmt.Fprintf(os.Stderr, "%s [y/N] ", question)
		answer := strings.ToLower(readAnswer(os.Stdin))
		return answer == "y" || answer == "yes", nil
	}
}

// Purge is `gatekeeper purge` on this process's streams.
func Purge(env []string, all, yes bool) error {
	dirs, err := locations.For(env)
	if err != nil {
		return err
	}
	if environ.Get(env, gate.InsideVariable) != "" {
		return errors.New("only the user may purge checkpoints, in a terminal of their own")
	}
	workspace := ""
	if !all {
		g := gate.New(gate.Options{})
		defer g.Close()
		dir, _ := os.Getwd()
		if workspace, _, err = g.HistoryWorkspace(env, dir); err != nil {
			return err
		}
	}
	picks := func(usage checkpoint.Usage) bool { return all || usage.Workspace == workspace && workspace != "" }
	usages, err := checkpoint.Usages(dirs.State)
	found := false
	for _, usage := range usages {
		if picks(usage) {
			found = true
			fmt.Printf("%9s  %s\n", view.Size(usage.Bytes), redact.Escape(usage.Workspace))
		}
	}
	if !found {
		fmt.Println("There are no checkpoints to delete.")
		return err
	}
	if agreed, err := asker(yes)("Delete these checkpoints for good?"); !agreed {
		return err
	}
	if _, err = checkpoint.Purge(context.Background(), dirs.State, picks); err == nil {
		fmt.Println("Deleted.")
	}
	return err
}
