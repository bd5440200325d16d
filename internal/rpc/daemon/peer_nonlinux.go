//go:build !linux

package daemon

import (
	"errors"
	"net"
)

// A peer can't be told from another here, so none is served.
type peer struct{}

func identify(*net.UnixConn) (*peer, error) { return nil, errors.ErrUnsupported }
func (*peer) checkConfinement() error       { return errors.ErrUnsupported }
func (*peer) close()                        {}
