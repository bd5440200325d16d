package inline_test

import (
	"reflect"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/action"
	"github.com/gatekeeper/gatekeeper/internal/lang/inline"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

func TestRead(t *testing.T) {
	for program, want := range map[string][]action.Action{
		`s = "os.system('git push')"; run("ls")`: nil,
		`os.chdir(d); shutil.rmtree('src')`:      nil,
		`shutil.rmtree('~/src')`:                 {{Kind: action.DeleteTree, Text: "/home/u/src"}},
		`open('a', 'w')`:                         {{Kind: action.Write, Text: "a"}, {Kind: action.Mention, Text: "a"}},
		`os.system(f"rm {x}")`:                   {{Kind: action.Shell, Text: "rm " + shellparse.Anything}},
		`subprocess.run(['git', x])`:             {{Kind: action.Exec, Words: []string{"git"}, MoreWords: true}},
		`requests.get("https://a.example")`:      {{Kind: action.Fetch, Text: "https://a.example"}},
	} {
		if got := inline.Read(program, "python3", "/home/u"); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, want %v", program, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`subprocess.run(['git', f'{x}']); open('a', 'w')`)
	f.Fuzz(func(t *testing.T, program string) {
		for _, act := range inline.Read(program, "python3", "/home/u") {
			if act.Kind == "" || len(act.Text) > len(program)+len("/home/u") {
				t.Errorf("%q gave %v", program, act)
			}
		}
	})
}
