package filecache

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestCacheIsNeverStale(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	var cache Cache[string]
	loads := 0
	get := func() string {
		text, err := cache.Get(path, func(path string) (string, error) {
			loads++
			data, err := Read(path, 10)
			return string(data), err
		})
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for i := 100; i < 300; i++ {
		want := strconv.Itoa(i)
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := get(); got != want {
			t.Fatalf("got %s just after writing %s", got, want)
		}
	}
	for stamp, _ := Stat(path); !stamp.Settled(); {
		time.Sleep(10 * time.Millisecond)
	}
	get()
	before := loads
	if get(); loads != before {
		t.Error("an unchanged file was loaded again")
	}
}

func TestReadRefuses(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mkfifo(dir+"/pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(dir+"/large", []byte("12345"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"pipe", "large", ".", "missing"} {
		if _, err := Read(dir+"/"+name, 4); err == nil || Missing(err) != (name == "missing") {
			t.Errorf("%s: got the error %v", name, err)
		}
	}
}
