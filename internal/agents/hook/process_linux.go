package hook

import (
	"os"
	"strconv"
	"strings"
)

func procFile(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func processArgs(pid int) []string {
	text, _ := os.ReadFile(procFile(pid, "cmdline"))
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == 0 })
}

func processParent(pid int) int {
	text, _ := os.ReadFile(procFile(pid, "stat"))
	// The state and the parent follow the program's name, which may hold anything.
	fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(fields[1])
	return parent
}

func readsTerminal(pid int) bool {
	input, _ := os.Readlink(procFile(pid, "fd/0"))
	return strings.HasPrefix(input, "/dev/pts/") || strings.HasPrefix(input, "/dev/tty")
}
