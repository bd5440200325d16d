// Package sandbox runs a line of shell text in real bash and has the kernel
// hold it to a [Spec].
//
// A [Runner] keeps two kinds of helper process, both of them this same binary
// started again (see [Main]). A keeper stands for one workspace: it owns the
// namespaces that the workspace's commands share. Each of its wardens runs one
// command at a time, adopts all that the command leaves behind, and answers its
// seccomp notifications. A helper that loses its socket to the Runner kills
// everything below it.
package sandbox

import (
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

// A Tier is a level of containment.
type Tier string

// The tiers, strongest first.
const (
	Full       Tier = "full"       // Landlock, seccomp, and user, mount, pid, IPC and network namespaces
	Basic      Tier = "basic"      // Landlock and seccomp
	Unconfined Tier = "unconfined" // limits and tree kill only
)

// A Spec is one command and all that it may do.
//
// Paths are absolute and resolved, and each covers what is below it. They are
// opened without following links, so one that has been swapped for a link since
// it was judged grants nothing.
type Spec struct {
	Text string
	Dir  string
	// Env is the command's whole environment, but for TMPDIR and what Proxy adds.
	Env []string
	// Umask, if set, replaces the Runner's own.
	Umask *int
	// Workspace names the commands that share a loopback network and can see
	// and signal each other.
	Workspace string
	// Tier is the least that will do. The zero value means Basic: a command only
	// runs Unconfined where that is asked for, and then it always does.
	Tier Tier

	// Stdin is handed over as it is if it is a file other than a terminal. Nil is /dev/null.
	Stdin io.Reader
	// Stdout and Stderr are not written after Run returns. If they are one
	// writer, the order of the two streams is kept.
	Stdout, Stderr io.Writer
	// Terminal, if set, gives the command a pseudo-terminal, which Stdout receives.
	Terminal *Terminal
	// Signals are passed to the command's process group.
	Signals <-chan os.Signal
	// ReportDir asks for Result.Dir.
	ReportDir bool

	// Read and Write need not name /proc, /dev/null and its kin, or TMPDIR. Write implies Read.
	Read, Write []string
	// Vouched says that the line runs no project code and no unknown program, and
	// names no path that is unknown until run time. It may then create and replace
	// the Write paths themselves, and remove those in Remove, which takes opening
	// the folders above them.
	Vouched bool
	Remove  []string
	// Hide lists credential stores and gatekeeper's own state, closed in both
	// tiers. Secrets lists the workspace's secret files, closed in the full tier.
	// Protect lists what may be read but not changed, whether or not it exists.
	// An entry in Read or Write for that very path, or one below it, opens it.
	Hide, Secrets, Protect []string
	// Copies, if set, reports whether the line could carry off the content of a
	// secret below one of Remove. The secret then stays masked, and can't be removed.
	Copies func(secret string) bool
	// StandIn, if set, returns what one of Secrets reads as. Else they can't be opened.
	StandIn func(secret string) string
	// Dormant, if set, reports whether one of Protect is a file of the work tree
	// that controls neither gatekeeper nor an agent, so that its loss opens nothing.
	Dormant func(path string) bool
	// Checkout lists those of Protect that a Vouched line's git may replace. No
	// mount holds them: they are put back when it has ended, or a few seconds into it.
	Checkout []string
	// GitConfig lets harmless keys through to a protected git config.
	GitConfig bool
	// AsideDir receives what a command put in a protected place. It should be
	// hidden. Where it can't be written, a folder in TempDir stands in.
	AsideDir string
	// TempDir is the command's TMPDIR, made if need be. The default is a lasting
	// folder for the workspace in the caller's temp folder.
	TempDir string

	// Proxy, if set, is called before the command starts, with a loopback
	// listener that only this command and its jobs can reach. It starts serving,
	// and returns variables to add to Env. The listener is closed when the last
	// process has ended. An Unconfined command has no proxy.
	Proxy func(net.Listener) (env []string)
	// HostPorts are services on the machine's loopback that may be reached.
	HostPorts []int
	// Sockets are Unix sockets outside the sandbox that may be reached.
	Sockets []string

	Limits Limits
	// Background marks a command that an agent runs in its background mode. It
	// is a job from the start: listed, never queued and never timed out.
	Background bool
	// Label stands for the command in a Job: the text, with its secrets masked.
	Label string
	// JobOutput, if set, is called when processes outlive the command. The
	// writer gets what they print from then on, and is closed when they have ended.
	JobOutput func(Job) io.WriteCloser
	// Queued, if set, is called once if the command has to wait its turn.
	Queued func(reason string)
	// Ended, if set, is called exactly once, when no process of the command is
	// left: before Run returns, unless there is a Job.
	Ended func()
}

// A Terminal describes the pseudo-terminal that a command gets.
type Terminal struct {
	Size    WindowSize
	Resized <-chan WindowSize
	// Input types Spec.Stdin on the terminal, and makes that the command's stdin.
	// The caller puts its own terminal in raw mode.
	Input bool
}

// A WindowSize is a terminal's size in characters.
type WindowSize struct{ Rows, Cols uint16 }

// Limits bound a command with all its descendants. Zero is no limit.
type Limits struct {
	Timeout      time.Duration // wall time, until bash exits
	CPU          time.Duration
	Memory       int64 // bytes resident
	Processes    int
	DiskWrite    int64 // bytes written to storage
	FileSize     int64 // bytes in any one file
	AddressSpace int64 // bytes in any one process
}

// A Result says how a command ended.
type Result struct {
	// ExitCode is as in a shell: 128 plus Signal if a signal ended bash. It is
	// 124 after a timeout.
	ExitCode int
	Signal   syscall.Signal
	Tier     Tier
	// Dir is bash's last directory, if that was asked for and bash told it.
	Dir string
	// Exceeded is the limit that the command ran into, if any.
	Exceeded *Exceeded
	Refusals []Refusal
	Changes  []Change
	// Job is set if processes outlive the command.
	Job *Job
	// Notes are whole sentences on anything else that the caller should be told.
	Notes []string
	// Waited is the time spent in the queue.
	Waited time.Duration
}

// Exceeded names a limit that was reached.
type Exceeded struct {
	// Key is the policy key, such as "limits.timeout".
	Key string
	// Message is a sentence that names the limit, its value and Key.
	Message string
}

// A Refusal is something that the command tried and the sandbox stopped.
type Refusal struct {
	Kind RefusalKind
	// Target is a path, an address with its port, or a port number.
	Target string
}

// A RefusalKind says what a Refusal's Target is.
type RefusalKind string

// The kinds of refusal. Paths are taken from the command's error messages and
// checked against the Spec, so they are hints.
const (
	RefusedRead   RefusalKind = "read"
	RefusedWrite  RefusalKind = "write"
	RefusedHost   RefusalKind = "host" // a connection that went round the proxy
	RefusedPort   RefusalKind = "port" // a service on the machine's loopback
	RefusedSocket RefusalKind = "socket"
)

// A Change is a protected path that changed without a grant.
type Change struct {
	Path string
	// Undone is false where the change looked like the user's own, or undoing it failed.
	Undone bool
	// Aside is where the changed version was moved to.
	Aside string
	// Message says all that in a sentence.
	Message string
}

// A Job is what outlives a command.
type Job struct {
	ID        int       `json:"id"`
	Workspace string    `json:"workspace"`
	Label     string    `json:"command"`
	Tier      Tier      `json:"tier"`
	Started   time.Time `json:"started"`
	// PIDs are as the workspace's commands see them.
	PIDs []int `json:"pids"`
	// Ports are the TCP ports that it listens on.
	Ports []int `json:"ports,omitempty"`
}

// Support says what can be enforced here.
type Support struct {
	// Tier is the strongest that could be set up.
	Tier        Tier `json:"tier"`
	LandlockABI int  `json:"landlock_abi"`
	// Broker is whether seccomp notifications work. Without them the basic tier
	// has no network at all, and commands in the full tier share none.
	Broker bool `json:"broker"`
	// Reason says why Tier is not Full.
	Reason string `json:"reason,omitempty"`
}

// Options configure a Runner.
type Options struct {
	// OneShot suits a process that runs a single command: it saves starting a
	// helper, and jobs end with their command.
	OneShot bool
	Queue   Queue
	// Handicap is for tests. Nothing that a user or agent controls may set it.
	Handicap Handicap
}

// A Queue says when a command must wait for others. Zero is no limit. A
// command never waits while no other is running.
type Queue struct {
	Concurrency int
	// MemoryBudget is for all commands and jobs together, in bytes.
	MemoryBudget int64
	// MemoryPressure is the share of time, in percent, that the machine's tasks
	// may stall for want of memory.
	MemoryPressure float64
}

// A Handicap takes something away from the sandbox, so that a test can imitate
// a weaker machine or show which layer stops an attack.
type Handicap struct {
	NoNamespaces bool
	// LandlockABI, if not zero, is the highest version to use.
	LandlockABI int
	NoLandlock  bool
	NoSeccomp   bool
	NoMounts    bool
	NoUndo      bool
}
