package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/access/outside"
)

const serviceStartLimit = 30 * time.Second

// A podmanService serves the user's local podman, which has no daemon, to one filter.
type podmanService struct {
	user   *outside.User
	socket string

	once   sync.Once
	cancel func()
	// failure may be read once ended is closed.
	ended   chan struct{}
	failure error
}

func newPodmanService(user *outside.User, socket string) *podmanService {
	return &podmanService{user: user, socket: socket, cancel: func() {}, ended: make(chan struct{})}
}

// start has a shell end the service when its input closes, so that it can't outlive gatekeeper.
func (s *podmanService) start() {
	// Even an empty CONTAINER_HOST would make podman a client.
	const script = `unset CONTAINER_HOST CONTAINER_CONNECTION; exec 3<&0
		"$0" system service --time=0 "unix://$1" & service=$!
		{ read -r _ <&3; kill $service; } >/dev/null 2>&1 & wait $service`
	podman := s.user.Find("podman")
	cmd := s.user.Command(context.Background(), "sh", "-c", script, podman, s.socket)
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	lifeline, err := cmd.StdinPipe()
	if err == nil {
		s.cancel = func() { _ = lifeline.Close() }
		err = cmd.Start()
	}
	if err != nil {
		s.failure = err
		close(s.ended)
		return
	}
	go func() {
		_ = cmd.Wait()
		s.failure = fmt.Errorf("podman's service ended: %.300s", bytes.TrimSpace(complaint.Bytes()))
		close(s.ended)
	}()
}

func (s *podmanService) dial(ctx context.Context) (net.Conn, error) {
	if s.user.Find("podman") == "" {
		return nil, errors.New("podman is not installed outside the workspace")
	}
	s.once.Do(s.start)
	ctx, cancel := context.WithTimeout(ctx, serviceStartLimit)
	defer cancel()
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", s.socket)
		if err == nil || ctx.Err() != nil {
			return conn, err
		}
		select {
		case <-s.ended:
			return nil, s.failure
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (s *podmanService) stop() {
	s.once.Do(func() {
		s.failure = net.ErrClosed
		close(s.ended)
	})
	s.cancel()
}
