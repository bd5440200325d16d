//go:build !linux

package runner

import (
	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/internal/sandbox/unconfined"
)

// Main does nothing here, where there are no helpers.
func Main() {}

// Contained reports whether this kernel can hold a command.
func Contained() bool { return false }

// Listening is false here, where no sandbox would refuse the connection.
func Listening(int) bool { return false }

// ListeningPorts is only asked where there is a sandbox.
func ListeningPorts() []int { return nil }

func newBackend(sandbox.Options) sandbox.Backend { return unconfined.New() }
