package allowlist

import (
	"slices"
	"strings"
)

// readXargs runs the command with what standard input holds, which is mostly unknown.
func (in *invocation) readXargs() bool {
	command := in.operands
	if len(command) == 0 {
		return true
	}
	if isRemover(command[0]) && in.removesListed(command) {
		return true
	}
	input := unknownWords()
	if in.stdin != nil {
		input.From = in.stdin.From
	}
	items := []word{input}
	if in.stdin != nil && !opaque(*in.stdin) && !in.given("-0", "-d", "-a", "-E", "-e") {
		if words, ok := splitQuoted(*in.stdin); ok && len(words) > 0 {
			items = words
		}
	}
	if in.stdin != nil && len(in.stdin.From) > 0 && opaque(items[0]) {
		if found, ok := in.finds[in.stdin.From[0]]; ok && found.HiddenName() != "" {
			items = append(items, word{Text: anything + "/" + found.HiddenName(), From: input.From})
		}
	}
	f := in.inner()
	f.stdin, f.stdinFile = nil, nil
	for _, name := range [...]string{"-I", "-i", "-J"} {
		flag := in.flag(name)
		if flag == nil {
			continue
		}
		marker := "{}"
		if len(flag.values) > 0 {
			marker = plain(flag.values[0])
		}
		if marker == "" || strings.Contains(marker, anything) {
			in.unknownWord(flag.word, "has a marker that is unknown until run time")
			return true
		}
		item := items[len(items)-1]
		if len(items) > 1 && !opaque(item) {
			item = word{Text: anything, From: input.From}
		}
		in.run(f, in.substitute(command, marker, item))
		return true
	}
	in.run(f, slices.Concat(command, items))
	// Handed over a few at a time, any item can come first.
	for i := 1; i < len(items) && !in.capped && in.given("-n", "-L", "-l", "-s"); i++ {
		in.run(f, slices.Concat(command, items[i:i+1]))
	}
	return true
}

// removesListed judges `xargs rm` by the program that lists the files, and reports whether that settles it.
func (in *invocation) removesListed(command []word) bool {
	if in.stdin == nil || len(in.stdin.From) == 0 || in.given("-a") {
		return false
	}
	lister := in.stdin.From[0]
	found, isFind := in.finds[lister]
	if !isFind || lister.Dir != in.dir {
		return false
	}
	// Anything between the two, or printed by find beside the names, can change what is deleted.
	if len(in.stdin.From) > 1 || in.given("-I", "-i", "-J") || !found.PrintsOnlyNames {
		return false
	}
	in.findRuns(found, append(slices.Clip(command), part(command[0], "{}")), false)
	return true
}
