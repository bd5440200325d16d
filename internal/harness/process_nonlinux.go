//go:build !linux

package harness

func processArgs(int) []string { return nil }

func processParent(int) int { return 0 }

func readsTerminal(int) bool { return false }
