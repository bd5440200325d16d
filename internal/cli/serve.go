package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/rpc/daemon"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
)

// onDemandIdle is how long a daemon that a client started stays with nothing to do.
const onDemandIdle = 15 * time.Minute

// Serve makes this process the daemon. One that is started on demand logs to a
// file, and closes its standard output to say that it listens.
func Serve(config daemon.Config, onDemand bool) error {
	var log io.Writer = os.Stderr
	if onDemand {
		dirs, err := locations.For(config.Env)
		if err != nil {
			return err
		}
		log = &daemon.LogFile{Path: filepath.Join(dirs.State, "daemon.log")}
		config.Ready = func() { _ = unix.Dup2(0, 1) }
		if config.Idle == 0 {
			config.Idle = onDemandIdle
		}
	}
	config.Log = zerolog.New(zerolog.SyncWriter(log)).With().Timestamp().Logger()
	paceCollector(struct{}{})
	// Losing the reader of the log is no reason to drop running commands.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err := daemon.Serve(ctx, config)
	if err != nil && onDemand {
		config.Log.Error().Err(err).Msg("can't serve")
	}
	return err
}
