package find_test

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/find"
)

func TestTheSelectorAgreesWithFind(t *testing.T) {
	dir := t.TempDir()
	files := []find.File{{Path: "."}, {Path: "./src"}, {Path: "./src/a.go"}, {Path: "./src/B.tmp"}, {Path: "./c.o"}}
	for i, file := range files {
		var err error
		if name := filepath.Join(dir, file.Path); i < 2 {
			files[i].Type, err = fs.ModeDir, os.MkdirAll(name, 0o700)
		} else {
			err = os.WriteFile(name, nil, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	tests := []string{
		"-name *.go", "-iname b.*", "-path ./src/*", "-ipath */b.TMP", `-regex .*\.o`, `-iregex .*b\.tmp`, "-type f", "-type d",
	}
	random := rand.New(rand.NewPCG(1, 2))
	var expression func(depth int) string
	expression = func(depth int) string {
		if depth == 0 {
			return tests[random.IntN(len(tests))]
		}
		a, b := expression(depth-1), expression(random.IntN(depth))
		return []string{a + " " + b, a + " -o " + b, "! ( " + a + " )", "( " + a + " ) -a " + b}[random.IntN(4)]
	}
	for i := range 100 {
		text := ". " + expression(i%4) + []string{"", " -print"}[random.IntN(2)]
		command := exec.Command("find", strings.Fields(text)...)
		command.Dir = dir
		out, err := command.Output()
		if err != nil {
			t.Fatalf("find %s: %v", text, err)
		}
		selects := read(text).Selector()
		for _, file := range files {
			if want := slices.Contains(strings.Fields(string(out)), file.Path); selects(file) != want {
				t.Errorf("find %s: %s: want %v", text, file.Path, want)
			}
		}
	}
}

func TestWhatCantBeWorkedOutMaySelect(t *testing.T) {
	for _, text := range []string{
		". -newer a -delete", ". ! -newer a -delete", ". -name x , -delete", ". ( -name x , -delete )", "-L . -type l -delete",
		`. -regex \w -delete`, ". -name [x] -delete", ". -name x ) -delete",
	} {
		if !read(text).Selector()(find.File{Path: "./a.go"}) {
			t.Errorf("find %s: the file is passed over", text)
		}
	}
}
