package main

import (
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

const (
	frobFile = "~/.config/gatekeeper/commands/frob.toml"
	frobTool = `version = 1

["frob build"]
does = ["code"]

["frob whoami"]
does = ["credential frob"]

[[tool]]
name  = "frob"
cache = ["$XDG_CACHE_HOME/frob"]
read  = ["~/.frob/settings"]
pass  = ["FROB_*"]
private_cache = { FROB_CACHE = "frob" }

[[tool.credential]]
env   = ["FROB_TOKEN"]
files = ["~/.frob/token"]
`
	// The program says what it could reach.
	frobProgram = `#!/usr/bin/perl
my $cache = $ENV{FROB_CACHE} // "$ENV{HOME}/.cache/frob";
mkdir $cache;
print "cache " if open(F, ">", "$cache/object");
for (qw(settings other token)) { print "$_ " if open(F, "<", "$ENV{HOME}/.frob/$_") }
print "color " if $ENV{FROB_COLOR};
print $ENV{FROB_TOKEN};
`
)

func TestOneFileAddsATool(t *testing.T) {
	testbed.NeedPrograms(t, "perl")
	token := "w7Kq2z" + "R9mX4v"
	files := map[string]string{
		"~/bin/frob": frobProgram, "build": frobProgram, "~/.frob/settings": "", "~/.frob/other": "", "~/.frob/token": "",
		"frob.toml": frobTool, ".config/gatekeeper/commands/frob.toml": frobTool,
	}
	bothWays(t, files, func(t *testing.T, bed *clitest.Bed) {
		for i, entry := range bed.Env {
			if strings.HasPrefix(entry, "PATH=") {
				bed.Env[i] += ":" + bed.Path("~/bin")
			}
		}
		bed.Env = append(bed.Env, "FROB_TOKEN="+token, "FROB_COLOR=1")
		want := func(command, output string) {
			t.Helper()
			if got := bed.Gatekeeper("run", "--", command); got.Stdout != output || got.Exit != 0 {
				t.Errorf("%s: want %q, got %+v", command, output, got)
			}
		}
		want("./build", "") // the project's copies of the file count for nothing

		bed.Write(frobFile, frobTool)
		want("frob build", "cache settings color ")
		want("./build", "cache settings color ")
		bed.Shell("rm ~/.cache/frob/object")
		got := bed.Gatekeeper("run", "--", "frob whoami")
		if !strings.HasPrefix(got.Stdout, "settings token color [REDACTED") || strings.Contains(got.Stdout, token) {
			t.Errorf("the tool's token: got %+v", got)
		}
		refused := []string{"cat ~/.frob/token", "frob whoami; ./build", "frob whoami; env > out", "echo >> " + frobFile}
		for _, command := range refused {
			if got := bed.Gatekeeper("run", "--", command); got.Exit != 126 {
				t.Errorf("%s: got %+v", command, got)
			}
		}

		bed.Write(frobFile, strings.Replace(frobTool, ".frob/settings", ".frob/other", 1))
		want("frob build", "cache other color ")
		bed.Write("~/.config/gatekeeper/policy.toml", "version = 1\n[sandbox]\nprivate_caches = true\n")
		bed.Shell("rm ~/.cache/frob/object")
		want("frob build", "cache other color ")
		bed.Shell("test ! -e ~/.cache/frob/object")

		bed.Write(frobFile, strings.Replace(frobTool, "cache =", "cahce =", 1))
		got = bed.Gatekeeper("run", "--", "frob build")
		if !strings.Contains(got.Stderr, `frob.toml:11:1: unknown key "cahce"`) {
			t.Errorf("a misspelt key: got %+v", got)
		}
	})
}
