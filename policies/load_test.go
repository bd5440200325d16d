package policies

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

func loadText(text string) (*Policy, error) {
	return Load(Sources{Env: []string{"HOME=/nonexistent"}, Workspace: "/nonexistent/app", User: "p.toml", UserText: []byte(text), UserOnly: true})
}

func TestErrorsSayWhereAndWhat(t *testing.T) {
	const v = "version = 1\n"
	for text, want := range map[string]string{
		"":                       "1:1: a policy must start with the line: version = 1",
		"version = 2\nnew = 1":   "1:11: version 2 is newer",
		"version = '1'":          "1:11: version: want 1",
		v + "preset = 'standrd'": `2:10: preset: unknown value "standrd" (did you mean "standard"?)`,
		v + "Preset = 'x'":       `2:1: unknown key "Preset" (did you mean "preset"?)`,
		v + "[[rules]]":          `2:3: unknown key "rules" (did you mean "rule"?)`,
		v + "[rule]":             "2:2: start each rule with the line [[rule]]",
		v + "timeout = '1m'":     `2:1: unknown key "timeout" (it belongs under [limits])`,
		v + "[env]\npreset = 1":  `3:1: unknown key "preset" (it belongs at the top`,
		v + "[env]\n[env]":       `3:2: "env" is already set on line 2`,
		v + "preset = “x”":       "2:10: not valid TOML",

		v + "[[rule]]\nmatch = 'ls'\n  verdcit = 'ask'": `4:3: unknown key "verdcit" (did you mean "verdict"?)`,
		v + "[[rule]]\nmatch = 'ls'":                    "2:3: the rule has no verdict",
		v + "[[rule]]\nverdict = 'deny'":                "2:3: the rule has no match",
		v + "[[rule]]\ncode = 'x'\nverdict = 'allow'":   "3:1: code: a pattern can't show",
		v + "[[rule]]\ncode = '('\nverdict = 'deny'":    "3:8: code: error parsing regexp",
		v + "[[rule]]\nmatch = 'git\u00a0push'":         "3:9: match: \"git\\u00a0push\" holds the invisible character U+00A0",
		v + rule("Allow", "ls"):                         `4:11: verdict: unknown value "Allow" (did you mean "allow"?)`,
		v + rule("deny", "ls | wc"):                     "3:9: match: ",
		v + rule("allow", "*"):                          "3:9: match: an allow rule must name its program",
		v + rule("deny", "ls", "unconfined = true"):     "2:3: a deny rule grants nothing",
		v + rule("allow", "ls", "projects = ['app']"):   `5:13: projects: "app" must start with ~/ or /`,

		v + rule("allow", "git push", "allows = ['git push',\n 'git pull']"): `6:2: allows: the allow rule doesn't match its example "git pull"`,
		v + rule("allow", "git push", "rejects = ['git push x']"):            `5:12: rejects: the allow rule matches its example`,
		v + rule("deny", "git push", "rejects = ['git pull']"):               `5:12: rejects: the deny rule doesn't match`,

		v + effectRule("allow", "read"):                     `2:3: an effect rule that allows "read" must name its zone`,
		v + effectRule("deny", "remote", "zone = 'forge'"):  `5:1: zone: "remote" has none`,
		v + effectRule("deny", "read", "zone = 'internet'"): `5:1: zone: none of these goes with "read"`,
		v + effectRule("deny", "remote", "fixed = true"):    `5:1: unknown key "fixed"`,

		v + "limits.timeout = 600":               "2:18: timeout: want a duration",
		v + "limits.timeout = '-1s'":             "2:18: timeout: want a duration",
		v + "limits.memory = '4G'":               "2:17: memory: want a size",
		v + "limits.memory = '1,5GB'":            "2:17: memory: want a size",
		v + "limits.processes = 0":               "2:20: processes: want a count above zero",
		v + "limits.rate = '5/day'":              "2:15: rate: want a rate",
		v + "approvals.ticket_ttl = 'off'":       "2:24: ticket_ttl: this can't be switched off",
		v + "output.personal = 'false'":          "2:19: personal: want true or false",
		v + "output.except = ['.*']":             "2:18: except: \".*\" matches the empty text",
		v + "network.hosts = ['https://a.b']":    `2:18: hosts: "https://a.b" is no host`,
		v + "network.hosts = ['*example.com']":   "2:18: hosts: ",
		v + "network.hosts = ['a.com, b.com']":   "2:18: hosts: ",
		v + "network.host_ports = [70000]":       "2:23: host_ports: want a port",
		v + "paths.read = ['$HOME/x']":           "2:15: read: \"$HOME/x\" is not expanded",
		v + "paths.read = ['']":                  "2:15: read: the value is empty",
		v + "credentials.env = ['A']":            "2:13: start each bundle with a line such as",
		v + "mcp.servers.a.trust = 'verifeid'":   `(did you mean "verified"?)`,
		v + "a = 1\n[limits]\ntimeout = 'never'": "\np.toml:4:11: timeout",
	} {
		if _, err := loadText(text); err == nil || !strings.HasPrefix(err.Error(), "p.toml:") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestValues(t *testing.T) {
	p, err := loadText(`version = 1
		limits = { timeout = "1h 30m", cpu = "off", memory = "1.5 GiB", file_size = "2mb", processes = 1_000, rate = "10 / s" }
		log.retention = "30d"
		paths = { read = ["~/a/", "../lib/**"], write = "/data", secret = ["*.pem", "~/key"] }
		network.hosts = ["Docs.RS", "[::1]:80", "10.0.0.0/8"]`)
	if err != nil {
		t.Fatal(err)
	}
	got := []any{p.Limits.Timeout, p.Limits.CPU, p.Limits.Memory, p.Limits.FileSize, p.Limits.Processes, p.Limits.Rate, p.Log.Retention, p.Paths, p.Network.Hosts}
	want := []any{90 * time.Minute, time.Duration(0), int64(3 << 29), int64(2e6), 1000, Rate{10, time.Second}, 720 * time.Hour,
		Paths{[]string{"/nonexistent/a", "/nonexistent/lib"}, []string{"/data"}, []string{"*.pem", "/nonexistent/key"}},
		[]string{"docs.rs", "[::1]:80", "10.0.0.0/8"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf(" got %v\nwant %v", got, want)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const text = "version = 1\n[paths]\nread = ['/é',]\n"
	little := []byte{}
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		little = append(little, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{"\uFEFF" + text, strings.ReplaceAll(text, "\n", "\r\n"), string(little), string(little[2:])} {
		if p, err := loadText(saved); err != nil || p.Entries()[0].Value != `"/é"` || p.Entries()[0].Line != 3 {
			t.Errorf("%q: %v", saved, err)
		}
	}
}

func TestABrokenLayerIsNeverSkipped(t *testing.T) {
	d := newDesk(t)
	for _, name := range []string{systemFile, userFile, projectFile} {
		path := d.Path(name)
		for _, script := range []string{"echo 'version =' > $f", ": > $f", "mkdir $f", "mkfifo $f", "ln -s gone $f", "ln -s $f $f", "truncate -s 2M $f"} {
			d.Shell("f=" + path + "; mkdir -p ${f%/*}; " + script)
			if _, err := Load(d.sources()); err == nil || !strings.Contains(err.Error(), path) {
				t.Errorf("%s, %s: got %v", name, script, err)
			}
			_ = os.Remove(path)
		}
	}
	if _, err := Load(Sources{Env: append(d.Env, "GATEKEEPER_POLICY=/nonexistent.toml")}); err == nil {
		t.Error("a named policy may be missing")
	}
	d.write(layers{project: "#"})
	for _, text := range []string{"", "{", `{"version": 2}`} {
		d.Write("~/.local/state/gatekeeper/trust.json", text)
		if _, err := Load(d.sources()); err == nil || !strings.Contains(err.Error(), "trust.json") {
			t.Errorf("the trust file %q: got %v", text, err)
		}
	}
}

func TestStale(t *testing.T) {
	d := newDesk(t)
	const spec = "~/.config/gatekeeper/commands/house.toml"
	for _, change := range [][2]string{
		{userFile, "version = 1 # a"}, {userFile, "version = 1 # b"}, {systemFile, "version = 1"}, {projectFile, "version = 1"},
		{"~/.local/state/gatekeeper/trust.json", `{"version": 1, "sha256": {}}`}, {spec, "version = 1 # a"}, {spec, "version = 1 # b"},
	} {
		p, err := Load(d.sources())
		if err != nil || p.Stale() {
			t.Fatalf("before %s: stale, or %v", change[0], err)
		}
		if d.Write(change[0], change[1]); !p.Stale() {
			t.Errorf("a change to %s went unseen", change[0])
		}
	}
}

func TestExamplesLoad(t *testing.T) {
	names, _ := filepath.Glob("../examples/*.toml")
	if len(names) == 0 {
		t.Fatal("no examples")
	}
	d := newDesk(t)
	for _, name := range names {
		p, err := Load(Sources{Env: d.Env, Workspace: d.Workspace, User: name, UserOnly: true})
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(name, "dynamic") {
			d.expect(p, "deny timeout 5 node -e 'eval(1)'\ndeny node <<< 'x.__proto__'\nallow grep 'eval(' README.md\nallow node -e 'globalThis[\"ev\"+\"al\"](1)'")
		}
	}
}

func FuzzLoad(f *testing.F) {
	names, _ := filepath.Glob("../examples/*.toml")
	for _, name := range append(names, "presets/readonly.toml") {
		text, _ := os.ReadFile(name)
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := loadText(text)
		if (p == nil) == (err == nil) || err != nil && !strings.HasPrefix(err.Error(), "p.toml:") {
			t.Fatalf("got %v and %v", p, err)
		}
	})
}
