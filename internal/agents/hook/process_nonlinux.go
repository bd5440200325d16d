//go:build !linux

package hook

func processArgs(int) []string { return nil }

func processParent(int) int { return 0 }

func readsTerminal(int) bool { return false }
