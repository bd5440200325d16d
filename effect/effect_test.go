package effect_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
)

func ExampleVerdict_Stricter() {
	var unset effect.Verdict
	fmt.Println(effect.Allow.Stricter(effect.Ask), effect.Allow.Stricter(unset))
	// Output: ask deny
}

func ExampleCommand_Chain() {
	script := &effect.Command{Label: "prelint", Parent: &effect.Command{Label: "npm run lint"}}
	reset := &effect.Command{Label: "git reset --hard", Parent: script}
	fmt.Printf("%q\n", reset.Chain())
	// Output: ["npm run lint" "prelint" "git reset --hard"]
}

func TestMisspeltVerdictIsAnErrorAndDenies(t *testing.T) {
	decision := effect.Decision{Verdict: effect.Allow}
	err := json.Unmarshal([]byte(`{"verdict":"Allow"}`), &decision)
	if err == nil || decision.Verdict != effect.Deny {
		t.Fatalf("got %v, %v; want deny and an error", decision.Verdict, err)
	}
}
