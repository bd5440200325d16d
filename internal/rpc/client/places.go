package client

import (
	"bytes"
	"os"

	"github.com/gatekeeper/gatekeeper/internal/store/environ"
)

// maxSocketPath is the longest path that package locations leaves as it is.
const maxSocketPath = 103

// UsualSocket is the socket that package locations finds for env, or "" where
// that takes more than joining names. A test holds the two together.
func UsualSocket(env []string) string {
	socket := environ.Get(env, "GATEKEEPER_SOCKET")
	switch runtime, state := environ.Get(env, "XDG_RUNTIME_DIR"), environ.Get(env, "XDG_STATE_HOME"); {
	case socket != "":
	case isAbsolute(runtime):
		socket = runtime + "/gatekeeper/daemon.sock"
	case isAbsolute(state):
		socket = state + "/gatekeeper/run/daemon.sock"
	default:
		socket = environ.Get(env, "HOME") + "/.local/state/gatekeeper/run/daemon.sock"
	}
	if !isAbsolute(environ.Get(env, "HOME")) || !isAbsolute(socket) || len(socket) > maxSocketPath || bytes.Contains([]byte(socket), []byte("/..")) {
		return ""
	}
	return socket
}

// Sockets lists a daemon's socket, and then the names under which daemons that
// it replaced listen until their jobs have ended.
func Sockets(socket string) []string {
	return []string{socket, socket + ".1", socket + ".2", socket + ".3"}
}

// PinPaths returns env with gatekeeper's own paths made absolute, so that they
// mean the same to a daemon. A policy file, if given, replaces GATEKEEPER_POLICY.
func PinPaths(env []string, policy string) []string {
	env = env[:len(env):len(env)]
	if policy != "" {
		env = append(env, "GATEKEEPER_POLICY="+policy)
	}
	for _, name := range [...]string{"GATEKEEPER_POLICY", "GATEKEEPER_SOCKET"} {
		if path := environ.Get(env, name); path != "" && !isAbsolute(path) {
			env = append(env, name+"="+absolute(path))
		}
	}
	return env
}

func isAbsolute(path string) bool { return path != "" && path[0] == '/' }

// absolute doesn't clean the path: ".." after a link is the kernel's to resolve.
func absolute(path string) string {
	if isAbsolute(path) {
		return path
	}
	dir, err := os.Getwd()
	if err != nil { // deleted: the last name that it had makes for a clear error
		dir, _ = os.Readlink("/proc/self/cwd")
	}
	if dir == "" || path == "" {
		return dir
	}
	return dir + "/" + path
}
