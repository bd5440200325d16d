//go:build !linux

package egress

import "net/netip"

func heldWithToken(_, _ netip.AddrPort, _ string) bool { return false }
