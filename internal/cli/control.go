package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
	"github.com/gatekeeper/gatekeeper/internal/rpc/daemon"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
)

const controlPatience = 5 * time.Second

func call(conn *client.Conn, method string, params, result any) error {
	encoded, err := json.Marshal(params)
	if err == nil {
		encoded, err = conn.Call(method, encoded, controlPatience)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, result)
}

// eachDaemon visits the running daemon as 0, and those that it replaced from 1 on.
// It starts none.
func eachDaemon(dirs locations.Dirs, visit func(n int, conn *client.Conn) error) error {
	var errs []error
	for n, socket := range client.Sockets(dirs.Socket) {
		conn, err := client.Dial(socket)
		if err == nil {
			err = visit(n, conn)
			conn.Close()
		} else if n > 0 || client.Absent(err) || errors.Is(err, errors.ErrUnsupported) || dirs.CheckSocket() != nil {
			continue
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Status asks the daemon or, if there is none, reads the files.
func Status(dirs locations.Dirs) (status daemon.Status, err error) {
	err = eachDaemon(dirs, func(n int, conn *client.Conn) error {
		if n > 0 {
			return nil
		}
		return call(conn, "status", nil, &status)
	})
	if err != nil || status.Running {
		return status, err
	}
	return daemon.StoredStatus(dirs)
}

// Stop ends every daemon with its commands and jobs, and waits until they are gone.
func Stop(dirs locations.Dirs) (stopped bool, err error) {
	err = eachDaemon(dirs, func(_ int, conn *client.Conn) error {
		if conn.PID == 0 {
			return errors.New("the daemon is outside this pid namespace")
		}
		stopped = true
		// A signal also reaches a daemon that is stalled or confined otherwise,
		// and the kernel decides whether we may send it.
		process, err := os.FindProcess(conn.PID)
		if err != nil {
			return err
		}
		defer func() { _ = process.Release() }()
		for _, signal := range [...]os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			if err := process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
				return fmt.Errorf("signalling the daemon (pid %d): %w", conn.PID, err)
			}
			if awaitExit(conn.PID, 2*controlPatience) {
				return nil
			}
		}
		return fmt.Errorf("the daemon (pid %d) doesn't end", conn.PID)
	})
	return stopped, err
}

// awaitExit counts a zombie as ended: its parent may be slow to collect it.
func awaitExit(pid int, patience time.Duration) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
		if err != nil || strings.Contains(string(status), "\nState:\tZ") {
			return true
		}
	}
	return false
}

// A Job is a daemon's job under a name that no other daemon's has.
type Job struct {
	Name string `json:"name"`
	gate.Job
}

// Jobs lists the jobs of every daemon.
func Jobs(dirs locations.Dirs) ([]Job, error) {
	all := []Job{}
	err := eachJob(dirs, func(job Job, _ *client.Conn) error {
		all = append(all, job)
		return nil
	})
	return all, err
}

// KillJob ends the job of that name.
func KillJob(dirs locations.Dirs, name string) error {
	found := false
	err := eachJob(dirs, func(job Job, conn *client.Conn) error {
		if job.Name != name {
			return nil
		}
		found = true
		return call(conn, "kill", daemon.KillParams{Job: job.ID}, &struct{}{})
	})
	if err == nil && !found {
		return fmt.Errorf("there is no job %q: `gatekeeper jobs` lists them", name)
	}
	return err
}

func eachJob(dirs locations.Dirs, visit func(Job, *client.Conn) error) error {
	return eachDaemon(dirs, func(n int, conn *client.Conn) error {
		var jobs []gate.Job
		errs := []error{call(conn, "jobs", nil, &jobs)}
		for _, job := range jobs {
			name := strconv.Itoa(job.ID)
			if n > 0 {
				name = fmt.Sprintf("old%d-%s", n, name)
			}
			errs = append(errs, visit(Job{name, job}, conn))
		}
		return errors.Join(errs...)
	})
}

// LockDown denies everything from now on, and ends what is running. It tells the
// daemons so as not to return early; every gate also notices by itself.
func LockDown(dirs locations.Dirs) error {
	g := gate.New(gate.Options{})
	defer g.Close()
	return errors.Join(g.LockDown(dirs), eachDaemon(dirs, func(_ int, conn *client.Conn) error {
		if err := call(conn, "kill", daemon.KillParams{All: true}, &struct{}{}); err != nil {
			return fmt.Errorf("the daemon (pid %d) didn't confirm that it has ended its commands; `gatekeeper stop` ends it: %w", conn.PID, err)
		}
		return nil
	}))
}
