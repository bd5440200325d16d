package justfile_test

import (
	"slices"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/action"
	"github.com/gatekeeper/gatekeeper/internal/lang/justfile"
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

func imported(string) (string, bool) { return "import 'more.just'\ndep: a\n  echo dep\n", true }

func TestRead(t *testing.T) {
	const text = "import 'more.just'\nv := 'one'\nalias b := dep\n" +
		"a x y='two': dep\n  @echo {{v}} {{ x }} {{y}} {{f()}}\npy:\n  #!/usr/bin/env python3\n  pass\n"
	goals, err := justfile.Read(justfile.Call{Text: text, Args: []string{"py", "absent", "a", "given"}, Import: imported})
	if err != nil || len(goals) != 3 || len(goals[0].Task.Commands) > 0 || goals[1].Task != nil || goals[2].Arg != 2 {
		t.Fatalf("got %+v, %v", goals, err)
	}
	got := commands(goals[2].Task)
	if !slices.Contains(got, "echo dep") || got[len(got)-1] != "echo one given two "+shellparse.Anything {
		t.Errorf("got %q", got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("v := 'x'\na *rest='y': (b) && c\n  echo {{v}}\nimport? 'x'\n")
	f.Fuzz(func(t *testing.T, text string) {
		if goals, _ := justfile.Read(justfile.Call{Text: text, Import: imported}); len(goals) != 1 {
			t.Errorf("%q gave %d default goals", text, len(goals))
		}
	})
}
