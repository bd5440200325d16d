// Package locations says where gatekeeper keeps its files, by the XDG rules.
package locations

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash/fnv"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gatekeeper/gatekeeper/internal/store/environ"
)

// SystemPolicy is the administrator's layer. No variable moves it.
const SystemPolicy = "/etc/gatekeeper/policy.toml"

// ProjectPolicy is the name of the project's layer, at the workspace's root.
const ProjectPolicy = ".gatekeeper.toml"

// maxSocketPath is what fits in sun_path with its NUL: 107 on Linux, 103 on macOS.
const maxSocketPath = 103

// Dirs holds absolute paths. None is created, and no link in them is resolved.
type Dirs struct {
	Home string
	// Config, State, Cache and Runtime are gatekeeper's own folders.
	Config, State, Cache, Runtime string

	SystemPolicy string
	UserPolicy   string
	// UserPolicyNamed is set where GATEKEEPER_POLICY chose UserPolicy, which must then exist.
	UserPolicyNamed bool
	// SpecDir holds the user's command specs.
	SpecDir string
	// TrustFile pins the project policies that the user has trusted.
	TrustFile string
	Socket    string
}

// For finds the locations for an environment of NAME=value entries.
func For(env []string) (Dirs, error) {
	home := environ.Get(env, "HOME")
	if !filepath.IsAbs(home) {
		return Dirs{}, errors.New("HOME is not set to an absolute path, so gatekeeper can't find its policy and state")
	}
	d := Dirs{Home: filepath.Clean(home), SystemPolicy: SystemPolicy}
	d.Config = ownFolder(env, "XDG_CONFIG_HOME", filepath.Join(home, ".config"))
	d.State = ownFolder(env, "XDG_STATE_HOME", filepath.Join(home, ".local", "state"))
	d.Cache = ownFolder(env, "XDG_CACHE_HOME", filepath.Join(home, ".cache"))
	d.Runtime = filepath.Join(d.State, "run")
	if base := environ.Get(env, "XDG_RUNTIME_DIR"); filepath.IsAbs(base) {
		d.Runtime = filepath.Join(base, "gatekeeper")
	}
	d.SpecDir = filepath.Join(d.Config, "commands")
	d.TrustFile = filepath.Join(d.State, "trust.json")
	d.UserPolicy = filepath.Join(d.Config, "policy.toml")
	d.Socket = socketIn(d.Runtime)

	var err error
	if named := environ.Get(env, "GATEKEEPER_POLICY"); named != "" {
		d.UserPolicyNamed = true
		if d.UserPolicy, err = filepath.Abs(named); err != nil {
			return Dirs{}, errors.New("GATEKEEPER_POLICY: " + err.Error())
		}
	}
	if named := environ.Get(env, "GATEKEEPER_SOCKET"); named != "" {
		if d.Socket, err = filepath.Abs(named); err != nil {
			return Dirs{}, errors.New("GATEKEEPER_SOCKET: " + err.Error())
		}
	}
	return d, nil
}

// CheckSocket says why Socket can't be bound, if it can't. For does not, because
// work that needs no daemon should go on.
func (d Dirs) CheckSocket() error {
	if len(d.Socket) > maxSocketPath {
		return errors.New("the socket path " + d.Socket + " is " + strconv.Itoa(len(d.Socket)) + " bytes long and the limit is " +
			strconv.Itoa(maxSocketPath) + ": set GATEKEEPER_SOCKET to a shorter one")
	}
	return nil
}

// WorkspaceCache is the folder in Cache that belongs to one resolved workspace.
func (d Dirs) WorkspaceCache(workspace string) string {
	id := sha256.Sum256([]byte(workspace))
	return filepath.Join(d.Cache, "workspaces", hex.EncodeToString(id[:6]))
}

// JobLogs is the folder of a workspace's job logs. Its commands may read them, and no others.
func (d Dirs) JobLogs(workspace string) string {
	return filepath.Join(d.WorkspaceCache(workspace), "jobs")
}

// ownFolder ignores a relative value, as the XDG specification demands.
func ownFolder(env []string, variable, fallback string) string {
	base := environ.Get(env, variable)
	if !filepath.IsAbs(base) {
		base = fallback
	}
	return filepath.Join(base, "gatekeeper")
}

// socketIn leaves a runtime folder that is too deep for a socket. The folder
// that it then names lies in /tmp, so whoever uses it must check its owner and
// mode, and hide it from commands.
func socketIn(runtime string) string {
	if socket := filepath.Join(runtime, "daemon.sock"); len(socket) <= maxSocketPath {
		return socket
	}
	hash := fnv.New64a()
	hash.Write([]byte(runtime))
	return "/tmp/gatekeeper-" + strconv.Itoa(os.Getuid()) + "-" + strconv.FormatUint(hash.Sum64(), 16) + "/daemon.sock"
}
