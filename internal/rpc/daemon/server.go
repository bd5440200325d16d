// Package daemon serves the gate on a Unix socket, in JSON-RPC 2.0 with one
// message a line. It is transport and lifetime: every decision is the gate's.
// docs/protocol.md describes the messages.
package daemon

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/gatekeeper/gatekeeper/internal/access/lease"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
)

const (
	// quietAfter is how long after its last request the daemon hands memory back.
	quietAfter = 2 * time.Second
	// parting is how long a caller may take to speak or listen once the daemon is leaving.
	parting = time.Second
)

var errStopped = errors.New("the daemon was stopped")

// A HookFunc answers an agent's hook.
type HookFunc func(context.Context, *gate.Gate, client.HookCall) client.HookAnswer

// A Config describes a daemon.
type Config struct {
	// Env names the socket, and stands in for the environment of a caller that sends none.
	Env []string
	// Idle is how long the daemon stays with nothing to do. With 0 it stays for good.
	Idle    time.Duration
	Version string
	Log     zerolog.Logger
	Hook    HookFunc
	// Ready, if set, is called once the socket takes connections.
	Ready func()
	// Patience is how long half a request, or an unread answer, is waited for.
	// The default is 30 seconds.
	Patience time.Duration
}

type server struct {
	Config
	dirs    locations.Dirs
	gate    *gate.Gate
	socket  *socket
	program string
	build   client.Build
	started time.Time

	// commands is cancelled to end every run.
	commands context.Context
	stop     context.CancelCauseFunc
	// leaving is closed once new callers must go to another daemon.
	leaving   chan struct{}
	leaveOnce sync.Once
	// replaced is set if a newer build takes over, so that jobs are worth keeping.
	replaced atomic.Bool

	quiet      *time.Timer
	lastActive atomic.Int64
	requests   atomic.Int64
	running    atomic.Int64

	mu          sync.Mutex
	connections map[*connection]struct{}
}

// Serve answers callers until ctx ends, a caller stops it, it has been idle, or
// it has been replaced and its commands and jobs have ended.
func Serve(ctx context.Context, config Config) error {
	s, err := newServer(ctx, config)
	if err != nil {
		return err
	}
	defer s.stop(nil)
	files := s.watchFiles()
	defer files.close()
	s.gate = gate.New(gate.Options{Resident: true, Log: &s.Log, Loaded: files.add})
	go files.serve()
	go s.accept(s.socket.listener)

	s.Log.Info().Str("socket", s.dirs.Socket).Int("pid", os.Getpid()).Str("version", s.Version).Msg("listening")
	if s.Ready != nil {
		s.Ready()
	}
	s.stay()
	s.drain()
	s.quiet.Stop()
	err = s.gate.Close()
	lease.Sweep(s.dirs.Runtime)
	s.socket.close()
	s.Log.Info().Msg("left")
	return err
}

func newServer(ctx context.Context, config Config) (s *server, err error) {
	s = &server{Config: config, started: time.Now(), leaving: make(chan struct{}), connections: map[*connection]struct{}{}}
	if s.Patience == 0 {
		s.Patience = 30 * time.Second
	}
	if s.dirs, err = locations.For(config.Env); err != nil {
		return nil, err
	}
	if s.program, err = os.Executable(); err != nil {
		return nil, err
	}
	// By now the path may lead to a newer binary; this link never does.
	if s.build, err = client.BuildOf("/proc/self/exe"); err != nil {
		return nil, errors.New("the daemon needs Linux with /proc; everything else works without it")
	}
	if s.socket, err = listen(s.dirs); err != nil {
		return nil, err
	}
	s.commands, s.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { s.stop(errStopped) })
	s.quiet = time.AfterFunc(quietAfter, s.tidy)
	return s, nil
}

// tidy also removes what a daemon that was killed had lent.
func (s *server) tidy() {
	lease.Sweep(s.dirs.Runtime)
	debug.FreeOSMemory()
}

// touch notes that there was work. Callers that it turns away don't keep the
// daemon from leaving, so that one which can serve them takes its place.
func (s *server) touch(served bool) {
	if served {
		s.lastActive.Store(int64(time.Since(s.started)))
	}
	s.quiet.Reset(quietAfter)
}

func (s *server) accept(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Out of descriptors or memory: those that are being served will free some.
			s.Log.Warn().Err(err).Msg("can't accept a connection")
			time.Sleep(100 * time.Millisecond)
			continue
		}
		c := newConnection(s, conn)
		s.mu.Lock()
		s.connections[c] = struct{}{}
		s.mu.Unlock()
		go c.serve()
	}
}

func (s *server) forget(c *connection) {
	s.mu.Lock()
	delete(s.connections, c)
	s.mu.Unlock()
	s.touch(c.served)
}

func (s *server) connected() (all []*connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.connections {
		all = append(all, c)
	}
	return all
}

// stay returns when the daemon has begun to leave.
func (s *server) stay() {
	for {
		var idle <-chan time.Time
		if s.Idle > 0 {
			idle = time.After(s.Idle - s.idleFor())
		}
		select {
		case <-s.leaving:
			return
		case <-s.commands.Done():
			s.leave("stopped")
		case <-idle:
			if len(s.connected()) > 0 || s.gate.Busy() {
				s.touch(true)
			} else if s.idleFor() >= s.Idle {
				s.leave("idle")
			}
		}
	}
}

func (s *server) idleFor() time.Duration {
	return time.Since(s.started) - time.Duration(s.lastActive.Load())
}

// leave frees the socket for another daemon. A replaced one stays within reach
// under another name, for the sake of its jobs.
func (s *server) leave(why string) {
	s.leaveOnce.Do(func() {
		s.Log.Info().Str("reason", why).Msg("leaving")
		close(s.leaving)
		s.socket.vacate(s.replaced.Load())
	})
}

func (s *server) isLeaving() bool {
	select {
	case <-s.leaving:
		return true
	default:
		return false
	}
}

// drain waits for the commands under way, and for a replaced daemon's jobs.
func (s *server) drain() {
	left := time.Now()
	var stopped time.Time
	for ; ; time.Sleep(min(time.Millisecond+time.Since(left)/10, 250*time.Millisecond)) {
		if stopped.IsZero() && s.commands.Err() != nil {
			stopped, left = time.Now(), time.Now()
		}
		busy := s.running.Load() > 0 || stopped.IsZero() && s.replaced.Load() && s.gate.Busy()
		for _, c := range s.connected() {
			overdue := !stopped.IsZero() && time.Since(stopped) > 3*parting
			if overdue || c.atRest() && (!stopped.IsZero() || time.Since(left) > parting) {
				c.conn.Close()
			} else {
				busy = true
			}
		}
		if !busy {
			return
		}
	}
}

// admitBuild lets a caller of this very build through. A newer one has the
// daemon make way.
func (s *server) admitBuild(caller client.Build) error {
	if s.isLeaving() {
		return errLeaving
	}
	if caller == s.build || caller == (client.Build{}) {
		return nil
	}
	if installed, _ := client.BuildOf(s.program); installed == s.build && caller.Modified <= s.build.Modified {
		return &client.Error{Code: client.CodeOtherBuild, Message: "the daemon is a newer build than the caller"}
	}
	s.replaced.Store(true)
	s.leave("replaced by another build")
	return errLeaving
}

var errLeaving = &client.Error{Code: client.CodeLeaving, Message: "the daemon is leaving, and did nothing: connect again"}
