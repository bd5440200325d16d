package clitest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

// RunScripts runs the testscript files in dir.
//
// A script starts in $WORKSPACE, which is $HOME/app: a git repository with the
// script's files committed. A file named home/x is put at $HOME/x. Besides
// testscript's own commands there are:
//
//	exits N PROGRAM [ARG...]   like exec, but the exit status must be N
//	needs PROGRAM...           skips the script if one is missing, or fails it in CI
func RunScripts(t *testing.T, dir string) {
	Binary(t)
	testscript.Run(t, testscript.Params{
		Dir:   dir,
		Setup: setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			"needs": needs,
		},
	})
}

// testKey finds a script's test among its values.
type testKey struct{}

func setUp(env *testscript.Env) error {
	t := env.T().(testing.TB)
	files, err := scriptFiles(env.WorkDir)
	if err != nil {
		return err
	}
	bed := NewBed(t, files)
	env.Cd = bed.Workspace
	env.Values[testKey{}] = t
	env.Vars = append(bed.Env, "WORK="+env.WorkDir, "WORKSPACE="+bed.Workspace, "$=$")
	return nil
}

func scriptFiles(dir string) (map[string]string, error) {
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name := strings.TrimPrefix(path, dir+string(filepath.Separator))
		if rest, ok := strings.CutPrefix(name, "home/"); ok {
			name = "~/" + rest
		}
		content, err := os.ReadFile(path)
		files[name] = string(content)
		return err
	})
	return files, err
}

func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits N PROGRAM [ARG...]")
	}
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if got != want {
		ts.Fatalf("exit status %d, want %d", got, want)
	}
}

func needs(ts *testscript.TestScript, _ bool, programs []string) {
	testbed.NeedPrograms(ts.Value(testKey{}).(testing.TB), programs...)
}
