package linux

import (
	"errors"
	"fmt"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/warden"
	"github.com/gatekeeper/gatekeeper/internal/sandbox/linux/wire"
)

const maxIdleWardens = 4

// heldABI does for a whole binary what Handicap.LandlockABI does for a Backend. Only the linker sets it.
var heldABI string

var errHelperLost = errors.New("the sandbox's helper has gone")

// Contained reports whether this kernel can hold a command. It starts no
// process. If setting the sandbox up fails all the same, Run returns an error.
func Contained() bool { return unsupported(landlockABI(sandbox.Handicap{})) == "" }

func landlockABI(h sandbox.Handicap) int {
	abi := warden.LandlockABI()
	linked, _ := strconv.Atoi(heldABI)
	for _, limit := range []int{h.LandlockABI, linked} {
		if limit > 0 {
			abi = min(abi, limit)
		}
	}
	return abi
}

// unsupported says what the kernel lacks, if anything.
func unsupported(abi int) string {
	if abi == 0 {
		return "the kernel has no Landlock, or it is turned off"
	}
	if abi < warden.MinimumABI {
		return fmt.Sprintf("the kernel has Landlock %d, and version %d (Linux 6.2) is the least that holds a command", abi, warden.MinimumABI)
	}
	if _, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err != nil {
		return "the kernel has no seccomp"
	}
	return ""
}

// A keeper is the Backend's end of a workspace's keeper process.
type keeper struct {
	config warden.Config
	broker bool
	conn   *wire.Conn
	gone   chan struct{}

	mu   sync.Mutex
	idle []*wire.Conn
}

// probe starts the strongest keeper that works.
func probe(options sandbox.Options) (*keeper, sandbox.Support) {
	support := sandbox.Support{Tier: sandbox.Unconfined, LandlockABI: landlockABI(options.Handicap)}
	if support.Reason = unsupported(support.LandlockABI); support.Reason != "" {
		return nil, support
	}
	config := warden.Config{LandlockABI: support.LandlockABI, Namespaces: true, Alone: options.OneShot}
	k, err := (*keeper)(nil), errors.New("they are turned off")
	if !options.Handicap.NoNamespaces {
		k, err = startKeeper(config)
	}
	if err != nil {
		support.Reason, config.Namespaces = "namespaces can't be used here: "+err.Error(), false
		if k, err = startKeeper(config); err != nil {
			support.Reason = err.Error()
			return nil, support
		}
	}
	support.Tier, support.Broker = k.tier(), k.broker
	return k, support
}

func startKeeper(config warden.Config) (*keeper, error) {
	conn, pid, err := warden.StartKeeper(config)
	if err != nil {
		return nil, err
	}
	k := &keeper{config: config, conn: conn, gone: make(chan struct{})}
	go func() {
		defer close(k.gone)
		for {
			if _, err := unix.Wait4(pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
				return
			}
		}
	}()
	hello, err := expect(conn, wire.Hello)
	if err != nil {
		k.close()
		return nil, err
	}
	if k.broker = hello.Flag; config.Alone {
		k.idle = []*wire.Conn{conn}
	}
	return k, nil
}

func expect(conn *wire.Conn, kind wire.Kind) (*wire.Message, error) {
	for {
		switch m, err := conn.Receive(); {
		case err == nil && m.Kind == kind:
			return m, nil
		case err == nil && m.Kind == wire.Failed:
			return nil, errors.New(m.Text)
		case err != nil || m.Kind != wire.Refused: // which a killed process's last call can send late
			return nil, errHelperLost
		}
	}
}

func (k *keeper) tier() sandbox.Tier {
	switch {
	case k.config.LandlockABI == 0:
		return sandbox.Unconfined
	case k.config.Namespaces:
		return sandbox.Full
	}
	return sandbox.Basic
}

// takeWarden returns a warden that is ready, and its proxy listener or -1.
func (k *keeper) takeWarden() (conn *wire.Conn, listener int, err error) {
	for fresh := false; !fresh; {
		k.mu.Lock()
		if fresh = len(k.idle) == 0; fresh {
			err = k.spawn()
		}
		if err != nil {
			k.mu.Unlock()
			return nil, -1, err
		}
		conn, k.idle = k.idle[len(k.idle)-1], k.idle[:len(k.idle)-1]
		k.mu.Unlock()
		if !conn.HungUp() {
			if ready, err := expect(conn, wire.Ready); err == nil {
				return conn, append(ready.Files, -1)[0], nil
			}
		}
		conn.Close()
	}
	return nil, -1, errHelperLost
}

// spawn adds an idle warden, which gets ready in its own time.
func (k *keeper) spawn() error {
	conn, far, err := wire.Pair()
	if err != nil {
		return err
	}
	defer unix.Close(far)
	if k.config.Alone || k.conn.Send(&wire.Message{Kind: wire.Spawn, Files: []int{far}}) != nil {
		conn.Close()
		return errHelperLost
	}
	k.idle = append(k.idle, conn)
	return nil
}

// startAhead sees to it that the next command finds a warden.
func (k *keeper) startAhead() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.idle) == 0 && !k.config.Alone {
		_ = k.spawn()
	}
}

func (k *keeper) putBack(conn *wire.Conn) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.idle) < maxIdleWardens && !k.config.Alone && !k.conn.HungUp() {
		k.idle = append(k.idle, conn)
	} else {
		conn.Close()
	}
}

// close has the keeper kill all below it and exit.
func (k *keeper) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.conn.Close()
	for _, conn := range k.idle {
		conn.Close()
	}
	k.idle = nil
}
