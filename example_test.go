package gatekeeper_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/gatekeeper/gatekeeper"
)

func Example() {
	home, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(home)
	// With Env left out, your own environment and policy count.
	gate, err := gatekeeper.Open(gatekeeper.Options{Env: []string{"HOME=" + home}})
	if err != nil {
		log.Fatal(err)
	}
	for _, text := range []string{"ls | head", "git reset --hard", "sudo reboot"} {
		decision, err := gate.Check(context.Background(), gatekeeper.Command{Text: text})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s\n", decision.Verdict, text)
	}
	// Output:
	// allow: ls | head
	// ask: git reset --hard
	// deny: sudo reboot
}

func ExampleGate_Run() {
	home, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(home)
	env := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GATEKEEPER_NO_DAEMON=1"}
	gate, err := gatekeeper.Open(gatekeeper.Options{Env: env, Agent: "my-agent"})
	if err != nil {
		log.Fatal(err)
	}
	result, err := gate.Run(context.Background(), gatekeeper.Command{Text: "sort", Stdin: strings.NewReader("b\na\n")})
	if err != nil {
		log.Fatal(err)
	}
	if !result.Ran {
		log.Fatal(result.Notes) // why it was refused, and what to do next
	}
	fmt.Printf("%sexit %d\n", result.Stdout, result.ExitCode)
	// Output:
	// a
	// b
	// exit 0
}
