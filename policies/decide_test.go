package policies

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
)

func TestPresets(t *testing.T) {
	d := newDesk(t)
	commands := []string{"git log | head", "touch x", "npm test", "house", "git push", "cat .env", "rm -rf ~", "echo 'open"}
	for preset, want := range map[string]string{
		"standard":   "allow allow allow ask ask ask deny ask",
		"readonly":   "allow deny deny deny deny ask deny deny",
		"autonomous": "allow allow allow allow deny deny deny deny",
	} {
		p := d.load(layers{user: fmt.Sprintf("preset = %q", preset)})
		for i, verdict := range strings.Fields(want) {
			d.expect(p, verdict+" "+commands[i])
		}
	}
}

func TestUncontained(t *testing.T) {
	d := newDesk(t)
	p := d.load(layers{user: rule("allow", "node src/main.js")})
	for text, want := range map[string]effect.Verdict{
		"git log | head": effect.Allow, "touch x": effect.Allow, "node src/main.js": effect.Allow,
		"node other.js": effect.Ask, `cat "$(cat README.md)"`: effect.Ask, "kill 1234": effect.Ask,
	} {
		if got := p.Decide(d.analyze(p, text), false); got.Verdict != want {
			t.Errorf("%s: got %s, want %s", text, got.Verdict, want)
		}
	}
}

func TestGrantsAreLeastAndEnough(t *testing.T) {
	d := newDesk(t)
	p := d.load(layers{user: "[network]\nhosts = ['docs.rs']\nhost_ports = [5432]\n[paths]\nwrite = ['../lib']\n" +
		rule("allow", "tool", `read = ["~/notes"]`, `ports = [81]`, `credentials = ["aws"]`)})
	const code = "write[/tmp ~/app ~/lib] caches hosts[docs.rs] ports[5432]"
	for text, want := range map[string]string{
		"git log | head":            "",
		"echo x > out":              "write[~/app]",
		"echo x > /tmp/out":         "write[/tmp]",
		"echo x > ../lib/out":       "write[~/lib]",
		"npm test":                  code,
		"house":                     code,
		"tool":                      "read[~/notes] write[/tmp ~/app ~/lib] caches hosts[docs.rs] ports[81 5432] credentials[aws]",
		"cat ~/notes/todo.md":       "read[~/notes/todo.md]",
		"cat .env":                  "read[~/app/.env]",
		"ls .env":                   "",
		"rm .env":                   "write[~/app ~/app/.env]",
		"touch ~/new":               "write[~/new]",
		"curl https://example.org":  "hosts[example.org]",
		`echo x > "$(cat out)"`:     "write[/tmp ~/app]",
		"cat ~/.ssh/id_rsa; cat ..": "",
	} {
		if got := strings.ReplaceAll(d.short(d.decide(p, text).Grant), ":443", ""); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

// everyEffect lists each kind in each of its zones.
func everyEffect() (effects []effect.Effect) {
	for _, name := range effectFields()[0].shape.choices {
		zones := []string{""}
		if kind := effect.Kind(name); isPath(kind) {
			zones = append(zones, pathZones()...)
		} else if kind == effect.Connect {
			zones = append(zones, hostZones()...)
		}
		for _, zone := range zones {
			for _, recursive := range []bool{false, true} {
				effects = append(effects, effect.Effect{Kind: effect.Kind(name), Zone: effect.Zone(zone), Target: "/x", Recursive: recursive})
			}
		}
	}
	return effects
}

func TestEveryReasonIsComplete(t *testing.T) {
	d := newDesk(t)
	for name := range presets() {
		p := d.load(layers{user: fmt.Sprintf("preset = %q", name)})
		for _, e := range everyEffect() {
			for _, contained := range []bool{true, false} {
				decision := p.Decide(effect.Line{Effects: []effect.Effect{e}}, contained)
				if (decision.Verdict == effect.Allow) != (len(decision.Reasons) == 0) {
					t.Fatalf("%s, %+v: %+v", name, e, decision)
				}
				for _, r := range decision.Reasons {
					text, _ := presetFS.ReadFile("presets/" + strings.TrimPrefix(r.File, "preset:") + ".toml")
					cited := strings.Split(string(text), "\n")[r.Line:]
					if len(cited) == 0 || !strings.Contains(cited[0], `"`+r.Rule+`"`) || r.Advice == "" || strings.Contains(r.Message, "{") {
						t.Errorf("%s, %+v: %+v", name, e, r)
					}
					if p.Approvals.AskMeansDeny && (r.Verdict != effect.Deny || strings.Contains(r.Advice, "approve")) {
						t.Errorf("%s: nobody can be asked, yet: %+v", name, r)
					}
				}
			}
		}
	}
}

func TestAnEffectOfANewKindAsks(t *testing.T) {
	p := newDesk(t).load(layers{})
	if got := p.Decide(effect.Line{Effects: []effect.Effect{{Kind: "teleport"}}}, true); got.Verdict != effect.Ask {
		t.Errorf("got %+v", got)
	}
}

func TestADenyIsFoundAmongManyAsks(t *testing.T) {
	p := newDesk(t).load(layers{})
	var line effect.Line
	for i := range 10_000 {
		line.Effects = append(line.Effects, effect.Effect{Kind: effect.Read, Zone: effect.Outside, Target: fmt.Sprint("/x", i)})
	}
	line.Effects = append(line.Effects, effect.Effect{Kind: effect.Read, Zone: effect.Keystore, Target: "/key"})
	if got := p.Decide(line, true); got.Verdict != effect.Deny || got.Reasons[0].Target != "/key" || len(got.Reasons) > 2*maxReasons {
		t.Errorf("got %s with %d reasons", got.Verdict, len(got.Reasons))
	}
}

func TestAReasonNamesWordsChainAndRule(t *testing.T) {
	d := newDesk(t)
	p := d.load(layers{user: rule("deny", "git push", `advice = "Open a pull request."`)})
	r := d.decide(p, "ls && npm run release").Reasons[0]
	if r.Rule != "git push" || r.File != d.Path(userFile) || r.Line != 2 || r.Advice != "Open a pull request." ||
		!strings.Contains(r.Words, "release") || r.Command != "git push origin main" || r.Chain[0] != "npm run release" {
		t.Errorf("got %+v", r)
	}
}

func TestTheCauseOfALiftedSandboxComesFirst(t *testing.T) {
	d := newDesk(t)
	reasons := d.decide(d.load(layers{}), "node src/main.js; tmux ls").Reasons
	if len(reasons) != 2 || reasons[0].Effect != effect.Unsandboxed || !strings.Contains(reasons[1].Advice, "a call of its own") {
		t.Errorf("got %+v", reasons)
	}
}

func TestRequestsAlwaysAsk(t *testing.T) {
	d := newDesk(t)
	p := d.load(layers{user: "network.hosts = ['docs.rs']"})
	for _, test := range []struct {
		request effect.Effect
		want    string
	}{
		{effect.Effect{Kind: effect.Connect, Zone: effect.Internet, Target: "docs.rs"}, "ask hosts[docs.rs]"},
		{effect.Effect{Kind: effect.Connect, Zone: effect.Loopback, Target: "localhost:5432"}, "ask ports[5432]"},
		{effect.Effect{Kind: effect.Write, Zone: effect.Outside, Target: "/data"}, "ask write[/data]"},
		{effect.Effect{Kind: effect.Unsandboxed}, "ask unconfined"},
		{effect.Effect{Kind: effect.Read, Zone: effect.Keystore, Target: "/key"}, "deny "},
	} {
		decision := p.DecideRequest(d.analyze(p, "true"), []effect.Effect{test.request}, true)
		if got := fmt.Sprint(decision.Verdict, " ", d.short(decision.Grant)); got != test.want {
			t.Errorf("%+v: got %q, want %q", test.request, got, test.want)
		}
	}
}

func TestMCP(t *testing.T) {
	d := newDesk(t)
	p := d.load(layers{
		system: "mcp.servers.db.deny = ['drop_*']",
		user: `[mcp.servers]
			git-hub = { trust = "trusted", allow = ["get_*"], ask = ["get_secret*"], deny = ["delete_*"] }
			db = { trust = "verified", allow = ["drop_table"] }
			docs = { trust = "verified" }`,
		project: "[mcp.servers]\ndocs.trust = 'untrusted'\nown.trust = 'verified'",
	})
	for call, want := range map[string]string{
		"git_hub get-issue": "allow", "git-hub get_secrets": "ask", "git-hub merge": "ask", "git-hub delete_repo": "deny",
		"db query": "allow", "db drop_table": "deny", "docs read": "deny", "own x": "none", "other x": "none",
	} {
		server, tool, _ := strings.Cut(call, " ")
		got := "none"
		if decision, opinion := p.DecideMCP(server, tool); opinion {
			got = decision.Verdict.String()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", call, got, want)
		}
	}
	if got := p.MCPServers(); !slices.Equal(got, []string{"db", "docs", "git-hub", "own"}) {
		t.Errorf("servers: %q", got)
	}
}

func TestBundlesAreScoped(t *testing.T) {
	d := newDesk(t)
	p := d.load(layers{user: `
		credentials.git = { projects = ["~/other"] }
		credentials.house = { env = ["HOUSE_TOKEN"], files = ["~/.house"], projects = ["~/app"] }`})
	if len(p.Credentials) != 1 || p.Credentials["house"].Files[0] != d.Path("~/.house") {
		t.Errorf("got %+v", p.Credentials)
	}
	d.expect(p, "deny git fetch")
}

func BenchmarkDecide(b *testing.B) {
	d := newDesk(b)
	for _, count := range []int{0, 10, 100} {
		user := "preset = 'standard'\n"
		for i := range count {
			user += rule("allow", fmt.Sprint("git push origin b", i))
		}
		p := d.load(layers{user: user})
		line := d.analyze(p, "git log --oneline | grep fix README.md | sort | head -5 > out")
		b.Run(fmt.Sprint(count, " rules"), func(b *testing.B) {
			for b.Loop() {
				p.Decide(line, true)
			}
		})
	}
}

func BenchmarkLoad(b *testing.B) {
	sources := newDesk(b).sources()
	for b.Loop() {
		if _, err := Load(sources); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkParsePreset measures what only a process's first Load pays for.
func BenchmarkParsePreset(b *testing.B) {
	data, _ := presetFS.ReadFile("presets/standard.toml")
	for b.Loop() {
		if _, err := (&reader{builtin: true}).parse(data); err != nil {
			b.Fatal(err)
		}
	}
}
