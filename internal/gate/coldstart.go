package gate

import (
	"strings"

	"github.com/gatekeeper/gatekeeper/policies"
)

// rehearse has the specs that a command is likely to need parsed on another
// thread, while a new process surveys the files. Nothing depends on its result.
func rehearse(policy *policies.Policy, command string) {
	defer func() { _ = recover() }() // the real analysis will meet the same fault, and report it
	const maxBytes = 512
	for call := range strings.FieldsFuncSeq(command[:min(len(command), maxBytes)], func(r rune) bool { return strings.ContainsRune("|;&\n", r) }) {
		_, _ = policy.Specs().Describe(call)
	}
}

// growStack has the stack grow once, while it is shallow. Doubling it again and
// again in the depths of the parser is slow in a new process.
//
//go:noinline
func growStack(at int) byte {
	var frame [24 << 10]byte
	frame[at] = 1
	return frame[len(frame)-1-at]
}
