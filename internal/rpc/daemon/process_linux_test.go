package daemon

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

// daemonPID starts a daemon if none is running.
func daemonPID(t *testing.T, bed *clitest.Bed) int {
	t.Helper()
	var status Status
	eventually(t, "a daemon is running", func() bool {
		if got := bed.Gatekeeper("run", "--", "true"); got.Exit != 0 {
			t.Fatalf("got %+v", got)
		}
		return json.Unmarshal([]byte(bed.Gatekeeper("status", "--json").Stdout), &status) == nil && status.Running
	})
	return status.PID
}

func read(bed *clitest.Bed, name string) string {
	content, _ := os.ReadFile(bed.Path(name))
	return string(content)
}

const daemonLog = "~/.local/state/gatekeeper/daemon.log"

func TestTwentyClientsGetOneDaemon(t *testing.T) {
	bed := clitest.NewBed(t, nil)
	var clients sync.WaitGroup
	for range 20 {
		clients.Go(func() {
			if out, err := bed.Command("run", "--", "echo ran >> count").CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	clients.Wait()
	if log := read(bed, daemonLog); strings.Count(log, `"listening"`) != 1 || strings.Count(read(bed, "count"), "ran") != 20 {
		t.Errorf("the commands wrote %q, and the log is\n%s", read(bed, "count"), log)
	}
}

func TestKilledDaemonIsReportedAndItsCommandNotRetried(t *testing.T) {
	bed := clitest.NewBed(t, nil)
	pid := daemonPID(t, bed)
	var stderr bytes.Buffer
	run := bed.Command("run", "--", "echo ran >> count; sleep 600")
	run.Stderr = &stderr
	must(0, run.Start())
	eventually(t, "the command has started", func() bool { return read(bed, "count") != "" })
	must(0, syscall.Kill(pid, syscall.SIGKILL))
	_ = run.Wait()
	if run.ProcessState.ExitCode() != client.ExitFailed || !strings.Contains(stderr.String(), "was not started again") {
		t.Errorf("got %v: %s", run.ProcessState, &stderr)
	}
	if daemonPID(t, bed) == pid || read(bed, "count") != "ran\n" {
		t.Errorf("the stale socket was not replaced, or the command wrote %q", read(bed, "count"))
	}
}

func TestWhatAKilledDaemonHadLentIsRemoved(t *testing.T) {
	bed := clitest.NewBed(t, nil)
	bed.Write("~/.netrc", "machine index.invalid login me password made-up\n")
	bed.Write("~/.config/gatekeeper/policy.toml", "version = 1\n[[rule]]\nmatch = 'sleep 600'\nverdict = 'allow'\ncredentials = ['pypi']\n")
	bed.Env = append(bed.Env, "PIP_INDEX_URL=https://index.invalid")
	lent := func() bool { return len(must(filepath.Glob(bed.Path("~/.local/state/gatekeeper/run/*/*/netrc")))) > 0 }
	pid := daemonPID(t, bed)
	run := bed.Command("run", "--", "sleep 600")
	must(0, run.Start())
	eventually(t, "the login is lent", lent)
	must(0, syscall.Kill(pid, syscall.SIGKILL))
	_ = run.Wait()
	daemonPID(t, bed)
	eventually(t, "the login is removed", func() bool { return !lent() })
}

func TestStalledDaemonIsPassedOver(t *testing.T) {
	t.Parallel()
	bed := clitest.NewBed(t, nil)
	pid := daemonPID(t, bed)
	must(0, syscall.Kill(pid, syscall.SIGSTOP))
	got := bed.Gatekeeper("run", "--", "echo ran >> count")
	must(0, syscall.Kill(pid, syscall.SIGCONT))
	if daemonPID(t, bed) != pid || got.Exit != 0 || read(bed, "count") != "ran\n" {
		t.Errorf("got %+v, and the command wrote %q", got, read(bed, "count"))
	}
}

func TestNewBinaryReplacesTheDaemonAndBreaksNothing(t *testing.T) {
	t.Parallel()
	bed := clitest.NewBed(t, nil)
	old := bed.Path("~/old-gatekeeper")
	// By a program, since a file that this process had open for writing can't be executed at once.
	must(0, exec.Command("cp", clitest.Binary(t), old).Run())
	must(0, os.Chtimes(old, time.Time{}, time.Unix(1e9, 0)))
	oldRun := func(command string) *exec.Cmd {
		cmd := bed.Command("run", "--", command)
		cmd.Path = old
		return cmd
	}
	must(0, oldRun("sleep 600 &").Run())
	oldPID := must(call[Greeting](dial(t, bed.Bed), "hello", nil)).PID
	running := oldRun("touch started; until [ -e go ]; do sleep 0.02; done")
	must(0, running.Start())
	eventually(t, "the command has started", func() bool { return exists(bed.Path("started")) })

	newPID := daemonPID(t, bed)
	must(0, oldRun("true").Run())
	if newPID == oldPID || daemonPID(t, bed) != newPID {
		t.Fatal("the newer build doesn't keep the socket")
	}
	bed.Write("go", "")
	if err := running.Wait(); err != nil {
		t.Errorf("the running command: %v", err)
	}
	if got := bed.Gatekeeper("jobs", "kill", "old1-1"); got.Exit != 0 {
		t.Errorf("the old daemon's job: %+v\n%s", got, bed.Gatekeeper("jobs").Stdout)
	}
	eventually(t, "the old daemon has left", func() bool { return strings.Contains(read(bed, daemonLog), `"left"`) })
}

// documented returns the first block of docs/protocol.md in that language.
func documented(language string) string {
	return string(regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(must(os.ReadFile("../../../docs/protocol.md")))[1])
}

func TestDocumentedClients(t *testing.T) {
	testbed.NeedPrograms(t, "socat", "python3")
	bed := clitest.NewBed(t, map[string]string{"~/client.py": documented("python")})
	if got := bed.Shell(documented("sh")); !strings.Contains(got, `"result":{"verdict":"ask"`) {
		t.Errorf("socat: got %s", got)
	}
	if got := bed.Shell("python3 ~/client.py 'cat README.md; exit 3' || echo $?"); got != "hello\n3\n" {
		t.Errorf("Python: got %q", got)
	}
}

func TestConfinedCallerIsNotLiftedOut(t *testing.T) {
	testbed.NeedPrograms(t, "setpriv", "python3")
	bed := clitest.NewBed(t, map[string]string{"~/client.py": documented("python")})
	if strings.Contains(must(client.Confinement(0)), "NoNewPrivs:\t1") {
		testbed.Lacks(t, "a test process without no_new_privs")
	}
	daemonPID(t, bed)
	got := bed.Shell("setpriv --no-new-privs python3 ~/client.py 'touch raw' || true")
	if !strings.Contains(got, "confined as it is") || exists(bed.Path("raw")) {
		t.Errorf("a raw client got %q", got)
	}
	if got := bed.Shell("ulimit -t 77; gatekeeper run -- 'ulimit -t'"); got != "77\n" {
		t.Errorf("a caller's limit became %q", got)
	}
	bed.Shell("setpriv --no-new-privs gatekeeper run -- 'touch own'")
	if !exists(bed.Path("own")) || strings.Contains(read(bed, daemonLog), "touch own") {
		t.Errorf("the CLI didn't run the command itself:\n%s", read(bed, daemonLog))
	}
}

func TestAnotherUserIsRefused(t *testing.T) {
	testbed.NeedPrograms(t, "setpriv", "socat")
	if os.Geteuid() != 0 {
		testbed.Lacks(t, "root, to act as another user")
	}
	// The file modes would refuse first, so they are opened up.
	dir := must(os.MkdirTemp("/tmp", "gk-open-"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	bed := clitest.NewBed(t, nil)
	bed.Env = append(bed.Env, "GATEKEEPER_SOCKET="+dir+"/s")
	daemonPID(t, bed)
	got := bed.Shell(`chmod a+rwX "$GATEKEEPER_SOCKET"; chmod a+X "${GATEKEEPER_SOCKET%/*}"
		setpriv --reuid 65534 socat -u UNIX-CONNECT:"$GATEKEEPER_SOCKET" STDOUT`)
	if !strings.Contains(got, "the caller is user 65534") {
		t.Errorf("got %s", got)
	}
}
