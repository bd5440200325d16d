//go:build !linux

package protect

import "golang.org/x/sys/unix"

const searchOnly = unix.O_RDONLY
