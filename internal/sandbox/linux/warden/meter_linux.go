package warden

import (
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/procfs"
	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/wire"
)

// A meter adds up what a tree uses. The kernel adds a process's counters to
// those of whoever waits for it, so the sum is that of the living and of the
// children that the warden has collected.
type meter struct {
	counters    int // the warden's own /proc/self/io
	memoryLimit int

	mu        sync.Mutex
	collected wire.Usage
	// ours says, for each listening socket seen, whether the tree holds it.
	ours map[uint32]bool
}

// collect waits for a child that has exited.
func (m *meter) collect() (int, unix.WaitStatus) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var status unix.WaitStatus
	var used unix.Rusage
	addCounters(&m.collected, m.ownCounters(), -1)
	pid, _ := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, &used)
	addCounters(&m.collected, m.ownCounters(), 1)
	m.collected.CPU += int(used.Utime.Nano() + used.Stime.Nano())
	return pid, status
}

func (m *meter) ownCounters() []byte {
	data := make([]byte, 256)
	n, _ := unix.Pread(m.counters, data, 0)
	return data[:max(n, 0)]
}

func addCounters(usage *wire.Usage, counters []byte, sign int) {
	usage.Dirtied += sign * procfs.Number(counters, "write_bytes")
	usage.Cancelled += sign * procfs.Number(counters, "cancelled_write_bytes")
}

func (m *meter) finished() wire.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.collected
}

func (m *meter) measure() wire.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	usage := m.collected
	procfs.Descendants(os.Getpid(), func(p procfs.Process) bool {
		usage.CPU += int(p.CPU)
		usage.Memory += p.Resident
		counters := procfs.Read(procfs.Path(p.PID, "io")) // closed for zombies, and processes that are not dumpable
		addCounters(&usage, counters, 1)
		if !p.Zombie {
			usage.PIDs = append(usage.PIDs, p.PID)
		}
		return true
	})
	if m.memoryLimit > 0 && usage.Memory > m.memoryLimit {
		usage.Memory = proportionalMemory(usage.PIDs)
	}
	usage.Ports = m.ports(usage.PIDs)
	return usage
}

// proportionalMemory counts shared pages once, and mapped files, which the
// kernel can drop, not at all. It is slow, so it only confirms an excess.
func proportionalMemory(pids []int) (total int) {
	for _, pid := range pids {
		if rollup := procfs.Read(procfs.Path(pid, "smaps_rollup")); len(rollup) > 0 {
			total += (procfs.Number(rollup, "Pss") - procfs.Number(rollup, "Pss_File")) << 10
		} else if process, ok := procfs.Stat(pid); ok {
			total += process.Resident
		}
	}
	return total
}

func (m *meter) ports(pids []int) []int {
	listeners, _ := procfs.TCPListeners(0)
	held := sync.OnceValue(func() (inodes []uint32) {
		for _, pid := range pids {
			inodes = append(inodes, procfs.Sockets(pid)...)
		}
		return inodes
	})
	var ports []int
	ours := map[uint32]bool{}
	for _, listener := range listeners {
		// A socket on its way from parent to child can be missed, so only a find is final.
		if ours[listener.Inode] = m.ours[listener.Inode] || slices.Contains(held(), listener.Inode); ours[listener.Inode] {
			ports = append(ports, listener.Port)
		}
	}
	m.ours = ours
	slices.Sort(ports)
	return slices.Compact(ports)
}
