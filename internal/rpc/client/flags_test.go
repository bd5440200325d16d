package client

import (
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/shellword"
)

func TestParseRun(t *testing.T) {
	for line, want := range map[string]RunOptions{
		"-- --json":                    {Command: "--json"},
		"--json ls -l a;b":             {JSON: true, Command: "ls -l 'a;b'"},
		"--timeout=2s --cwd-fd 3 -- x": {Timeout: 2 * time.Second, CwdFD: 3, Command: "x"},
		"--allow-port 80 --allow-port=81 --allow-read -- -- x": {
			Command: "x", Extra: effect.Grant{Ports: []int{80, 81}, Read: []string{"--"}},
		},
	} {
		if got, err := ParseRun(strings.Fields(line)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", line, got, err)
		}
	}
}

func TestParseRunNamesTheMistake(t *testing.T) {
	for line, want := range map[string]string{
		"--json --":               "no command was given",
		"--jsno -- x":             `unknown flag "--jsno"`,
		"--timeout":               "--timeout needs a value",
		"--timeout 5 -- x":        `"5" is no length of time`,
		"--timeout -1s -- x":      `"-1s" is no length of time`,
		"--allow-port 65536 -- x": "no port",
		"--allow-write= -- x":     "the value is empty",
		"--cwd-fd 1 -- x":         "no descriptor from 3 up",
	} {
		if _, err := ParseRun(strings.Fields(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestBashSplitsShellWordsBack(t *testing.T) {
	words := []string{"", "a b", "it's", "$HOME", "*", "~", "a=b", "#", "{a,b}", "\n", `\`, "é\xff", "!x"}
	out, err := exec.Command("bash", "-c", `printf '%s\0' `+shellword.Join(words...)).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(out) != want {
		t.Errorf("got %q, %v", out, err)
	}
}

func FuzzRunArgsRoundTrip(f *testing.F) {
	f.Add("--hooked\x00--agent\x00codex\x00--allow-host=a.example\x00--timeout\x001m\x00--\x00ls")
	f.Fuzz(func(t *testing.T, joined string) {
		options, err := ParseRun(strings.Split(joined, "\x00"))
		if err != nil {
			return
		}
		if again, err := ParseRun(options.Args()); err != nil || !reflect.DeepEqual(again, options) {
			t.Errorf("%+v came back as %+v, %v", options, again, err)
		}
	})
}
