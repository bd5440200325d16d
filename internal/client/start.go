package client

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/locations"
)

// patience is how long a daemon may take to start, or to answer what is quick.
const patience = 2 * time.Second

// ErrUnavailable says that no daemon did the work, which is still to be done.
var ErrUnavailable = errors.New("no daemon is available")

// A Daemon is the one that serves an environment, whether it runs yet or not.
type Daemon struct {
	Env []string
	// Program is the binary whose `serve` is started. Empty means this one.
	Program string
}

// BuildOf identifies the binary at path.
func BuildOf(path string) (Build, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Build{}, err
	}
	return Build{info.ModTime().UnixNano(), info.Size()}, nil
}

// open makes a first call, which must be safe to repeat, on a daemon of
// Program's build that is confined as we are. It starts one if need be.
func (d Daemon) open(first func(*Conn, Build) error) (*Conn, error) {
	if off := locations.Getenv(d.Env, "GATEKEEPER_NO_DAEMON"); off != "" && off != "0" {
		return nil, errors.New("GATEKEEPER_NO_DAEMON is set")
	}
	dirs, err := locations.For(d.Env)
	if err == nil && d.Program == "" {
		d.Program, err = os.Executable()
	}
	if err != nil {
		return nil, err
	}
	build, err := BuildOf(d.Program)
	if err != nil {
		return nil, err
	}
	for attempt := 0; ; attempt++ {
		conn, err := Dial(dirs.Socket)
		if Absent(err) {
			conn, err = d.start(dirs.Socket)
		}
		if err != nil {
			return nil, err
		}
		if err = conn.checkConfinement(); err == nil {
			err = first(conn, build)
		}
		if err == nil {
			return conn, nil
		}
		conn.Close()
		if attempt == 2 || !left(err) {
			return nil, err
		}
	}
}

// Sockets lists a daemon's socket, and then the names under which daemons that
// it replaced listen until their jobs have ended.
func Sockets(socket string) []string {
	return []string{socket, socket + ".1", socket + ".2", socket + ".3"}
}

// Absent reports whether an error of Dial means that no daemon is running.
func Absent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ECONNREFUSED)
}

// left reports whether the daemon went away between our connecting and its answer.
func left(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code == CodeLeaving
	}
	return errors.Is(err, io.EOF) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET)
}

// checkConfinement is the caller's half of the comparison. It sees the caller's
// own Landlock domain, and a server that a contained command has put at the socket.
func (c *Conn) checkConfinement() error {
	if c.PID == 0 {
		return errors.New("the daemon is outside this pid namespace")
	}
	theirs, err := Confinement(c.PID)
	if err != nil {
		return err
	}
	ours, err := Confinement(0)
	if err == nil && ours != theirs {
		err = errors.New("the daemon is confined otherwise than this process")
	}
	return err
}

// start has one of the callers that found no daemon start it, while the others wait.
func (d Daemon) start(socket string) (*Conn, error) {
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		return nil, err
	}
	turn, err := unix.Open(socket+".start", unix.O_RDWR|unix.O_CREAT|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	defer unix.Close(turn)
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		ours := unix.Flock(turn, unix.LOCK_EX|unix.LOCK_NB) == nil
		if conn, err := Dial(socket); !Absent(err) || time.Now().After(deadline) {
			return conn, err
		}
		if ours {
			if err := d.spawn(deadline); err != nil {
				return nil, fmt.Errorf("starting the daemon: %w", err)
			}
			return Dial(socket)
		}
	}
}

// spawn returns once the daemon has closed its standard output, as it does when
// it listens, or has failed.
func (d Daemon) spawn(deadline time.Time) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	ready, notReady, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	withholdDescriptors()
	_, err = syscall.ForkExec(d.Program, []string{d.Program, "serve", "--on-demand"}, &syscall.ProcAttr{
		Dir:   "/",
		Env:   daemonEnv(d.Env),
		Files: []uintptr{null.Fd(), notReady.Fd(), null.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	notReady.Close()
	if err != nil {
		return err
	}
	_, err = io.ReadAll(&timedReader{int(ready.Fd()), deadline})
	return err
}

// daemonEnv leaves out the secrets and the policy of whoever came first.
func daemonEnv(env []string) []string {
	var kept []string
	for _, name := range [...]string{"HOME", "PATH", "LANG", "USER", "LOGNAME",
		"XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"} {
		if value := locations.Getenv(env, name); value != "" {
			kept = append(kept, name+"="+value)
		}
	}
	return append(kept, pinnedPath(env, "GATEKEEPER_SOCKET")...)
}

// pinnedPath returns a variable's entry with its path made absolute, if it is set.
func pinnedPath(env []string, name string) []string {
	value := locations.Getenv(env, name)
	if value == "" {
		return nil
	}
	return []string{name + "=" + absolute(value)}
}

// PinPaths returns env with gatekeeper's own paths made absolute, so that they
// mean the same to a daemon. A policy file, if given, replaces GATEKEEPER_POLICY.
func PinPaths(env []string, policy string) []string {
	env = env[:len(env):len(env)]
	if policy != "" {
		env = append(env, "GATEKEEPER_POLICY="+policy)
	}
	return append(append(env, pinnedPath(env, "GATEKEEPER_POLICY")...), pinnedPath(env, "GATEKEEPER_SOCKET")...)
}

// absolute doesn't clean the path: ".." after a link is the kernel's to resolve.
func absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	dir, err := os.Getwd()
	if err != nil || path == "" {
		return dir
	}
	return dir + "/" + path
}

// survivesJSON reports whether the texts would arrive as they were sent.
func survivesJSON(lists ...[]string) bool {
	for _, list := range lists {
		for _, text := range list {
			if !utf8.ValidString(text) {
				return false
			}
		}
	}
	return true
}
