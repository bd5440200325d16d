package setup

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/procfs"
)

// holdersOf names the programs that listen on a port, as far as this user may see them.
func holdersOf(port int) (programs []string) {
	listeners, _ := procfs.TCPListeners(port)
	if len(listeners) == 0 {
		return nil
	}
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		pid, err := strconv.Atoi(process.Name())
		if err != nil {
			continue
		}
		sockets := procfs.Sockets(pid)
		if slices.ContainsFunc(listeners, func(l procfs.TCPListener) bool { return slices.Contains(sockets, l.Inode) }) {
			programs = append(programs, strings.TrimSpace(string(procfs.Read(procfs.Path(pid, "comm")))))
		}
	}
	slices.Sort(programs)
	return slices.Compact(programs)
}
