package daemon

import (
	"context"
	"strings"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
	"github.com/gatekeeper/gatekeeper/internal/sandbox"
)

// Run meets a run request. A client that finds no daemon calls it itself, so
// both ways give the same result.
func Run(ctx context.Context, g *gate.Gate, params client.RunParams, streams client.Streams) (client.RunResult, error) {
	if params.TimeoutMillis < 0 || params.TimeoutMillis > int64(1<<62/time.Millisecond) {
		return client.RunResult{}, errorf(client.CodeInvalidParams, "the timeout is out of range")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	launch := gate.Launch{
		Ticket:     params.Ticket,
		Hooked:     params.Hooked,
		Background: params.Background,
		Timeout:    time.Duration(params.TimeoutMillis) * time.Millisecond,
		ReportDir:  params.ReportDir,
		Umask:      params.Umask,
		Stdout:     streams.Stdout,
		Stderr:     streams.Stderr,
		Watched:    params.Stream && (params.Background || params.Terminal != nil),
		Started:    streams.Started,
		Signals:    streams.Signals(),
	}
	var stdout, stderr strings.Builder
	if !params.Stream {
		launch.Stdout, launch.Stderr = &stdout, &stderr
	}
	if params.Merge {
		launch.Stderr = launch.Stdout
	}
	if streams.Stdin != nil {
		launch.Stdin = streams.Stdin
	} else if params.Input != "" {
		launch.Stdin = strings.NewReader(params.Input)
	}
	if t := params.Terminal; t != nil {
		launch.Terminal = &sandbox.Terminal{Size: sandbox.WindowSize(t.Size), Input: t.Input, Resized: windowSizes(ctx, streams.Resized)}
	}

	result, err := g.Run(ctx, requestOf(params.CheckParams), launch)
	if err != nil {
		return client.RunResult{}, err
	}
	if !result.Ran {
		result.ExitCode = client.ExitRefused
	}
	return client.RunResult{
		Decision: result.Decision,
		Ran:      result.Ran,
		ExitCode: result.ExitCode,
		Stdout:   stdout.String(),
		Stderr:   stderr.String(),
		Tier:     string(result.Tier),
		Notes:    result.Notes,
		Waiting:  result.Waiting,
		Dir:      result.Dir,
	}, nil
}

func windowSizes(ctx context.Context, sizes <-chan client.Size) <-chan sandbox.WindowSize {
	converted := make(chan sandbox.WindowSize, 8)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case size := <-sizes:
				offer(converted, sandbox.WindowSize(size))
			}
		}
	}()
	return converted
}
