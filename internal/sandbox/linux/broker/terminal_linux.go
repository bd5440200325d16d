package broker

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/procfs"
	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/wire"
)

const terminals = "/dev/pts/"

// terminalRules send the broker few opens but those of terminals.
func terminalRules() (rules block) {
	for number, n := range openCalls() {
		rules = append(rules, on(slices.Concat(argument(n.path+1), mask(unix.O_ACCMODE|unix.O_CREAT), on(notify(), unix.O_RDWR), allow()), number)...)
	}
	return rules
}

// openPeer answers TIOCGPTPEER.
func (b *Broker) openPeer(c *call) (int, error) {
	return b.giveTerminal(c, procfs.TerminalIndex(int(c.thread), strconv.Itoa(c.int(0))), c.int(2))
}

// giveTerminal serves a command that shares /dev/pts with the user's terminals.
// Landlock closes the folder, since it can't name a terminal that is yet to be
// made, and the broker opens those whose master side the workspace holds.
func (b *Broker) giveTerminal(c *call, index string, flags int) (int, error) {
	ours := func() bool {
		return b.anyCommand(func(p procfs.Process) bool { return slices.Contains(procfs.Terminals(p.PID), index) })
	}
	if !ours() {
		return 0, errProceed
	}
	fd, err := unix.Open(terminals+index, flags&(unix.O_ACCMODE|unix.O_NONBLOCK)|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer wire.CloseAll(fd)
	if !ours() { // the number may have passed to another terminal, as it can't while this is open
		return 0, errProceed
	}
	return c.give(fd, -1, flags&unix.O_CLOEXEC != 0)
}
