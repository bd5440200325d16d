//go:build !linux

package setup

func holdersOf(int) []string { return nil }
