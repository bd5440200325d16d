// Package client is the calling side of the daemon's socket: the messages, the
// flags of `gatekeeper run`, and starting a daemon on demand.
//
// It runs twice for every command of an agent, so it imports nothing of the
// pipeline, and speaks to the socket with plain system calls. It even does without
// fmt, strings and encoding/json: package early says why.
package client

import (
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
)

// Protocol is the version of the socket's messages. They only grow within one.
const Protocol = 1

// MaxRequest is the longest request line that the daemon takes, in bytes.
const MaxRequest = 1 << 20

// The exit statuses of `gatekeeper run` that are not the command's own.
const (
	ExitTimedOut = 124
	ExitFailed   = 125
	ExitRefused  = 126
)

// The error codes: those of JSON-RPC 2.0, then gatekeeper's own.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeUnknownMethod  = -32601
	CodeInvalidParams  = -32602
	CodeFailed         = -32000 // the request was understood, and could not be met
	CodeConfined       = -32001 // the caller and the daemon are not confined alike
	CodeLeaving        = -32002 // the daemon makes way for another; nothing was done
	CodeOtherBuild     = -32003 // the daemon is a newer build than the caller
)

// An Error is the daemon's answer to a request that it did not meet.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// CheckParams asks for a decision.
type CheckParams struct {
	Command string `json:"command"`
	Dir     string `json:"cwd"`
	// Env is the caller's whole environment. Without it, the daemon's is used.
	Env []string `json:"env,omitempty"`
	// Workspace is where the agent started, if that is not Dir.
	Workspace    string `json:"workspace,omitempty"`
	Agent        string `json:"agent,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	Uncontained  bool   `json:"uncontained,omitempty"`
	// Extra is access that is asked for beyond the command's own grant.
	Extra effect.Grant `json:"extra,omitzero"`
}

// RunParams asks for a decision, and for the command to run if it may.
type RunParams struct {
	CheckParams
	TimeoutMillis int64  `json:"timeout_ms,omitempty"`
	Ticket        string `json:"ticket,omitempty"`
	Hooked        bool   `json:"hooked,omitempty"`
	Background    bool   `json:"background,omitempty"`
	ReportDir     bool   `json:"report_cwd,omitempty"`
	Umask         *int   `json:"umask,omitempty"`
	// Stream has output sent as it comes, and not in the result.
	Stream bool `json:"stream,omitempty"`
	// Merge sends standard error to standard output, which keeps their order.
	Merge bool `json:"merge,omitempty"`
	// NotifyStart asks for a "started" notification once the command is allowed.
	NotifyStart bool `json:"notify_start,omitempty"`
	// Input is the text of standard input.
	Input string `json:"input,omitempty"`
	// Attached says that standard input is the descriptor sent with the request.
	Attached bool `json:"stdin_attached,omitempty"`
	// Terminal gives the command a pseudo-terminal.
	Terminal *Terminal `json:"terminal,omitempty"`
}

// A Terminal describes a command's pseudo-terminal.
type Terminal struct {
	Size
	// Input has standard input typed on the terminal.
	Input bool `json:"input,omitempty"`
}

// A Size is a terminal's, in characters.
type Size struct {
	Rows uint16 `json:"rows"`
	Cols uint16 `json:"cols"`
}

// A RunResult is a decision and what came of it.
type RunResult struct {
	effect.Decision
	// Ran tells a command that exits 126 from one that was refused.
	Ran      bool   `json:"ran"`
	ExitCode int    `json:"exit_code"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	Tier     string `json:"tier"`
	// Notes are gatekeeper's own words: a refusal, a limit that was met, a warning.
	Notes []string `json:"notes,omitempty"`
	// Waiting is the id under which a person can approve a refused command.
	Waiting string `json:"waiting,omitempty"`
	// Dir is the shell's final directory, if that was asked for.
	Dir string `json:"cwd,omitempty"`
	// Encoded is the result as a daemon sent it. Only ExitCode, Notes, Waiting and
	// Dir have then been filled in.
	Encoded []byte `json:"-"`
}

// Hello opens a conversation in which the caller must be served by its own build.
type Hello struct {
	Build Build `json:"build,omitzero"`
}

// A Build tells one installed binary from another.
type Build struct {
	Modified int64 `json:"modified"`
	Size     int64 `json:"size"`
}

// A HookCall is all that `gatekeeper hook` was given.
type HookCall struct {
	// Args are the words after "hook".
	Args []string `json:"args"`
	// Payload is nil if standard input was too long, late or unreadable.
	Payload []byte   `json:"payload"`
	Env     []string `json:"env"`
	Dir     string   `json:"cwd"`
	// Program is the path of the binary that was called.
	Program string `json:"program"`
	// Parent is the id of the process that called it.
	Parent int   `json:"parent"`
	Build  Build `json:"build,omitzero"`
}

// A HookAnswer is what `gatekeeper hook` prints, and its exit status.
type HookAnswer struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	Exit   int    `json:"exit_code"`
}

// millis rounds up, since 0 stands for the policy's limit.
func millis(d time.Duration) int64 { return int64((d + time.Millisecond - 1) / time.Millisecond) }
