// Package gatekeeper lets a Go program judge shell commands, and run them contained.
//
// [Open] a workspace once. [Gate.Check] then gives the decision of `gatekeeper check`,
// and [Gate.Run] does what `gatekeeper run` does. Both follow the system's, the user's
// and the project's policy, as those files are at the time of the call.
//
// Check works within the calling process. Run needs the gatekeeper binary, which sets
// up the sandbox and starts its daemon on demand. Install the version that the program
// is built with: each decides by its own knowledge of commands.
//
// The exported API only grows between releases.
package gatekeeper

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/access/outside"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/pathguard"
)

// ErrNotInstalled is Run's error if Open found no gatekeeper binary.
var ErrNotInstalled = errors.New("the gatekeeper binary is not on PATH, outside the workspace: " +
	"install it, or name it in Options.Binary")

// Options configure a Gate. The zero value suits a program that works in its current directory.
type Options struct {
	// Dir is where commands start, by default the current directory. The workspace
	// is the git work tree that encloses it, or else Dir itself.
	Dir string
	// Env is the commands' whole environment before it is scrubbed, by default this
	// process's. Its HOME, XDG_CONFIG_HOME and GATEKEEPER_POLICY locate the user's policy.
	Env []string
	// Agent names the caller in the audit log and for the rate limit.
	Agent string
	// Binary is the path of gatekeeper. By default it is looked for on Env's PATH.
	Binary string
}

// A Gate judges and runs commands in one workspace. It is safe for concurrent
// use, and holds nothing that needs closing.
type Gate struct {
	options Options
	gate    *gate.Gate
}

// A Command is a line for bash.
type Command struct {
	Text string
	// Dir is where it starts: absolute, or relative to the Gate's Dir. It doesn't move the workspace.
	Dir string
	// Stdin is its input when it is run. Nil means none.
	Stdin io.Reader
}

// A Result is a decision and what came of it.
type Result struct {
	effect.Decision
	// Ran is false for a command that was refused.
	Ran bool
	// ExitCode is the command's own, or else 124 if the policy's time limit ended it,
	// 125 with an error, and 126 if it was refused.
	ExitCode int
	// Stdout and Stderr are redacted, and cut to the policy's output cap. They
	// are text: a byte that isn't valid UTF-8 is replaced.
	Stdout, Stderr string
	// Notes are gatekeeper's own words: why it refused, what it withheld, a limit that was met.
	Notes []string
	// Waiting is set if the command needs an approval. Once a person has given
	// this id to `gatekeeper approve`, the same Run goes through.
	Waiting string
}

// Open finds the workspace and the binary. It fails if the policy doesn't load.
func Open(options Options) (*Gate, error) {
	if options.Env == nil {
		options.Env = os.Environ()
	}
	options.Env = client.PinPaths(slices.Clone(options.Env), "")
	var err error
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	if options.Binary, err = findBinary(options); err != nil {
		return nil, err
	}
	g := &Gate{options, gate.New(gate.Options{Embedded: true, Program: options.Binary})}
	if _, err := g.Check(context.Background(), Command{Text: "true"}); err != nil {
		return nil, err
	}
	return g, nil
}

// findBinary returns the binary's resolved path, or "" if there is none. It passes over
// the workspace, where a command could have left a program of that name.
func findBinary(options Options) (string, error) {
	path := options.Binary
	if path == "" {
		dirs, err := locations.For(options.Env)
		if err != nil {
			return "", err
		}
		workspace, err := pathguard.FindWorkspace(options.Dir, dirs.Home)
		if err != nil {
			return "", err
		}
		var writable []string
		if workspace != "" {
			writable = append(writable, workspace)
		}
		if path = outside.NewUser(options.Env, writable).Find("gatekeeper"); path == "" {
			return "", nil
		}
	}
	path, err := filepath.Abs(path)
	if err == nil {
		_, err = exec.LookPath(path)
	}
	if err != nil {
		return "", fmt.Errorf("the gatekeeper binary: %w", err)
	}
	return filepath.EvalSymlinks(path)
}

// Check judges a command, and runs and records nothing. With an error, the verdict is Deny.
//
// Allow supposes that the command goes through Run: project code is allowed because the sandbox will hold it.
func (g *Gate) Check(ctx context.Context, command Command) (effect.Decision, error) {
	ruling, err := g.gate.Check(ctx, gate.Request{
		Command: command.Text, Dir: g.dir(command), Workspace: g.options.Dir, Env: g.options.Env, Agent: g.options.Agent,
	})
	if err != nil {
		return gate.Failure(err), cmp.Or(ctx.Err(), err)
	}
	return ruling.Decision, nil
}

// Run judges a command and, if it may run, runs it contained and waits for it. It never
// prompts. A refusal and a command that fails are Results. An error means that gatekeeper
// itself failed, or that ctx ended: the command then gets SIGTERM, and a second later is killed.
func (g *Gate) Run(ctx context.Context, command Command) (Result, error) {
	failed := Result{ExitCode: client.ExitFailed}
	if g.options.Binary == "" {
		return failed, ErrNotInstalled
	}
	flags := client.RunOptions{
		Command: command.Text, Dir: g.dir(command), Workspace: g.options.Dir, Agent: g.options.Agent, JSON: true,
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, g.options.Binary, append([]string{"run"}, flags.Args()...)...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = g.options.Env, command.Stdin, &stdout, &stderr
	// gatekeeper passes the signal on, so that the command can tidy up. Killing gatekeeper ends it for sure.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = time.Second
	failure := cmd.Run()
	if failure != nil && ctx.Err() != nil {
		return failed, ctx.Err()
	}
	var r client.RunResult
	if err := json.Unmarshal(stdout.Bytes(), &r); err != nil {
		return failed, fmt.Errorf("%s gave no result (%w) %s",
			g.options.Binary, cmp.Or(failure, err), gate.Sanitize(g.options.Env, stderr.String()))
	}
	if !r.Ran && r.ExitCode == client.ExitFailed && len(r.Reasons) > 0 {
		return failed, errors.New(r.Reasons[0].Message)
	}
	return Result{r.Decision, r.Ran, r.ExitCode, r.Stdout, r.Stderr, r.Notes, r.Waiting}, nil
}

func (g *Gate) dir(command Command) string {
	if filepath.IsAbs(command.Dir) {
		return command.Dir
	}
	return filepath.Join(g.options.Dir, command.Dir)
}
