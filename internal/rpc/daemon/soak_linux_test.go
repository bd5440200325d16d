package daemon

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/gate/auditlog"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
)

var soakFor = flag.Duration("soak", 3*time.Second, "how long TestSoak keeps up its load")

const soakClients = 200

// A soak is many callers, good and bad, at one real daemon.
type soak struct {
	*clitest.Bed
	serial atomic.Int64
}

func TestSoak(t *testing.T) {
	s := &soak{Bed: clitest.NewBed(t, map[string]string{userPolicy: policyDenying("echo never")})}
	pid := daemonPID(t, s.Bed)
	// The first round starts what then stays: helpers, the log, compiled rules.
	var callers sync.WaitGroup
	for _, act := range slices.Repeat(s.acts(), 3) {
		callers.Go(func() { must(0, s.play(act, rand.New(rand.NewPCG(0, 0)))) })
	}
	callers.Wait()
	time.Sleep(quietAfter + time.Second)
	before := s.footprint(pid)

	end := time.Now().Add(*soakFor)
	var played atomic.Int64
	repeat := func(step func() error) {
		callers.Go(func() {
			for time.Now().Before(end) && !t.Failed() {
				if err := step(); err != nil {
					t.Error(err)
				}
				played.Add(1)
			}
		})
	}
	for seed := range uint64(soakClients) {
		random, acts := rand.New(rand.NewPCG(seed, 1)), s.acts()
		repeat(func() error { return s.play(acts[random.IntN(len(acts))], random) })
	}
	repeat(s.editPolicy)
	callers.Wait()

	after := s.footprint(pid)
	for deadline := time.Now().Add(time.Minute); !after.within(before); after = s.footprint(pid) {
		if time.Now().After(deadline) {
			t.Fatalf("the daemon began with %+v, and is left with %+v", before, after)
		}
		time.Sleep(quietAfter + time.Second)
	}
	t.Logf("%d acts; before %+v, after %+v", played.Load(), before, after)
	ran := strings.Fields(read(s.Bed, "ran"))
	if slices.Sort(ran); len(slices.Compact(slices.Clone(ran))) != len(ran) {
		t.Error("a command ran twice")
	}
	if chain := must(call[auditlog.Verification](dial(t, s.Bed.Bed), "log.verify", nil)); !chain.OK || chain.Records < int64(len(ran)) {
		t.Errorf("%d commands ran, and the log has %+v", len(ran), chain)
	}
	if daemonPID(t, s.Bed) != pid {
		t.Error("the daemon was restarted")
	}
}

type act func(*caller, *rand.Rand) error

func (s *soak) acts() []act {
	return []act{s.check, s.check, s.check, s.check, s.run, s.readSlowly, s.sendHalf, s.sendTooMuch, s.hangUp, s.getKilled}
}

func (s *soak) play(act act, random *rand.Rand) error {
	c, err := connect(s.Bed.Bed)
	if err != nil {
		return err
	}
	defer c.Close()
	return act(c, random)
}

func (s *soak) check(c *caller, _ *rand.Rand) error {
	for command, want := range map[string]string{"git log | head": "allow", "git push": "ask", "rm -rf ~": "deny", "echo never": "deny"} {
		if got := c.verdict(command); got != want {
			return fmt.Errorf("%s: got %s, want %s", command, got, want)
		}
	}
	return nil
}

// marked is a command that leaves a mark of its own.
func (s *soak) marked() (command, mark string) {
	mark = strconv.FormatInt(s.serial.Add(1), 10)
	return "echo " + mark + " | tee -a ran", mark + "\n"
}

func (s *soak) run(c *caller, _ *rand.Rand) error {
	command, mark := s.marked()
	if got, err := call[client.RunResult](c, "run", fields{"command": command}); err != nil || got.Stdout != mark {
		return fmt.Errorf("%s: got %+v, %w", command, got, err)
	}
	return nil
}

func (s *soak) readSlowly(c *caller, random *rand.Rand) error {
	const size = 588_895
	c.send(1, "run", fields{"command": "seq 100000", "stream": true})
	time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
	for received := 0; ; {
		a, err := c.next()
		if a.Params.Stream == "stdout" {
			received += len(a.Params.Data)
		}
		if err != nil || a.Method == "" && received != size {
			return errors.Join(err, fmt.Errorf("a slow reader got %d bytes of %d, then %+v", received, size, a))
		}
		if a.Method == "" {
			return nil
		}
	}
}

func (s *soak) sendHalf(c *caller, random *rand.Rand) error {
	_, err := fmt.Fprint(c, `{"jsonrpc":"2.0","id":1,"method":"run","params":{"comm`)
	time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
	return err
}

func (s *soak) sendTooMuch(c *caller, random *rand.Rand) error {
	if got := c.verdict(strings.Repeat("x", client.MaxRequest)); !strings.Contains(got, "longer than") {
		return fmt.Errorf("an oversized request got %.100s", got)
	}
	return s.check(c, random)
}

func (s *soak) hangUp(c *caller, random *rand.Rand) error {
	c.send(1, "run", fields{"command": "sleep 600 & seq 100000; sleep 600", "stream": true})
	time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
	return nil
}

func (s *soak) getKilled(_ *caller, random *rand.Rand) error {
	command, _ := s.marked()
	cli := s.Command("run", "--", command+"; sleep 600")
	if err := cli.Start(); err != nil {
		return err
	}
	time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
	_ = cli.Process.Kill()
	if _ = cli.Wait(); cli.ProcessState.Exited() {
		return fmt.Errorf("a client ended by itself: %v", cli.ProcessState)
	}
	return nil
}

// editPolicy expects each edit to hold for the very next request.
func (s *soak) editPolicy() error {
	for _, edit := range [...]struct{ text, want string }{
		{policyDenying("echo never", "echo now"), "deny"}, {"version = ", "deny"}, {policyDenying("echo never"), "allow"},
	} {
		save(s.Bed.Bed, edit.text)
		err := s.play(func(c *caller, _ *rand.Rand) error {
			if got := c.verdict("echo now"); got != edit.want {
				return fmt.Errorf("after saving %q, got %s", edit.text, got)
			}
			return nil
		}, nil)
		if err != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}

// A footprint is what the daemon and its helpers hold.
type footprint struct {
	Descriptors, Goroutines, Mounts, Processes, Commands, Jobs, ResidentMB int
}

// within leaves room for the runtime's threads and stacks, which it keeps once it has needed them.
func (f footprint) within(start footprint) bool {
	return f.Descriptors <= start.Descriptors && f.Goroutines <= start.Goroutines && f.Mounts <= start.Mounts &&
		f.Processes <= start.Processes && f.Commands+f.Jobs == 0 && f.ResidentMB <= start.ResidentMB+20
}

func (s *soak) footprint(pid int) (f footprint) {
	proc := "/proc/" + strconv.Itoa(pid)
	var pages int
	must(fmt.Sscanf(string(must(os.ReadFile(proc+"/statm"))), "%d %d", new(int), &pages))
	f.ResidentMB = pages * os.Getpagesize() >> 20
	f.Descriptors = len(must(os.ReadDir(proc + "/fd")))
	f.Mounts = strings.Count(string(must(os.ReadFile(proc+"/mountinfo"))), "\n")
	f.Processes = descendants(strconv.Itoa(pid))
	c := must(connect(s.Bed.Bed))
	defer c.Close()
	status := must(call[Status](c, "status", nil))
	f.Goroutines, f.Commands, f.Jobs = status.Goroutines, int(status.Commands), status.Jobs
	return f
}

func descendants(pid string) (count int) {
	for _, list := range must(filepath.Glob("/proc/" + pid + "/task/*/children")) {
		children, _ := os.ReadFile(list)
		for _, child := range strings.Fields(string(children)) {
			count += 1 + descendants(child)
		}
	}
	return count
}
