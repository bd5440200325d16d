package sandbox

import "context"

// A Backend holds commands to their plans by one system's means, and owns what
// outlives a command. It is safe for concurrent use.
type Backend interface {
	// Prepare does in the background what the first command would wait for.
	Prepare()
	// Support says what can be enforced here.
	Support() Support
	// Run returns when bash has exited. Cancelling ctx kills all its processes. A plan
	// that can't be held in full is an error, and so is the loss of a helper.
	Run(ctx context.Context, command Command) (Result, error)
	// Jobs lists the jobs, oldest first.
	Jobs() []Job
	// Ports lists the TCP ports on which a workspace's confined commands and jobs listen.
	Ports(workspace string) []int
	// MemoryInUse is the sum over all commands and jobs, in bytes.
	MemoryInUse() int64
	// Busy reports whether any command or job is running.
	Busy() bool
	// Kill ends a job, and returns when its processes are gone.
	Kill(id int) error
	// KillAll ends every command and job.
	KillAll()
	// Close also ends the helpers.
	Close()
}
