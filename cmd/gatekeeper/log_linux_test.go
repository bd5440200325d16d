package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/gatekeeper/gatekeeper/internal/gate/auditlog"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

// killDaemon kills the process that listens on the bed's socket, if one does.
func killDaemon(socket string) bool {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	if syscall.Connect(fd, &syscall.SockaddrUnix{Name: socket}) != nil {
		return false
	}
	peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	return err == nil && peer.Pid > 1 && syscall.Kill(int(peer.Pid), syscall.SIGKILL) == nil
}

func TestEveryRunIsRecordedThoughTheDaemonIsKilled(t *testing.T) {
	const clients, kills = 50, 8
	bed := clitest.NewBed(t, map[string]string{"ran": "", "~/.config/gatekeeper/policy.toml": "version = 1\n[limits]\nrate = \"off\"\n"})
	dirs, err := locations.For(bed.Env)
	if err != nil {
		t.Fatal(err)
	}
	marks := func() []string {
		text, _ := os.ReadFile(bed.Path("ran"))
		return strings.Fields(string(text))
	}
	var stop atomic.Bool
	var group sync.WaitGroup
	for client := range clients {
		group.Go(func() {
			for i := 0; !stop.Load(); i++ {
				cmd := bed.Command("run", "--", fmt.Sprintf("echo %d-%d >> ran", client, i))
				if err := cmd.Start(); err != nil {
					t.Error(err)
					return
				}
				giveUp := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
				if _ = cmd.Wait(); !giveUp.Stop() {
					t.Errorf("%q hung", cmd.Args)
				}
			}
		})
	}
	// Each daemon gets some commands through first; some live long enough to fold.
	killed := 0
	for seen, deadline := 0, time.Now().Add(3*time.Minute); killed < kills && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if len(marks()) > seen+5+killed*killed*3 && killDaemon(dirs.Socket) {
			killed, seen = killed+1, len(marks())
		}
	}
	stop.Store(true)
	group.Wait()

	recorded := map[string]int{}
	for line := range strings.Lines(bed.Gatekeeper("log", "--json", "--limit", "0").Stdout) {
		var record auditlog.Record
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Fatal(err)
		}
		recorded[record.Command]++
	}
	for _, mark := range marks() {
		command := "echo " + mark + " >> ran"
		if recorded[command]--; recorded[command] < 0 {
			t.Errorf("%q ran more often than it was recorded", command)
		}
	}
	verified := bed.Gatekeeper("log", "verify")
	if t.Logf("%d commands ran, %d kills; %s", len(marks()), killed, verified.Stdout); verified.Exit != 0 || killed < kills {
		t.Errorf("verify: %+v", verified)
	}
}

func TestLogVerifyFindsTampering(t *testing.T) {
	for sql, want := range map[string]string{
		"UPDATE records SET record = replace(record, 'second', 'benign')": "record 3 was edited",
		"DELETE FROM records WHERE seq IN (3, 4)":                         "records 3 to 4 are missing",
		"DELETE FROM records WHERE seq > 4":                               "records 5 to 6 are missing from the end",
	} {
		bed := clitest.NewBed(t, nil)
		for _, word := range []string{"first", "second", "third"} {
			bed.Gatekeeper("run", "--", "echo "+word)
		}
		if got := bed.Gatekeeper("log", "verify"); got.Exit != 0 || !strings.HasPrefix(got.Stdout, "ok: 6 records") {
			t.Fatalf("before: %+v", got)
		}
		db, err := sqlite3.Open(bed.Path("~/.local/state/gatekeeper/log/audit.db"))
		if err == nil {
			err = db.Exec("PRAGMA busy_timeout = 30000; DROP TRIGGER no_edits; DROP TRIGGER no_removals;" + sql)
			_ = db.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
		if got := bed.Gatekeeper("log", "verify"); got.Exit != 1 || !strings.Contains(got.Stdout, want) {
			t.Errorf("after %s: %+v", sql, got)
		}
	}
}

func TestRetentionLeavesAChainThatVerifies(t *testing.T) {
	bed := clitest.NewBed(t, map[string]string{"~/.config/gatekeeper/policy.toml": "version = 1\n[log]\nretention = \"1s\"\n"})
	var got clitest.Outcome
	for deadline := time.Now().Add(time.Minute); got.Exit == 0 && time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		bed.Gatekeeper("run", "--", "true")
		if got = bed.Gatekeeper("log", "verify"); got.Exit == 0 && strings.Contains(got.Stdout, "that retention removed") {
			return
		}
	}
	t.Errorf("verify: %+v", got)
}

func TestLogFollowsRunsOfOtherProcesses(t *testing.T) {
	bed := clitest.NewBed(t, nil)
	follow := bed.Command("log", "--follow")
	out, _ := follow.StdoutPipe()
	if err := follow.Start(); err != nil {
		t.Fatal(err)
	}
	giveUp := time.AfterFunc(time.Minute, func() { _ = follow.Process.Kill() })
	defer func() { giveUp.Stop(); _ = follow.Process.Kill(); _ = follow.Wait() }()
	lines := bufio.NewScanner(out)
	for _, command := range []string{"echo one", "echo two"} {
		bed.Gatekeeper("run", "--", command)
		for !strings.Contains(lines.Text(), command+"  [exit 0") {
			if !lines.Scan() {
				t.Fatalf("%q never showed", command)
			}
		}
	}
}

func TestAFullDiskStopsRunsAndLosesNoRecord(t *testing.T) {
	testbed.NeedPrograms(t, "unshare", "mount")
	bed := clitest.NewBed(t, map[string]string{"~/disk/.keep": ""})
	inOwnMounts := func(script string) ([]byte, error) {
		cmd := exec.Command("unshare", "--map-root-user", "--mount", "bash", "-c", "mount -t tmpfs -o size=1m disk ~/disk || exit\n"+script)
		cmd.Dir, cmd.Env = bed.Workspace, append(bed.Env, "XDG_STATE_HOME="+bed.Path("~/disk"), "GATEKEEPER_NO_DAEMON=1")
		return cmd.CombinedOutput()
	}
	if _, err := inOwnMounts("true"); err != nil {
		testbed.Lacks(t, "user namespaces that may mount")
	}
	// The second run is still in the spool when the disk fills.
	out, err := inOwnMounts(`gatekeeper run -- 'echo stored' && gatekeeper run -- 'echo spooled'
		cat /dev/zero > ~/disk/filler 2>/dev/null
		echo '== run'; gatekeeper run -- "touch ran # $(seq -s ' ' 2000)"; echo "exit $?"; ls
		echo '== log'; gatekeeper log; echo "exit $?"
		rm ~/disk/filler
		echo '== freed'; gatekeeper log && gatekeeper log verify`)
	parts := strings.Split(string(out), "== ")
	if err != nil || len(parts) != 4 {
		t.Fatalf("%v\n%s", err, out)
	}
	for i, wants := range [][]string{
		{"can't write the audit log", "no space left on device", "exit 125\nREADME.md\n"},
		{"echo stored", "the newest records still wait", "full", "exit 2"},
		{"echo stored", "echo spooled", "ok: 4 records"},
	} {
		for _, want := range wants {
			if !strings.Contains(parts[i+1], want) {
				t.Errorf("no %q in %s", want, parts[i+1])
			}
		}
	}
	if _, err := os.Stat(bed.Path("ran")); err == nil {
		t.Error("the command ran with no record")
	}
}
