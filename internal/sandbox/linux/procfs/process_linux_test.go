package procfs

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
)

func FuzzANameCannotForgeTheParent(f *testing.F) {
	f.Add("a) Z 1 1 (")
	f.Add("\n)")
	f.Fuzz(func(t *testing.T, name string) {
		line := fmt.Sprintf("9 (%s) S 7 8 8 0 -1 0 0 0 0 0 1 2 3 4 20 0 1 0 5 6 10 0", name)
		want := Process{PID: 9, Parent: 7, Group: 8, CPU: 10 * tick, Resident: 10 * os.Getpagesize()}
		if got, ok := parseStat(9, []byte(line)); !ok || got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		parseStat(9, []byte(name))
	})
}

func TestBothWaysFindAChild(t *testing.T) {
	child := exec.Command("sleep", "60")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	var found []int
	Descendants(os.Getpid(), func(p Process) bool { found = append(found, p.PID); return true })
	want := []int{child.Process.Pid}
	if scanned := scannedChildren()(os.Getpid()); !slices.Equal(found, want) || !slices.Equal(scanned, want) {
		t.Errorf("found %v and %v, want %v", found, scanned, want)
	}
}
