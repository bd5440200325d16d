package warden

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestASpareThreadIsGoneAfterwards(t *testing.T) {
	for range 500 {
		var thread int
		_ = onSpareThread(func() error { thread = unix.Gettid(); return nil })
		if thread == os.Getpid() || unix.Tgkill(os.Getpid(), thread, 0) == nil {
			t.Fatalf("thread %d of process %d is still there", thread, os.Getpid())
		}
	}
}
