package sandbox_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/internal/testkit/sandboxtest"
)

func asGitAlone(s *sandbox.Command) {
	s.GitConfig = true
	s.Checkout = slices.DeleteFunc(slices.Clone(s.Protect), func(path string) bool {
		return strings.Contains(path, "/.git/") && !strings.Contains(path, "/worktrees/")
	})
}

func TestGitKeepsWorking(t *testing.T) {
	sandboxtest.Each(t, bothTiers(), func(t *testing.T, v sandboxtest.Variant) {
		r := newRig(t, v.Options())
		r.Write("tracked/.env", "A=1\n")
		r.Write(".git/hooks/pre-commit", "#!/bin/sh\necho hook ran\n")
		r.Shell("git add -A; git commit -qm env; git clone -q --bare . ~/remote.git; git remote add origin ~/remote.git; git fetch -q")
		r.Write(".env", "SECRET=1\n")
		if v.Tier() == sandbox.Basic {
			r.Write(".git/info/exclude", ".env\n")
		}
		r.want("echo a >a; git add -A; git commit -qm a; git ls-files | xargs; cat tracked/.env", "hook ran\nREADME.md a tracked/.env\nA=1")
		r.want("echo b >a; echo c >c; git stash -qu; cat a; git stash pop -q; cat a; git checkout -q .; rm c", "a\nb")
		r.want("git switch -qc topic HEAD~; git commit -qnm b --allow-empty; git rebase -q main; git gc -q; git log --oneline | wc -l", "4")
		r.want("git worktree add -q tree", "")
		r.want("git worktree remove tree; git status --porcelain", "", asGitAlone)
		r.want("git worktree add -q ../beside && git -C ../beside status --porcelain", "", asGitAlone, func(s *sandbox.Command) {
			s.Write, s.Replace = append(s.Write, r.Path("~/beside")), []string{r.Path("~/beside")}
		})
		r.want("git switch -qc fix origin/main && git branch -m fixed && git config branch.fixed.remote", "origin", asGitAlone)

		got := r.run("git config core.fsmonitor evil", asGitAlone)
		if len(got.Refusals) != 1 || strings.Contains(r.read(".git/config"), "evil") || !strings.Contains(r.read(".git/config"), "fixed") {
			t.Fatalf("a harmful key: %+v", got)
		}
		r.want("git config core.fsmonitor false", "", func(s *sandbox.Command) { s.Write = append(s.Write, r.Path(".git/config")) })
		if litter := r.Shell("git status --porcelain --ignored -uall"); !strings.HasSuffix(litter, " .env\n") || strings.Count(litter, "\n") != 1 {
			t.Errorf("the work tree has %q", litter)
		}
	})
}

func TestGrantsOutsideTheWorkspace(t *testing.T) {
	sandboxtest.Each(t, bothTiers(), func(t *testing.T, v sandboxtest.Variant) {
		r := newRig(t, v.Options())
		write := func(name string, replace bool) func(*sandbox.Command) {
			return func(s *sandbox.Command) {
				if s.Write = append(s.Write, r.Path(name)); replace {
					s.Replace = []string{r.Path(name)}
				}
			}
		}
		r.want("mkdir ~/new && echo a >~/new/file", "", write("~/new", true))
		r.want("sed -i s/a/b/ ~/new/file && cat ~/new/file", "b", write("~/new/file", true))
		r.want("umask 077; cp -r ~/new ~/copy && mkdir -p ~/copy/a/b && ln -s file ~/copy/l && stat -c %a ~/copy/file && cat ~/copy/l", "600\nb",
			write("~/copy", true), func(s *sandbox.Command) { s.Read = append(s.Read, r.Path("~/new")) })
		r.want("sed -i.bak s/b/c/ ~/new/file", "", write("~/new/file", true))
		r.want("echo m >m; mv m ~/moved; chmod 600 ~/moved; cat ~/moved", "m", write("~/moved", true))
		r.want("mkdir -p ~/deep/er && touch ~/deep/er/x", "", write("~/deep/er", true))
		if got := r.Shell("cd ~/new; ls; cat file file.bak"); got != "file\nfile.bak\nc\nb\n" {
			t.Errorf("a file and its backup: %q", got)
		}
		r.want("rm -r ~/new", "", write("~/new", true), func(s *sandbox.Command) { s.Remove = []string{r.Path("~/new")} })

		// Project code gets the path alone.
		r.run("echo a >~/out.txt; echo a >~/sibling.txt", write("~/out.txt", false))
		r.want("true", "", write("~/unused.txt", false))
		if listed := r.Shell("cd; ls -d *.txt; cat out.txt"); listed != "out.txt\na\n" {
			t.Errorf("the home folder has %q", listed)
		}

		r.Write("~/.ssh/id", "key")
		r.Write("~/.ssh/lent/known_hosts", "hosts")
		r.Write(".env", "A=1")
		r.want("cat .env ~/.ssh/lent/known_hosts; ! cat ~/.ssh/id 2>/dev/null", "A=1hosts", func(s *sandbox.Command) {
			s.Read = append(s.Read, r.Home, r.Path(".env"), r.Path("~/.ssh/lent"))
		})
		r.want("echo a >f; chmod 600 f; touch -d @5 f; cp -p f g; ln -s g l; touch -h l; tar cf t g; tar xf t; stat -c '%a %Y' g", "600 5")
	})
}

func TestRefusalsNameThePath(t *testing.T) {
	sandboxtest.Each(t, bothTiers(), func(t *testing.T, v sandboxtest.Variant) {
		r := newRig(t, v.Options())
		r.Write("~/my notes/a.txt", "a")
		r.Write("script", "echo")
		r.Write(".env", "A=1")
		read, write := sandbox.RefusedRead, sandbox.RefusedWrite
		cases := map[string][]sandbox.Refusal{
			"cat ~/'my notes'/a.txt":                                          {{Kind: read, Target: r.Path("~/my notes/a.txt")}},
			"echo x >~/new":                                                   {{Kind: write, Target: r.Path("~/new")}},
			"echo x >>~/.gitconfig":                                           {{Kind: write, Target: r.Path("~/.gitconfig")}},
			"mkdir ../dir 2>&1 | tail":                                        {{Kind: write, Target: r.Path("~/dir")}},
			"cp script ~/copy":                                                {{Kind: write, Target: r.Path("~/copy")}},
			"chmod 600 ~/.gitconfig":                                          {{Kind: write, Target: r.Path("~/.gitconfig")}},
			`python3 -ISc 'open("../py", "w")'`:                               {{Kind: write, Target: r.Path("~/py")}},
			`python3 -ISc 'open("../.gitconfig", "a")'`:                       {{Kind: write, Target: r.Path("~/.gitconfig")}},
			"./script; cat missing; cat ~/absent":                             nil,
			`echo "failed to delete '$PWD/my files': Read-only file system"`:  nil,
			`echo "failed to delete '$HOME/my notes': Read-only file system"`: {{Kind: write, Target: r.Path("~/my notes")}},
			"echo Permission denied":                                          nil,
		}
		if v.Tier() == sandbox.Full {
			cases["cat .env"] = []sandbox.Refusal{{Kind: read, Target: r.Path(".env")}}
			cases["cp -r . $TMPDIR/copy"] = []sandbox.Refusal{{Kind: read, Target: r.Path(".env")}}
			if got := r.run(`touch $TMPDIR/a; perl -e 'rename "$ENV{TMPDIR}/a", "a" or die $!'`); len(got.Notes) != 1 {
				t.Errorf("a rename between mounts: %+v", got)
			}
		}
		cases["touch .git/hooks/x"] = []sandbox.Refusal{{Kind: write, Target: r.Path(".git/hooks/x")}}
		cases["git config a.b c"] = []sandbox.Refusal{{Kind: write, Target: r.Path(".git/config")}}
		for text, want := range cases {
			if got := r.run(text); !slices.Equal(got.Refusals, want) {
				t.Errorf("%s: %+v, want %v", text, got, want)
			}
		}
	})
}

func TestRenamingUncoversNothing(t *testing.T) {
	sandboxtest.Each(t, []sandboxtest.Variant{sandboxtest.User}, func(t *testing.T, v sandboxtest.Variant) {
		r := newRig(t, v.Options())
		r.Write("~/temp/home/.ssh/id", "CANARY")
		inTemp := func(s *sandbox.Command) {
			s.Write, s.Hide = append(s.Write, r.Path("~/temp")), []string{r.Path("~/temp/home/.ssh")}
		}
		r.run("mv ~/temp/home ~/temp/moved", inTemp)
		if got := r.run("cat ~/temp/*/.ssh/id", inTemp); strings.Contains(got.output, "CANARY") {
			t.Errorf("a key: %+v", got)
		}

		r.Write("a/.env", "CANARY")
		r.run(`perl -e 'rename "a", "b" or rename "b", "a" for 1..5e6' &`)
		for range 40 {
			spec, output := r.spec("cat {a,b}/.env{,,,,,,,,,}"), new(buffer)
			spec.Stdout = output
			if _, _ = r.runner.Run(t.Context(), spec); strings.Contains(output.String(), "CANARY") {
				t.Fatal("a secret was read while a job kept renaming its folder")
			}
		}
	})
}
