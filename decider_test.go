package gatekeeper_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// stageIn names the stage of deciding that a piece of code calls, if any. A policy's
// Decide is told from others of that name by its two arguments.
func stageIn(node ast.Node) string {
	call, ok := node.(*ast.CallExpr)
	if !ok {
		return ""
	}
	method, ok := call.Fun.(*ast.SelectorExpr)
	if !ok {
		return ""
	}
	switch name := method.Sel.Name; {
	case name == "DecideRequest", name == "DecideMCP", name == "Peeks":
		return name
	case (name == "Decide" || name == "Analyze") && len(call.Args) == 2:
		return name
	}
	return ""
}

// Whoever calls the stages for themselves sooner or later leaves one out. Only a
// stage's own tests may, and no Example outside allowlist, since Examples are copied.
func TestOnlyTheGateWiresTheStages(t *testing.T) {
	// A set of the gate's calls, so that the search is seen to work.
	inGate := map[string]bool{}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", "testdata", "node_modules"}, entry.Name()) {
			return fs.SkipDir
		}
		folder := filepath.Dir(path)
		isTest := strings.HasSuffix(path, "_test.go") && !strings.HasPrefix(entry.Name(), "example")
		ownsStage := slices.Contains([]string{"policies", "internal/access/credentials"}, folder)
		if !strings.HasSuffix(path, ".go") || folder == "allowlist" || isTest && ownsStage || path == "policies/decide.go" {
			return nil
		}
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			switch stage := stageIn(node); {
			case stage == "":
			case folder == "internal/gate":
				inGate[stage] = true
			default:
				t.Errorf("%s calls %s: use gate.Check, or a gate.Trial", files.Position(node.Pos()), stage)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if !inGate["Analyze"] || !inGate["DecideRequest"] {
		t.Errorf("of the gate's own calls, only these were found: %v", inGate)
	}
}
