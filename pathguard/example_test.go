package pathguard_test

import (
	"fmt"
	"log"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/pathguard"
)

func Example() {
	guard, err := pathguard.New(pathguard.Config{Workspace: "/example/home/app", Env: []string{"HOME=/example/home"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"src/main.go", ".env", ".env.example", ".git/hooks/pre-commit", "../.ssh/config", "/proc/self/cwd/.gatekeeper.toml", "../notes"} {
		resolved, err := pathguard.Resolve(guard.Workspace(), name)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(name, guard.Classify(effect.Write, resolved, false))
	}
	// Output:
	// src/main.go workspace
	// .env secret
	// .env.example workspace
	// .git/hooks/pre-commit protected
	// ../.ssh/config keystore
	// /proc/self/cwd/.gatekeeper.toml control
	// ../notes outside
}
