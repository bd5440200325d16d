package cli

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// inForeground reports whether file is a terminal that we can read without being stopped.
func inForeground(file *os.File) bool {
	group, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP)
	return isTerminal(file) && (err != nil || group == syscall.Getpgrp())
}

// passTerminal gives the command a terminal of its own where we have one. It never
// gets ours, on which it could print unredacted, or go on reading after its end.
func passTerminal(params *client.RunParams, streams *client.Streams) (restore func(), err error) {
	var undo []func()
	restore = func() {
		for _, step := range undo {
			step()
		}
	}
	typing := inForeground(os.Stdin)
	if isTerminal(os.Stdin) {
		streams.Stdin = nil
	}
	if params.Merge && isTerminal(os.Stdout) {
		params.Terminal = &client.Terminal{Size: terminalSize(), Input: typing}
		resized, stop := watchSize()
		streams.Resized, undo = resized, append(undo, stop)
	}
	if !typing {
		return restore, nil
	}
	keys, typed, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	streams.Stdin, undo = keys, append(undo, func() { keys.Close(); typed.Close() })
	// Until then, what is typed may be the answer to our own prompt.
	streams.Started = func() {
		if params.Terminal != nil {
			if cooked, err := term.MakeRaw(0); err == nil {
				undo = append(undo, func() { _ = term.Restore(0, cooked) })
			}
		}
		go forwardKeys(typed)
	}
	return restore, nil
}

// forwardKeys runs until the input ends or we exit, which follows the command's end.
func forwardKeys(to *os.File) {
	defer to.Close()
	for buffer := make([]byte, 4096); ; {
		n, err := os.Stdin.Read(buffer)
		if _, failed := to.Write(buffer[:n]); errors.Join(err, failed) != nil {
			return
		}
	}
}

func terminalSize() client.Size {
	cols, rows, _ := term.GetSize(int(os.Stdout.Fd()))
	return client.Size{Rows: uint16(rows), Cols: uint16(cols)}
}

func watchSize() (resized <-chan client.Size, stop func()) {
	changes, sizes := make(chan os.Signal, 1), make(chan client.Size, 8)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		for range changes {
			sizes <- terminalSize()
		}
	}()
	return sizes, func() { signal.Stop(changes); close(changes) }
}
