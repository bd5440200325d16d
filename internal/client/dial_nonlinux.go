//go:build !linux

package client

import (
	"errors"
	"fmt"
)

var errNoDaemon = fmt.Errorf("the daemon needs Linux: %w", errors.ErrUnsupported)

// Dial fails: there is no daemon on this system.
func Dial(string) (*Conn, error) { return nil, errNoDaemon }

// Confinement fails: there is no daemon on this system.
func Confinement(int) (string, error) { return "", errNoDaemon }

func withholdDescriptors() {}
