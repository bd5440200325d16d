package gitrepo

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

const addSubmodule = `git init -q ../lib && (cd ../lib && echo x > lib.c && git add . && git commit -qm x)
	git -c protocol.file.allow=always submodule -q add ../lib deps/lib && git commit -qm lib
`

func TestFindAgreesWithGit(t *testing.T) {
	bed := testbed.New(t, map[string]string{"src/deep/a": ""})
	bed.Shell(addSubmodule + `git worktree add -q ../linked; git init -q --bare src/bare; git init -q nested
		git init -q --separate-git-dir ../apart.git ../apart; mkdir -p hollow/.git; mkdir fake fake/objects fake/refs; echo junk > fake/HEAD`)
	for _, dir := range []string{".", "src/deep", "deps/lib", "~/linked/src", "src/bare/refs", "nested", "~/apart", "hollow", "fake", ".git/hooks"} {
		want := bed.Shell("cd " + bed.Path(dir) + "; git rev-parse --path-format=absolute --git-dir --git-common-dir; git rev-parse --show-toplevel 2>/dev/null || echo")
		repo := Find(bed.Path(dir))
		if got := repo.GitDir + "\n" + repo.CommonDir + "\n" + repo.WorkTree + "\n"; got != want {
			t.Errorf("%s: got\n%swant\n%s", dir, got, want)
		}
	}
	if repo := Find("/usr/bin"); repo != nil || repo.Branch() != "" || repo.Tracks("/usr") || repo.Worktrees() != nil {
		t.Errorf("found %v outside any repository", repo)
	}
}

func TestWorktreesMustPointAtEachOther(t *testing.T) {
	bed := testbed.New(t, nil)
	bed.Shell(`git worktree add -q ../linked; git worktree add -q ../gone; rm -r ../gone; git init -q ../victim
		cp -r .git/worktrees/linked .git/worktrees/forged; echo ~/victim/.git > .git/worktrees/forged/gitdir
		mkdir ../claims ../borrows; echo "gitdir: $PWD/.git" > ../claims/.git; cp ../linked/.git ../borrows/.git`)
	for dir, want := range map[string][]string{
		"~/app":     {bed.Workspace, bed.Path("~/linked")},
		"~/linked":  {bed.Path("~/linked"), bed.Workspace},
		"~/claims":  {bed.Path("~/claims")},
		"~/borrows": {bed.Path("~/borrows")},
	} {
		if got := Find(bed.Path(dir)).Worktrees(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", dir, got, want)
		}
	}
}

func TestBranchAndHooksDir(t *testing.T) {
	bed := testbed.New(t, nil)
	for _, step := range []string{":", "git switch -qc a/b; git config core.hooksPath .husky/_", "git switch -q --detach; git config core.hooksPath '~/hooks'"} {
		want := bed.Shell(step + `; echo "$(git branch --show-current)"; git rev-parse --path-format=absolute --git-path hooks`)
		repo := Find(bed.Workspace)
		config, err := repo.Config(bed.Env)
		if got := repo.Branch() + "\n" + repo.HooksDir(config) + "\n"; err != nil || got != want {
			t.Errorf("after %s: got %q, %v, want %q", step, got, err, want)
		}
	}
}

func TestTracksAgreesWithGit(t *testing.T) {
	const files = `mkdir -p a/b a-b a.b build; touch a/b/c a-b/x a.b/y ab "s p" é; git add .; git commit -qm files; touch build/out a/new; `
	for name, setUp := range map[string]string{
		"version 2": files,
		"version 3": files + "git add -N a/new",
		"version 4": files + "git update-index --index-version 4",
		"split":     files + "git update-index --split-index; git add a/new",
		"sparse":    files + "git sparse-checkout set --sparse-index a",
		"sha256":    "rm -rf .git; git init -q --object-format=sha256; " + files,
		"no index":  "rm .git/index",
	} {
		bed := testbed.New(t, map[string]string{strings.Repeat("long/", 40) + "name": ""})
		bed.Shell(setUp)
		repo, tracked := Find(bed.Workspace), strings.Split(bed.Shell("git ls-files -z"), "\x00")
		for _, path := range []string{"a", "a/b", "a/b/c", "a/new", "a-", "a-b", "a.b/y", "ab", "abc", "build", "build/out", "s p", "é", "long/long", "z"} {
			want := slices.ContainsFunc(tracked, func(file string) bool { return file == path || strings.HasPrefix(file, path+"/") })
			if got, err := repo.Lookup(bed.Path(path)); got != want || err != nil {
				t.Errorf("%s: %s: got %v, %v, want %v", name, path, got, err, want)
			}
		}
	}
}

func TestTracksAroundTheWorkTree(t *testing.T) {
	bed := testbed.New(t, nil)
	bed.Shell(addSubmodule)
	repo := Find(bed.Workspace)
	for path, want := range map[string]bool{".": true, "~/": true, "~/lib": false, "deps/lib": true, "deps/lib/lib.c": true, "deps/lib/build": false} {
		if got := repo.Tracks(bed.Path(path)); got != want {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
	}
	bed.Shell("truncate -s 70 .git/index")
	if !repo.Tracks("build") {
		t.Error("a broken index must track everything")
	}
}

func FuzzParseIndex(f *testing.F) {
	bed := testbed.New(f, map[string]string{"a/b": "", "a/c": ""})
	for _, version := range []string{"2", "4"} {
		bed.Shell("git update-index --index-version " + version)
		data, err := os.ReadFile(bed.Path(".git/index"))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if x, err := parseIndex(data, 20); err == nil && len(x.names) > len(data)/60 {
			t.Errorf("%d names in %d bytes", len(x.names), len(data))
		}
	})
}

func BenchmarkFindAndConfig(b *testing.B) {
	bed := testbed.New(b, nil)
	for b.Loop() {
		if _, err := Find(bed.Workspace).Config(bed.Env); err != nil {
			b.Fatal(err)
		}
	}
}
