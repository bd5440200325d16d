package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	clients         = 8
	checksPerClient = 5000
	idleTime        = 10 * time.Second
)

// checks sends distinct commands, so that no cache of verdicts could answer them.
func (b *bench) checks() error {
	var wait sync.WaitGroup
	faults := make([]error, clients)
	start := time.Now()
	for i := range clients {
		wait.Go(func() { faults[i] = b.sendChecks(i) })
	}
	wait.Wait()
	fmt.Printf("\ncheck on the socket, %d clients\n  %.0f a second\n", clients, clients*checksPerClient/time.Since(start).Seconds())
	return errors.Join(faults...)
}

func (b *bench) sendChecks(client int) error {
	conn, err := net.Dial("unix", b.socket())
	if err != nil {
		return err
	}
	defer conn.Close()
	answers := bufio.NewReader(conn)
	for i := range checksPerClient {
		command := fmt.Sprintf("git log --oneline -%d | head -%d", i+1, client+1)
		if _, err := fmt.Fprintf(conn, `{"jsonrpc":"2.0","id":%d,"method":"check","params":{"command":%q,"cwd":%q}}`+"\n", i, command, b.home()+"/small"); err != nil {
			return err
		}
		if answer, err := answers.ReadBytes('\n'); err != nil || !bytes.Contains(answer, []byte(`"allow"`)) {
			return fmt.Errorf("check failed (%w): %s", err, answer)
		}
	}
	return nil
}

// idle watches the daemon once it has been at work, and is left alone.
func (b *bench) idle() error {
	pid, err := b.daemonPid()
	if err != nil {
		return err
	}
	time.Sleep(idleTime)
	before := cpuTime(pid)
	time.Sleep(idleTime)
	fmt.Printf("\nThe idle daemon\n  %.1f MB resident, %.2f ms of CPU in %v\n", float64(residentKB(pid))/1e3, (cpuTime(pid)-before).Seconds()*1e3, idleTime)
	return nil
}

func (b *bench) daemonPid() (int, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: b.socket()})
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	file, err := conn.File()
	if err != nil {
		return 0, err
	}
	defer file.Close()
	peer, err := syscall.GetsockoptUcred(int(file.Fd()), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(peer.Pid), nil
}

func cpuTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		text, _ := os.ReadFile(thread)
		total += time.Duration(firstNumber(string(text)))
	}
	return total
}

func residentKB(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmRSS:")
	return firstNumber(rest)
}

func firstNumber(text string) int {
	word, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	number, _ := strconv.Atoi(word)
	return number
}
