package gatekeeper_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper"
	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/shellword"
	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
)

const userPolicy = "~/.config/gatekeeper/policy.toml"

// The examples find the binary on PATH, as a user's program does.
func TestMain(m *testing.M) {
	binary, err := clitest.Build()
	if err != nil {
		log.Fatal(err)
	}
	os.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	os.Exit(m.Run())
}

func open(t *testing.T, bed *clitest.Bed) *gatekeeper.Gate {
	t.Helper()
	gate, err := gatekeeper.Open(gatekeeper.Options{Dir: bed.Workspace, Env: bed.Env, Agent: "embedder"})
	if err != nil {
		t.Fatal(err)
	}
	return gate
}

func TestCheckGivesTheCLIsDecision(t *testing.T) {
	bed := clitest.NewBed(t, map[string]string{
		userPolicy: "version = 1\npaths.secret = ['notes.txt']\n", "notes.txt": "", "docs/a.md": "", "~/other/a.md": "",
	})
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	gate := open(t, bed)
	for command, want := range map[gatekeeper.Command]effect.Verdict{
		{Text: "cat a.md", Dir: "docs"}:                       effect.Allow,
		{Text: "cat a.md", Dir: bed.Path("~/other")}:          effect.Ask,
		{Text: "cat notes.txt"}:                               effect.Ask,
		{Text: "aws s3 ls; env > out.txt"}:                    effect.Ask,
		{Text: shellword.Join("touch", clitest.Binary(t))}:    effect.Deny,
		{Text: shellword.Join("touch", self, "/elsewhere/x")}: effect.Ask,
	} {
		dir := command.Dir
		if !filepath.IsAbs(dir) {
			dir = bed.Path(dir)
		}
		printed := bed.Gatekeeper("check", "--json", "--workspace", bed.Workspace, "--cwd", dir, "--", command.Text)
		got, err := gate.Check(t.Context(), command)
		encoded, _ := json.Marshal(got)
		var ours, clis effect.Decision
		if err := errors.Join(err, json.Unmarshal(encoded, &ours), json.Unmarshal([]byte(printed.Stdout), &clis)); err != nil {
			t.Fatal(err)
		}
		if got.Verdict != want || !reflect.DeepEqual(ours, clis) {
			t.Errorf("%s: want %s. Check gives %s, and the CLI %s", command.Text, want, encoded, printed.Stdout)
		}
	}
}

func TestRun(t *testing.T) {
	bed := clitest.NewBed(t, nil)
	bed.Env = append(bed.Env, "API_TOKEN="+strings.Repeat("k9Xq", 6))
	gate := open(t, bed)
	run := func(text string) gatekeeper.Result {
		t.Helper()
		result, err := gate.Run(t.Context(), gatekeeper.Command{Text: text})
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	got := run(`echo "[$API_TOKEN]"; echo complaint >&2; exit 125`)
	if !got.Ran || got.Verdict != effect.Allow || got.ExitCode != 125 || got.Stdout != "[]\n" || got.Stderr != "complaint\n" {
		t.Errorf("a command that fails: %+v", got)
	}
	if got = run("git stash clear"); got.Ran || got.Verdict != effect.Ask || got.ExitCode != 126 || got.Waiting == "" {
		t.Fatalf("a command that asks: %+v", got)
	}
	bed.Gatekeeper("approve", got.Waiting)
	if got = run("git stash clear"); !got.Ran || got.ExitCode != 0 {
		t.Errorf("once approved: %+v", got)
	}
	if records := bed.Gatekeeper("log", "--json").Stdout; !strings.Contains(records, `"agent":"embedder"`) {
		t.Errorf("the log holds %s", records)
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	for _, setting := range []string{"GATEKEEPER_NO_DAEMON=", "GATEKEEPER_NO_DAEMON=1"} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			// The command ignores SIGTERM, and holds a pipe open for as long as it lives.
			bed := clitest.NewBed(t, nil)
			bed.Env = append(bed.Env, setting)
			bed.Shell("mkfifo alive")
			gate := open(t, bed)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			printed := make(chan []byte, 1)
			go func() {
				pipe, _ := os.Open(bed.Path("alive"))
				defer pipe.Close()
				cancel()
				text, _ := io.ReadAll(pipe)
				printed <- text
			}()
			command := gatekeeper.Command{Text: "trap '' TERM; { sleep 30; echo survived; } > alive"}
			if result, err := gate.Run(ctx, command); !errors.Is(err, context.Canceled) {
				t.Fatalf("got %+v, %v", result, err)
			}
			if text := <-printed; len(text) > 0 {
				t.Errorf("the command %s", text)
			}
		})
	}
}

func TestABrokenPolicyIsAnError(t *testing.T) {
	bed := clitest.NewBed(t, nil)
	gate := open(t, bed)
	bed.Write(userPolicy, "version = 1\npreseet = 'standard'\n")
	_, openErr := gatekeeper.Open(gatekeeper.Options{Dir: bed.Workspace, Env: bed.Env})
	decision, checkErr := gate.Check(t.Context(), gatekeeper.Command{Text: "ls"})
	result, runErr := gate.Run(t.Context(), gatekeeper.Command{Text: "ls"})
	for _, err := range []error{openErr, checkErr, runErr} {
		if err == nil || !strings.Contains(err.Error(), "policy.toml:2:1") {
			t.Errorf("got %v", err)
		}
	}
	if decision.Verdict != effect.Deny || result.Verdict != effect.Deny {
		t.Errorf("the verdicts are %s and %s", decision.Verdict, result.Verdict)
	}
}

func TestRunTakesNoBinaryFromTheWorkspace(t *testing.T) {
	bed := clitest.NewBed(t, map[string]string{"bin/gatekeeper": "#!/bin/sh\n"})
	options := gatekeeper.Options{Dir: bed.Workspace, Env: []string{"HOME=" + bed.Home, "PATH=" + bed.Path("bin")}}
	gate, err := gatekeeper.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := gate.Run(t.Context(), gatekeeper.Command{Text: "ls"}); !errors.Is(err, gatekeeper.ErrNotInstalled) {
		t.Errorf("got %v", err)
	}
	options.Binary = bed.Path("~/missing")
	if _, err := gatekeeper.Open(options); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("with a Binary that is missing: %v", err)
	}
}
