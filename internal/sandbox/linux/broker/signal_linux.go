package broker

import (
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/procfs"
)

// signalCalls keep a command to the processes of its workspace. Landlock's
// signal scope is too narrow for that, since it would shield the jobs.
func signalCalls() map[uint32]handler {
	first := func(b *Broker, c *call) (int, error) { return 0, b.mayReach(c.int(0)) }
	return map[uint32]handler{
		unix.SYS_TKILL: first, unix.SYS_TGKILL: first, unix.SYS_PRLIMIT64: first,
		unix.SYS_RT_SIGQUEUEINFO: first, unix.SYS_RT_TGSIGQUEUEINFO: first,
		unix.SYS_KILL:              (*Broker).kill,
		unix.SYS_FCNTL:             (*Broker).setOwner,
		unix.SYS_PIDFD_SEND_SIGNAL: (*Broker).signalByDescriptor,
	}
}

// mayReach judges a process, or a process group if target is negative.
func (b *Broker) mayReach(target int) error {
	if target < 0 {
		// A helper leads a group of its own, and no stranger can join one of a command's session.
		leaderIsHelper := procfs.Depth(-target, b.Keeper) >= 0 && !b.isCommand(-target)
		if target != -1 && !leaderIsHelper && b.anyCommand(func(p procfs.Process) bool { return p.Group == -target }) {
			return errProceed
		}
	} else if b.isCommand(target) {
		return errProceed
	}
	if err := unix.Kill(target, 0); err != nil {
		return err
	}
	return unix.EPERM
}

func (b *Broker) kill(c *call) (int, error) {
	if c.int(0) != 0 {
		return 0, b.mayReach(c.int(0))
	}
	caller, ok := procfs.Stat(int(c.thread))
	if !ok {
		return 0, unix.ESRCH
	}
	return 0, b.mayReach(-caller.Group)
}

func (b *Broker) setOwner(c *call) (int, error) {
	if c.int(2) == 0 {
		return 0, errProceed
	}
	return 0, b.mayReach(c.int(2))
}

func (b *Broker) signalByDescriptor(c *call) (int, error) {
	if c.int(3) != 0 {
		return 0, unix.EINVAL
	}
	pid := procfs.Number(procfs.Read(c.proc("fdinfo/"+strconv.Itoa(c.int(0)))), "Pid")
	switch {
	case pid == 0:
		return 0, unix.EBADF
	case pid < 0:
		return 0, unix.ESRCH
	case !b.isCommand(pid):
		return 0, unix.EPERM
	}
	return 0, unix.Kill(pid, unix.Signal(c.int(1)))
}
