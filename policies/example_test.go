package policies_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/gatekeeper/gatekeeper"
	"github.com/gatekeeper/gatekeeper/policies"
)

// To judge commands by a policy, name its file to package gatekeeper.
func Example() {
	home, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(home)
	file := filepath.Join(home, "policy.toml")
	err := os.WriteFile(file, []byte(`
version = 1
paths.secret = ["**/notes.txt"]

[[rule]]
match   = "terraform destroy"
verdict = "deny"
`), 0o600)
	if err != nil {
		log.Fatal(err)
	}
	gate, err := gatekeeper.Open(gatekeeper.Options{Env: []string{"HOME=" + home, "GATEKEEPER_POLICY=" + file}})
	if err != nil {
		log.Fatal(err)
	}
	for _, text := range []string{"timeout 60 terraform destroy", "cat notes.txt", "aws s3 ls; env > out.txt"} {
		decision, err := gate.Check(context.Background(), gatekeeper.Command{Text: text})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s\n", decision.Verdict, text)
	}
	// Output:
	// deny: timeout 60 terraform destroy
	// ask: cat notes.txt
	// ask: aws s3 ls; env > out.txt
}

func ExampleLoad() {
	policy, err := policies.Load(policies.Sources{
		Env: []string{"HOME=/home/dev"}, Workspace: "/home/dev/app", UserOnly: true,
		UserText: []byte("version = 1\npreset = 'readonly'\nlimits.timeout = '90s'\n"),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(policy.Preset, policy.Limits.Timeout)
	// Output: readonly 1m30s
}
