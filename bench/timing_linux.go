package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// An agent's commands are seconds apart, so the daemon is given this long to start its next helper.
const pause = 25 * time.Millisecond

// A subject is one command that is timed.
type subject struct {
	name  string
	argv  []string
	dir   string
	env   []string
	stdin string
	// expect is a text that the output must hold, so that a refusal can't pass for speed.
	expect string
	// every is set for a slow subject, which is only timed once in so many rounds.
	every int
	// before, if set, is run ahead of each timing.
	before *subject
	times  []time.Duration
}

func (s *subject) once() (time.Duration, error) {
	cmd := exec.Command(s.argv[0], s.argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin = s.dir, s.env, strings.NewReader(s.stdin)
	start := time.Now()
	output, err := cmd.CombinedOutput()
	took := time.Since(start)
	if err != nil || !strings.Contains(string(output), s.expect) {
		return 0, fmt.Errorf("%s failed (%w):\n%s", s.name, err, output)
	}
	return took, nil
}

func (s *subject) median() time.Duration {
	slices.Sort(s.times)
	return s.times[len(s.times)/2]
}

// compare times the subjects in turn, after one round to warm up, and prints each as a ratio to the first.
func compare(title string, rounds int, subjects ...*subject) error {
	for round := -1; round < rounds; round++ {
		for i := range subjects {
			// The order turns, so that no subject always follows the same one.
			s := subjects[(i+max(round, 0))%len(subjects)]
			if s.every > 0 && round > 0 && round%s.every != 0 {
				continue
			}
			if s.before != nil {
				if _, err := s.before.once(); err != nil {
					return err
				}
			}
			time.Sleep(pause)
			took, err := s.once()
			if err != nil {
				return err
			}
			if round >= 0 {
				s.times = append(s.times, took)
			}
		}
	}
	fmt.Printf("\n%s\n", title)
	for _, s := range subjects {
		fmt.Printf("  %-40s %10.2f ms %8.3f×  (%d runs)\n", s.name, s.median().Seconds()*1e3, float64(s.median())/float64(subjects[0].median()), len(s.times))
	}
	return nil
}
