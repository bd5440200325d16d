package linux

import (
	"bytes"
	"syscall"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/wire"
)

// passedBy returns the limit, if any, that a tree is over.
func passedBy(l sandbox.Limits, usage wire.Usage) *sandbox.Exceeded {
	switch {
	case l.Memory > 0 && int64(usage.Memory) > l.Memory:
		return sandbox.LimitExceeded("memory", "memory", sandbox.ByteSize(l.Memory))
	case l.Processes > 0 && len(usage.PIDs) > l.Processes:
		return sandbox.LimitExceeded("processes", "process", l.Processes)
	case l.CPU > 0 && time.Duration(usage.CPU) > l.CPU:
		return sandbox.LimitExceeded("cpu", "CPU time", l.CPU)
	case l.DiskWrite > 0 && int64(usage.Dirtied-usage.Cancelled) > l.DiskWrite:
		return sandbox.LimitExceeded("disk_write", "disk write", sandbox.ByteSize(l.DiskWrite))
	}
	return nil
}

// blamedFor recognises the limits that the kernel enforces without telling anyone.
func blamedFor(l sandbox.Limits, exitCode int, lowerOutput []byte) *sandbox.Exceeded {
	says := func(phrases ...string) bool { return containsAny(lowerOutput, phrases) }
	switch {
	case l.FileSize > 0 && (exitCode == 128+int(syscall.SIGXFSZ) || says("file size limit exceeded") ||
		exitCode != 0 && says("file too large")):
		return sandbox.LimitExceeded("file_size", "file size", sandbox.ByteSize(l.FileSize))
	case l.AddressSpace > 0 && exitCode != 0 &&
		says("cannot allocate", "out of memory", "memoryerror", "bad_alloc", "memory exhausted", "failed to reserve", "could not reserve"):
		return sandbox.LimitExceeded("address_space", "address space", sandbox.ByteSize(l.AddressSpace))
	}
	return nil
}

func containsAny(text []byte, phrases []string) bool {
	for _, phrase := range phrases {
		if bytes.Contains(text, []byte(phrase)) {
			return true
		}
	}
	return false
}
