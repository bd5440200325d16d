package makefile_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/action"
	"github.com/gatekeeper/gatekeeper/internal/lang/makefile"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

func commands(task *action.Task) (all []string) {
	if task == nil {
		return nil
	}
	for _, need := range task.Needs {
		all = append(all, commands(need)...)
	}
	return append(all, task.Commands...)
}

func include(name string) (string, bool) { return "B = included\n", name == "more.mk" }

func TestRead(t *testing.T) {
	const text = "include more.mk\nA := 1\nA += 2\nA ?= 3\nLOOP = $(LOOP)$(LOOP)\nV != date\n" +
		"all: dep\n\t@echo $(A) $(B) $(C) $@ $$x\ndep: all\n\t+echo $(LOOP)\n"
	call := makefile.Call{Texts: []string{text}, Assignments: []string{"C=given"}, Include: include}
	plan, err := makefile.Read(call)
	want := []string{"echo " + shellparse.Anything + shellparse.Anything, "echo 1 2 included given all $x"}
	if got := commands(plan.Tasks[0]); err != nil || !slices.Equal(got, want) || !slices.Equal(plan.ShellCalls, []string{"date"}) {
		t.Errorf("got %q, %q, %v", got, plan.ShellCalls, err)
	}
	call.DryRun, call.Goals = true, []string{"all", "absent"}
	if plan, _ = makefile.Read(call); !slices.Equal(commands(plan.Tasks[0]), want[:1]) || plan.Tasks[1] != nil {
		t.Errorf("a dry run gave %+v", plan)
	}
}

func TestExpandingPastTheCapIsAnError(t *testing.T) {
	text := "A := 0123456789\n" + strings.Repeat("A := $A$A\n", 40)
	if _, err := makefile.Read(makefile.Call{Texts: []string{text}}); err == nil {
		t.Error("no error")
	}
}

func FuzzRead(f *testing.F) {
	f.Add("include more.mk\ndefine D\nx\nendef\na b: c; $(call D,$(shell ls))\n\t${B}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if plan, _ := makefile.Read(makefile.Call{Texts: []string{text}, Include: include}); len(plan.Tasks) != 1 {
			t.Errorf("%q gave %d tasks for one goal", text, len(plan.Tasks))
		}
	})
}
