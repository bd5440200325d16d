package egress

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// heldWithToken reports whether the client's end of a connection is held by a
// descendant of this process that has the token in its environment.
func heldWithToken(client, server netip.AddrPort, token string) bool {
	for queue := childrenOf("/proc/self"); len(queue) > 0; queue = queue[1:] {
		process := queue[0]
		environ, _ := os.ReadFile(process + "/environ")
		if bytes.Contains(environ, []byte(token)) && holdsSocket(process, client, server) {
			return true
		}
		queue = append(queue, childrenOf(process)...)
	}
	return false
}

func childrenOf(process string) (children []string) {
	lists, _ := filepath.Glob(process + "/task/*/children")
	for _, list := range lists {
		pids, _ := os.ReadFile(list)
		for pid := range strings.FieldsSeq(string(pids)) {
			children = append(children, "/proc/"+pid)
		}
	}
	return children
}

func holdsSocket(process string, local, remote netip.AddrPort) bool {
	var sockets []string
	descriptors, _ := os.ReadDir(process + "/fd")
	for _, descriptor := range descriptors {
		link, _ := os.Readlink(process + "/fd/" + descriptor.Name())
		if inode, ok := strings.CutPrefix(link, "socket:["); ok {
			sockets = append(sockets, strings.TrimSuffix(inode, "]"))
		}
	}
	if len(sockets) == 0 {
		return false
	}
	// The JVM reaches IPv4 addresses from IPv6 sockets.
	for _, table := range []string{"tcp6", "tcp"} {
		rows, _ := os.ReadFile(process + "/net/" + table)
		ends := tableForm(local, table) + " " + tableForm(remote, table) + " "
		for row := range strings.Lines(string(rows)) {
			if !strings.Contains(row, ": "+ends) {
				continue
			}
			const inodeColumn = 9
			if fields := strings.Fields(row); len(fields) > inodeColumn && slices.Contains(sockets, fields[inodeColumn]) {
				return true
			}
		}
	}
	return false
}

// tableForm spells an address as /proc/net/tcp does: 32-bit words in the machine's byte order.
func tableForm(end netip.AddrPort, table string) string {
	wide := end.Addr().As16()
	raw := wide[:]
	if table == "tcp" {
		raw = end.Addr().Unmap().AsSlice()
	}
	var text strings.Builder
	for word := range slices.Chunk(raw, 4) {
		fmt.Fprintf(&text, "%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", &text, end.Port())
}
