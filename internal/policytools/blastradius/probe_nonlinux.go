//go:build !linux

package blastradius

import "errors"

func mayGainPrivilege(targets) error { return errors.ErrUnsupported }

func setUpRing(targets) error { return errors.ErrUnsupported }
