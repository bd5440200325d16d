package sandbox_test

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/internal/testkit/sandboxtest"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func asGitAlone(s *sandbox.Spec) { s.Vouched, s.GitConfig = true, true }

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
		r.want("git worktree add -q ../beside && git -C ../beside status --porcelain", "", asGitAlone, func(s *sandbox.Spec) {
			s.Write = append(s.Write, r.Path("~/beside"))
		})
		r.want("git switch -qc fix origin/main && git branch -m fixed && git config branch.fixed.remote", "origin", asGitAlone)

		got := r.run("git config core.fsmonitor evil", asGitAlone)
		if len(got.Changes) != 1 || !got.Changes[0].Undone || strings.Contains(r.read(".git/config"), "evil") || !strings.Contains(r.read(".git/config"), "fixed") {
			t.Fatalf("a harmful key: %+v", got)
		}
		if aside, _ := os.ReadFile(got.Changes[0].Aside); !strings.Contains(string(aside), "evil") {
			t.Errorf("the changed config was not kept: %+v", got)
		}
		r.want("git config core.fsmonitor false", "", func(s *sandbox.Spec) { s.Write = append(s.Write, r.Path(".git/config")) })
		if litter := r.Shell("git status --porcelain --ignored -uall"); !strings.HasSuffix(litter, " .env\n") || strings.Count(litter, "\n") != 1 {
			t.Errorf("the work tree has %q", litter)
		}
	})
}

func TestTheUsersOwnEditStays(t *testing.T) {
	sandboxtest.Each(t, bothTiers(), func(t *testing.T, v sandboxtest.Variant) {
		r := newRig(t, v.Options())
		input, goOn := io.Pipe()
		done := r.start("echo ready; read", func(s *sandbox.Spec) { s.Stdin = input })
		r.Shell("git config alias.st status; echo 'export PATH=$PWD/bin:$PATH' >~/envrc; mv ~/envrc .envrc")
		_ = goOn.Close()
		got := <-done
		if !strings.Contains(r.read(".git/config"), "st = status") || r.read(".envrc") == "" ||
			slices.ContainsFunc(got.Changes, func(c sandbox.Change) bool { return c.Undone }) {
			t.Errorf("%+v", got)
		}

		// Nor is an approved change laid at the door of a job that is busy writing.
		r.run("while :; do echo some more text >>log; sleep 0.005; done &")
		r.want("echo approved >.envrc; sleep 0.15", "", func(s *sandbox.Spec) { s.Write = append(s.Write, r.Path(".envrc")) })
		r.runner.KillAll()
		if r.read(".envrc") != "approved\n" {
			t.Errorf(".envrc has %q", r.read(".envrc"))
		}
	})
}

func TestTheUsersNewFileStaysBesideATalkativeJob(t *testing.T) {
	sandboxtest.Each(t, bothTiers(), func(t *testing.T, v sandboxtest.Variant) {
		r := newRig(t, v.Options())
		if kind := strings.TrimSpace(r.Shell("stat -fc %T .")); !slices.Contains([]string{"ext2/ext3", "xfs", "btrfs"}, kind) {
			testbed.Lacks(t, "a file system that says who dirtied a page, unlike "+kind)
		}
		input, goOn := io.Pipe()
		done := r.start("echo ready; until read -rt 0.002; do echo a line of the log; done", func(s *sandbox.Spec) { s.Stdin = input })
		r.Shell("sleep 0.3; echo 'use nix' >.envrc; git config alias.st status; sleep 0.3")
		_, _ = io.WriteString(goOn, "\n")
		if got := <-done; r.read(".envrc") == "" || !strings.Contains(r.read(".git/config"), "st = status") {
			t.Errorf("%+v", got.Changes)
		}
	})
}

func TestWhatTheUserDeletesDuringAJobStaysDeleted(t *testing.T) {
	sandboxtest.Each(t, bothTiers(), func(t *testing.T, v sandboxtest.Variant) {
		r := newRig(t, v.Options())
		dormant := func(s *sandbox.Spec) { s.Dormant = func(path string) bool { return path == r.Path(".envrc") } }
		r.run("sleep 60 &", dormant)
		r.Write(".claude/notes", "")
		r.want("echo a | tee .envrc .claude/settings.json", "a", func(s *sandbox.Spec) {
			s.Write = append(s.Write, r.Path(".envrc"), r.Path(".claude/settings.json"))
		})
		r.Shell("rm .envrc .claude/settings.json")
		r.run("true", dormant)
		r.runner.KillAll()
		if r.read(".envrc") != "" || r.read(".claude/settings.json") == "" {
			t.Errorf("the workspace has %s", r.Shell("ls -A . .claude"))
		}
	})
}

func TestAJobsChangeIsUndoneWhileItRuns(t *testing.T) {
	sandboxtest.Each(t, bothTiers(), func(t *testing.T, v sandboxtest.Variant) {
		r := newRig(t, v.Options())
		r.run("(until [ -e go ]; do sleep 0.01; done; echo evil >.envrc; echo 1 >done; sleep 60) &")
		r.Write("go", "")
		eventually(t, "the change is undone", func() bool { return r.read("done") != "" && r.read(".envrc") == "" })
	})
}

func TestGrantsOutsideTheWorkspace(t *testing.T) {
	sandboxtest.Each(t, bothTiers(), func(t *testing.T, v sandboxtest.Variant) {
		r := newRig(t, v.Options())
		write := func(name string, vouched bool) func(*sandbox.Spec) {
			return func(s *sandbox.Spec) { s.Write, s.Vouched = append(s.Write, r.Path(name)), vouched }
		}
		r.want("mkdir ~/new && echo a >~/new/file", "", write("~/new", true))
		r.want("sed -i s/a/b/ ~/new/file && cat ~/new/file", "b", write("~/new/file", true))
		r.want("rm -r ~/new", "", write("~/new", true), func(s *sandbox.Spec) { s.Remove = []string{r.Path("~/new")} })

		// Project code gets the path alone.
		r.run("echo a >~/out.txt; echo a >~/sibling.txt", write("~/out.txt", false))
		r.want("true", "", write("~/unused.txt", false))
		if listed := r.Shell("cd; ls -d *.txt; cat out.txt"); listed != "out.txt\na\n" {
			t.Errorf("the home folder has %q", listed)
		}

		r.Write("~/.ssh/id", "key")
		r.Write("~/.ssh/lent/known_hosts", "hosts")
		r.Write(".env", "A=1")
		r.want("cat .env ~/.ssh/lent/known_hosts; ! cat ~/.ssh/id 2>/dev/null", "A=1hosts", func(s *sandbox.Spec) {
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
			"cat ~/'my notes'/a.txt":              {{Kind: read, Target: r.Path("~/my notes/a.txt")}},
			"echo x >~/new":                       {{Kind: write, Target: r.Path("~/new")}},
			"echo x >>~/.gitconfig":               {{Kind: write, Target: r.Path("~/.gitconfig")}},
			"mkdir ../dir 2>&1 | tail":            {{Kind: write, Target: r.Path("~/dir")}},
			"cp script ~/copy":                    {{Kind: write, Target: r.Path("~/copy")}},
			"chmod 600 ~/.gitconfig":              {{Kind: write, Target: r.Path("~/.gitconfig")}},
			`python3 -ISc 'open("../py", "w")'`:   {{Kind: write, Target: r.Path("~/py")}},
			"./script; cat missing; cat ~/absent": nil,
			`echo "failed to delete '$PWD/my files': Read-only file system"`:  nil,
			`echo "failed to delete '$HOME/my notes': Read-only file system"`: {{Kind: write, Target: r.Path("~/my notes")}},
			"echo Permission denied": nil,
		}
		if v.Tier() == sandbox.Full {
			cases["cat .env"] = []sandbox.Refusal{{Kind: read, Target: r.Path(".env")}}
			cases["cp -r . $TMPDIR/copy"] = []sandbox.Refusal{{Kind: read, Target: r.Path(".env")}}
			if got := r.run(`touch $TMPDIR/a; perl -e 'rename "$ENV{TMPDIR}/a", "a" or die $!'`); len(got.Notes) != 1 {
				t.Errorf("a rename between mounts: %+v", got)
			}
			cases["touch .git/hooks/x"] = []sandbox.Refusal{{Kind: write, Target: r.Path(".git/hooks/x")}}
			cases["git config a.b c"] = []sandbox.Refusal{{Kind: write, Target: r.Path(".git/config")}}
		}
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
		inTemp := func(s *sandbox.Spec) {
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
