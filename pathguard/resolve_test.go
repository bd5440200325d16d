package pathguard

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func TestResolve(t *testing.T) {
	bed := testbed.New(t, map[string]string{"src/a": ""})
	bed.Shell(`mkdir -p ~/far/away; ln -s ~/far/away out; ln -s ../new/file dangling; ln -s loop loop; ln -s /proc/self/cwd/.. up; ln -s /dev/stdout log`)
	for name, want := range map[string]string{
		"":                                      "~/app",
		"src//./a":                              "~/app/src/a",
		"no/such/file":                          "~/app/no/such/file",
		"out/../x":                              "~/far/x",
		"missing/../out/x":                      "~/far/away/x",
		"dangling":                              "~/new/file",
		"src/a/b":                               "~/app/src/a/b",
		"/../..":                                "/",
		"up/.ssh":                               "~/.ssh",
		"/proc/self/cwd/out":                    "~/far/away",
		"/proc/self/root" + bed.Home:            "~",
		"/proc/thread-self/cwd/src":             "~/app/src",
		"/proc/self/task/7/root/usr":            "/usr",
		"/proc/self/root/proc/self/root/../usr": "/usr",
		"/proc/thread-self/../../environ":       "/proc/self/environ",
		"/proc/self/fd/1":                       "/dev/fd/1",
		"log":                                   "/dev/fd/1",
		"/proc/1/root/usr":                      "/proc/1/root/usr",
		"loop":                                  "error",
		"loop/../src":                           "error",
		"/dev/fd/3/.ssh":                        "error",
		"/dev/stdin/x":                          "error",
		"/dev/fd/../cwd":                        "error",
		"/proc/self/fd/3/..":                    "error",
		"/proc/1/cwd/../../../tmp/x":            "error",
		"a\x00b":                                "error",
	} {
		got, err := Resolve(bed.Workspace, name)
		if err != nil {
			got = "error"
		}
		if got != strings.Replace(want, "~", bed.Home, 1) {
			t.Errorf("%q: got %q (%v), want %q", name, got, err, want)
		}
	}
	for name, want := range map[string]string{"out": "out", "loop": "loop", "out/": "~/far/away", "out/.": "~/far/away", "out/x": "~/far/away/x"} {
		if got, err := ResolveParent(bed.Workspace, name); got != bed.Path(want) {
			t.Errorf("the parent of %q: got %q (%v), want %q", name, got, err, want)
		}
	}
	if got, err := Resolve("relative", "x"); err == nil {
		t.Errorf("a relative folder gave %q", got)
	}
}

// Links can lead deeper than PATH_MAX, where looking at a path by name fails
// although the kernel still walks it.
func TestResolveBeyondPathMax(t *testing.T) {
	bed := testbed.New(t, nil)
	bed.Shell(`long=$(printf %0250d 0); for i in $(seq 18); do mkdir $long; ln -s $long l; cd -P l; done; ln -s ~ home`)
	if got, err := Resolve(bed.Workspace, strings.Repeat("l/", 18)+"home/.gitconfig"); err == nil && got != bed.Path("~/.gitconfig") {
		t.Errorf("got a path that the kernel doesn't reach: %s", got)
	}
}

func TestResolveAgreesWithKernel(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	randomPath := func() string {
		parts := make([]string, 1+random.IntN(4))
		for i := range parts {
			parts[i] = []string{"a", "b", "l", "m", "n", "f", "..", "."}[random.IntN(8)]
		}
		return strings.Join(parts, "/")
	}
	compared := 0
	for range 30 {
		root, err := filepath.EvalSymlinks(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		for _, dir := range []string{"", "/a", "/b", "/a/a", "/a/b", "/b/a"} {
			err = errors.Join(err, os.MkdirAll(root+dir, 0o755), os.WriteFile(root+dir+"/f", nil, 0o600),
				os.Symlink(randomPath(), root+dir+"/l"), os.Symlink(root+"/"+randomPath(), root+dir+"/m"))
		}
		if err != nil {
			t.Fatal(err)
		}
		for range 400 {
			name := randomPath()
			compared += compareWithKernel(t, root+"/a", name, Resolve, os.Stat)
			compared += compareWithKernel(t, root+"/a", name, ResolveParent, os.Lstat)
		}
	}
	if compared < 3000 {
		t.Errorf("only %d paths could be compared", compared)
	}
}

func compareWithKernel(t *testing.T, dir, name string, resolve func(dir, name string) (string, error), stat func(string) (os.FileInfo, error)) int {
	t.Helper()
	got, err := resolve(dir, name)
	want, kernelErr := stat(dir + "/" + name)
	switch {
	case errors.Is(kernelErr, unix.ELOOP) && err == nil:
		t.Errorf("%s: got %s for a loop", name, got)
	case kernelErr != nil:
		return 0
	}
	if reached, _ := os.Lstat(got); err == nil && !os.SameFile(reached, want) || err != nil && kernelErr == nil {
		t.Errorf("%s: got %s (%v), which the kernel doesn't reach", name, got, err)
	}
	if folder, _ := filepath.EvalSymlinks(filepath.Dir(got)); err == nil && folder != filepath.Dir(got) {
		t.Errorf("%s: %s still holds a link", name, got)
	}
	return 1
}

func TestFindWorkspace(t *testing.T) {
	bed := testbed.New(t, map[string]string{"src/a": ""})
	bed.Shell(`git init -q ~; mkdir -p ~/plain/sub; ln -s app/src ~/link; git worktree add -q ../linked`)
	for start, want := range map[string]string{
		bed.Path("src"): bed.Workspace, bed.Path(".git/hooks"): bed.Workspace, bed.Path("~/link"): bed.Workspace,
		bed.Path("~/linked/src"): bed.Path("~/linked"), bed.Path("~/plain/sub"): bed.Path("~/plain/sub"),
		bed.Home: "", filepath.Dir(bed.Home): "", "/": "", "/usr": "", "/dev": "",
	} {
		if got, err := FindWorkspace(start, bed.Home); got != want || err != nil {
			t.Errorf("%s: got %q, %v, want %q", start, got, err, want)
		}
	}
	for _, start := range []string{bed.Path("missing"), bed.Path("src/a"), "src"} {
		if got, err := FindWorkspace(start, bed.Home); err == nil {
			t.Errorf("%s: got %q, want an error", start, got)
		}
	}
}

func FuzzResolve(f *testing.F) {
	bed := testbed.New(f, nil)
	bed.Shell(`ln -s .. up; ln -s loop loop; ln -s ../.ssh/new key`)
	guard := guardOf(f, bed, Config{Secret: []string{"*.vault"}})
	for _, seed := range []string{"up/app/../x", "key", "/proc/self/root/dev/fd/1", "loop/..", "/proc/1/root/etc"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		resolved, err := Resolve(bed.Workspace, name)
		if err != nil {
			return
		}
		if again, err := Resolve("/", resolved); err == nil && again != resolved || resolved != filepath.Clean(resolved) || guard.Zone(resolved) == "" {
			t.Errorf("%q resolved to %q, and that to %q", name, resolved, again)
		}
	})
}
