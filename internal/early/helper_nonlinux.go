//go:build !linux

package early

func startAsHelper() {}
