package warden

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyAFileThatHasGoneMayStayUncovered(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	path := filepath.Join(dir, ".env")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := cover(path, func(int) error { return unix.ENOENT }); err == nil {
		t.Error("a mask that could not be made was passed over")
	}
	if _, err := cover(path, func(int) error { _ = os.Remove(path); return unix.ENOENT }); err != nil {
		t.Errorf("a file that was deleted meanwhile: %v", err)
	}
}
