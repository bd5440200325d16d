package sandbox

import (
	"bytes"
	"syscall"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/wire"
)

// passedBy returns the limit, if any, that a tree is over.
func (l Limits) passedBy(usage wire.Usage) *Exceeded {
	switch {
	case l.Memory > 0 && int64(usage.Memory) > l.Memory:
		return exceeded("memory", "memory", byteSize(l.Memory))
	case l.Processes > 0 && len(usage.PIDs) > l.Processes:
		return exceeded("processes", "process", l.Processes)
	case l.CPU > 0 && time.Duration(usage.CPU) > l.CPU:
		return exceeded("cpu", "CPU time", l.CPU)
	case l.DiskWrite > 0 && int64(usage.Dirtied-usage.Cancelled) > l.DiskWrite:
		return exceeded("disk_write", "disk write", byteSize(l.DiskWrite))
	}
	return nil
}

// blamedFor recognises the limits that the kernel enforces without telling anyone.
func (l Limits) blamedFor(exitCode int, lowerOutput []byte) *Exceeded {
	says := func(phrases ...string) bool { return containsAny(lowerOutput, phrases) }
	switch {
	case l.FileSize > 0 && (exitCode == 128+int(syscall.SIGXFSZ) || says("file size limit exceeded") ||
		exitCode != 0 && says("file too large")):
		return exceeded("file_size", "file size", byteSize(l.FileSize))
	case l.AddressSpace > 0 && exitCode != 0 &&
		says("cannot allocate", "out of memory", "memoryerror", "bad_alloc", "memory exhausted", "failed to reserve", "could not reserve"):
		return exceeded("address_space", "address space", byteSize(l.AddressSpace))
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
