package broker

import (
	"slices"

	"golang.org/x/sys/unix"
)

// A block is a run of BPF instructions. One that is jumped into always ends by
// answering, so no jump needs a label.
type block []unix.SockFilter

// Offsets in struct seccomp_data.
const (
	offsetNumber    = 0
	offsetArch      = 4
	offsetArguments = 16
)

func load(offset uint32) block {
	return block{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// argument loads the low half of an argument. The kernel ignores the high half
// of all that the filter looks at, so comparing it would open a way round.
func argument(n int) block { return load(uint32(offsetArguments + 8*n)) }

func mask(bits uint32) block { return block{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: bits}} }

func answer(action uint32) block    { return block{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }
func allow() block                  { return answer(unix.SECCOMP_RET_ALLOW) }
func notify() block                 { return answer(unix.SECCOMP_RET_USER_NOTIF) }
func refuse(errno unix.Errno) block { return answer(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

func jumpIf(test uint16, value uint32, then block) block {
	return slices.Concat(block{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: distance(len(then))}}, then)
}

func jumpUnless(value uint32, then block) block {
	return slices.Concat(block{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: distance(len(then))}}, then)
}

// on runs then if what was last loaded is one of the values.
func on(then block, values ...uint32) block {
	tests := make(block, len(values))
	for i, value := range values {
		tests[i] = unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: distance(len(values) - 1 - i)}
	}
	tests[len(tests)-1].Jf = distance(len(then))
	return append(tests, then...)
}

func distance(n int) uint8 {
	if n > 255 {
		panic("broker: a BPF jump is too long")
	}
	return uint8(n)
}
