package gitrepo

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

// listed turns the output of `git config --list -z` into key=value lines.
func listed(output string) (pairs []string) {
	for record := range strings.SplitSeq(strings.TrimSuffix(output, "\x00"), "\x00") {
		if key, value, hasValue := strings.Cut(record, "\n"); hasValue {
			pairs = append(pairs, key+"="+value)
		} else if record != "" {
			pairs = append(pairs, key+"=true")
		}
	}
	return pairs
}

func pairsOf(entries []Entry) (pairs []string) {
	for _, entry := range entries {
		pairs = append(pairs, entry.Key+"="+entry.Value)
	}
	return pairs
}

func TestParseConfigAgreesWithGit(t *testing.T) {
	// Tabs inside a value are left out: git kept them as spaces before 2.45.
	pieces := []string{"\n[Core]", "\n[a \"S.b\\\"\"]\n", "\n[a.B] ", "\n\tKey", "\nk-2 = ", "\nx=", "\nx = !sh -c ", "\r\n", " ", "  ", "v", `"q ; r"`, `""`,
		`"`, `\n`, `\\`, `\"`, "\\\n", "\\\r\n", `\x`, "# c\\\n", ";c", "=", "[", "é"}
	random := rand.New(rand.NewPCG(1, 2))
	path, accepted := filepath.Join(t.TempDir(), "config"), 0
	for range 400 {
		text := []string{"[s]\na = ", "\ufeff[s]\n", ""}[random.IntN(3)]
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		git := exec.Command("git", "config", "--list", "-z", "--file", path)
		git.Env, git.Dir = []string{}, filepath.Dir(path)
		output, gitErr := git.Output()
		entries, err := ParseConfig([]byte(text))
		if (err == nil) != (gitErr == nil) || err == nil && !slices.Equal(pairsOf(entries), listed(string(output))) {
			t.Errorf("%q: got %q, %v; git has %q, %v", text, pairsOf(entries), err, output, gitErr)
		}
		if err == nil {
			accepted++
		}
	}
	if accepted < 100 {
		t.Errorf("only %d of the generated files were valid", accepted)
	}
}

func TestConfigAgreesWithGit(t *testing.T) {
	bed := testbed.New(t, map[string]string{"shared.inc": "[alias]\nnuke = reset --hard\n"})
	conditions := []string{"gitdir:~/app/", "gitdir:~/other/", "gitdir:app/.git", "gitdir:~/app/.git/", "gitdir:APP/", "gitdir/i:APP/", "gitdir:./a*/",
		"gitdir:~/{app,b}/", "onbranch:main", "onbranch:feature/", "onbranch:main/", "hasconfig:remote.*.url:https://example.com/**", "hasconfig:remote.*.url:*", "unknown:x"}
	global := "[include]\npath = missing\npath = ~/n.inc\n"
	for _, condition := range conditions {
		global += "[includeIf \"" + condition + "\"]\npath = n.inc\n"
	}
	bed.Write("~/n.inc", "[Included \"Here\"]\nflag\n")
	bed.Write("~/system", "[alias]\nnuke = status\n")
	bed.Write("~/.config/git/config", "[alias]\nnuke = log\n")
	bed.Write("~/.gitconfig", global)
	bed.Shell(`git config include.path ../shared.inc; git remote add origin https://example.com/a/b
		git config extensions.worktreeConfig true; git config --worktree only.here 1`)
	base := append(slices.Clip(bed.Env), "GIT_CONFIG_SYSTEM="+bed.Path("~/system"))
	for _, extra := range [][]string{
		nil,
		{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null"},
		{"XDG_CONFIG_HOME=/nowhere", "GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=Alias.X", "GIT_CONFIG_VALUE_0=!id", "GIT_CONFIG_KEY_1=include.path", "GIT_CONFIG_VALUE_1=~/n.inc"},
		{`GIT_CONFIG_PARAMETERS='a.B.c'='it'\''s' 'old.style=x y' 'bare.key'= 'bang.x'=''\!'id'`},
	} {
		bed.Env = slices.Concat(base, extra)
		config, err := Find(bed.Workspace).Config(bed.Env)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := pairsOf(config.Entries()), listed(bed.Shell("git config --list -z")); !slices.Equal(got, want) {
			t.Errorf("%q:\ngot  %q\nwant %q", extra, got, want)
		}
		if got, _ := config.Get("ALIAS.Nuke"); got != "reset --hard" {
			t.Errorf("%q: the alias is %q", extra, got)
		}
	}
}

func TestConfigErrors(t *testing.T) {
	for setUp, want := range map[string]string{
		"git config include.path config":                 "too many includes",
		"printf '[a]\\nb = \"c\\n' > .git/config":        "line 2: a quote is not closed",
		"git config include.path pipe; mkfifo .git/pipe": "not a regular file",
	} {
		bed := testbed.New(t, nil)
		bed.Shell(setUp)
		if _, err := Find(bed.Workspace).Config(bed.Env); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", setUp, err, want)
		}
	}
}

func FuzzParseConfig(f *testing.F) {
	f.Add("[a \"b\"]\n\tc = \"d\" e\\\nf # g\n")
	f.Fuzz(func(t *testing.T, text string) {
		entries, _ := ParseConfig([]byte(text))
		for _, entry := range entries {
			if entry.Key == "" || entry.Line < 1 || entry.Line > 1+strings.Count(text, "\n") {
				t.Errorf("%q gave %+v", text, entry)
			}
		}
		_, _ = commandEntries([]string{"GIT_CONFIG_PARAMETERS=" + text})
	})
}
