package daemon

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
)

// A peer is the process that opened a connection.
type peer struct {
	pid int
	// pidfd shows that pid has not passed to another process. It is -1 before Linux 6.5.
	pidfd int

	compared bool
	unlike   error
}

var ownConfinement = sync.OnceValues(func() (string, error) { return client.Confinement(0) })

// identify refuses the processes of other users.
func identify(conn *net.UnixConn) (*peer, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	p := &peer{pidfd: -1}
	var credentials *unix.Ucred
	controlErr := raw.Control(func(fd uintptr) {
		credentials, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		if pidfd, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PEERPIDFD); err == nil {
			p.pidfd = pidfd
		}
	})
	if err = errors.Join(controlErr, err); err == nil && int(credentials.Uid) != os.Geteuid() {
		err = fmt.Errorf("the daemon serves user %d, and the caller is user %d", os.Geteuid(), credentials.Uid)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	if p.pid = int(credentials.Pid); p.pidfd < 0 {
		// Look now, before the caller can arrange for its pid to be reused.
		_ = p.checkConfinement()
	}
	return p, nil
}

// checkConfinement refuses a caller that the daemon would lift out of a sandbox,
// or put into one.
func (p *peer) checkConfinement() error {
	if !p.compared {
		p.compared = true
		if err := p.compare(); err != nil {
			p.unlike = errorf(client.CodeConfined, "the daemon acts only for a caller that is confined as it is, and %v", err)
		}
	}
	return p.unlike
}

func (p *peer) compare() error {
	if p.pid == 0 {
		return errors.New("this one is outside its pid namespace")
	}
	theirs, err := client.Confinement(p.pid)
	if err == nil && p.pidfd >= 0 {
		err = unix.PidfdSendSignal(p.pidfd, 0, nil, 0)
	}
	if err != nil {
		return fmt.Errorf("this one can't be inspected: %w", err)
	}
	ours, err := ownConfinement()
	if err == nil && ours != theirs {
		err = errors.New("this one has other namespaces, groups, capabilities, filters or limits")
	}
	return err
}

func (p *peer) close() {
	if p.pidfd >= 0 {
		unix.Close(p.pidfd)
	}
}
