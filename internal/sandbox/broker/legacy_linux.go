//go:build !amd64

package broker

import "golang.org/x/sys/unix"

func legacyMetadataCalls() map[uint32]handler { return nil }

func legacyInspectCalls() map[uint32]handler { return nil }

// openCalls says which argument of each is the path.
func openCalls() map[uint32]int { return map[uint32]int{unix.SYS_OPENAT: 1} }
