package gatekeeper_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/gatekeeper/gatekeeper/"

// Each stage, with all of the module that it may depend on, directly or not.
var stages = map[string][]string{
	"effect":                 {},
	"envscrub":               {},
	"redact":                 {},
	"shellparse":             {"effect"},
	"pathguard":              {"effect", "internal/store/gitrepo"},
	"allowlist":              {"effect", "envscrub", "redact", "shellparse", "pathguard", "internal/store/gitrepo"},
	"internal/access/egress": {"effect"},
	"internal/sandbox":       {"effect", "internal/store/gitrepo"},
}

// Any stage may use these, which depend on nothing else of the module.
var leaves = []string{"internal/store/filecache", "internal/store/locations", "internal/lang/regexsample",
	"internal/store/beneath", "internal/store/environ", "internal/lang/shellword"}

// The pipeline knows nothing of what calls it.
var callers = []string{"cmd/gatekeeper", "internal/rpc/daemon", "internal/agents/hook"}

func dependencies(t *testing.T, name string) (own []string) {
	t.Helper()
	out, err := exec.Command("go", "list", "-deps", "./"+name).Output()
	if err != nil {
		t.Fatalf("go list %s: %v", name, err)
	}
	for path := range strings.FieldsSeq(string(out)) {
		if local, ok := strings.CutPrefix(path, module); ok && local != name && !strings.HasPrefix(local, name+"/") {
			own = append(own, local)
		}
	}
	return own
}

func TestImportsPointOneWay(t *testing.T) {
	for _, leaf := range leaves {
		if own := dependencies(t, leaf); slices.ContainsFunc(own, func(name string) bool { return !slices.Contains(leaves, name) }) {
			t.Errorf("%s depends on %v", leaf, own)
		}
	}
	for stage, allowed := range stages {
		for _, dependency := range dependencies(t, stage) {
			if !slices.Contains(allowed, dependency) && !slices.Contains(leaves, dependency) {
				t.Errorf("%s depends on %s", stage, dependency)
			}
		}
	}
	for stage, forbidden := range map[string][]string{
		"internal/gate": callers,
		"policies":      append(slices.Clone(callers), "internal/gate", "internal/sandbox"),
	} {
		for _, dependency := range dependencies(t, stage) {
			if slices.Contains(forbidden, dependency) {
				t.Errorf("%s depends on %s", stage, dependency)
			}
		}
	}
}
