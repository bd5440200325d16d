package setup

import (
	"crypto/rand"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate/auditlog"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
	"github.com/gatekeeper/gatekeeper/policies"
)

func surveyed(t *testing.T, bed *testbed.Bed) Plan {
	t.Helper()
	plan, err := Survey(policies.Sources{Env: bed.Env, Workspace: bed.Workspace})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// expect compares items, each written "KIND VALUE SOURCE", in any order.
func expect(t *testing.T, bed *testbed.Bed, items []Item, want ...string) {
	t.Helper()
	var got []string
	for _, item := range items {
		got = append(got, strings.ReplaceAll(string(item.Kind)+" "+item.Value+" "+item.Source, bed.Home, "~"))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

const sampleCompose = `x-base: &base
  ports: ["1025:1025"]
services:
  db:
    image: postgres
    volumes: [data:/var/lib/postgresql/data, ./init:/init]
    ports:
      - "${DB_PORT:-5433}:5432"
      - 127.0.0.1:${CACHE_PORT}:6379/tcp
      - "[::1]:9000-9001:9000-9001"
      - target: 80
        published: 8081
      - 3000
      - 127.0.0.1::3001
      - 5353:53/udp
      - 192.0.2.1:8082:80
  mail:
    <<: *base
`

func TestComposeFilesGiveTheirPublishedPorts(t *testing.T) {
	for name, text := range map[string]string{
		"plain": sampleCompose, "from Windows": "\ufeff" + strings.ReplaceAll(sampleCompose, "\n", "\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			bed := testbed.New(t, map[string]string{"dev/compose.yml": text})
			bed.Env = append(bed.Env, "CACHE_PORT=6380")
			plan := surveyed(t, bed)
			expect(t, bed, plan.Proposed, "port 5433 dev/compose.yml:8", "port 6380 dev/compose.yml:9",
				"port 9000 dev/compose.yml:10", "port 9001 dev/compose.yml:10", "port 8081 dev/compose.yml:11",
				"port 1025 dev/compose.yml:2")
			if len(plan.Problems) > 0 {
				t.Error(plan.Problems)
			}
		})
	}
}

func TestManifestsGiveFoldersAndRegistries(t *testing.T) {
	const folder, registry = "read ~/lib ", "host pkg.example.com:443 "
	for _, c := range []struct{ file, text, want string }{
		{"go.mod", "module a\nreplace (\n\tb => ../lib // ours\n\tc => d v1.0.0\n\te => ./e\n)\n", folder + "go.mod:3"},
		{"go.work", "go 1.22\nuse (\n\t.\n\t\"../lib\"\n)\n", folder + "go.work:4"},
		{"web/package.json", "{\"main\": \"../../x\",\n\"devDependencies\": {\"@a/b\": \"file:../../lib\"}}", folder + "web/package.json:2"},
		{"pnpm-workspace.yaml", "packages:\n  - apps/*\n  - ../*\n", folder + "pnpm-workspace.yaml:3"},
		{"Cargo.toml", "[package]\nversion = 1.0\n[dependencies.b]\npath = '../lib'\n", folder + "Cargo.toml:4"},
		{"pyproject.toml", "[tool.uv.sources]\nb = { path = \"../lib\", editable = true }\n", folder + "pyproject.toml:2"},
		{"requirements-dev.txt", "flask\n-e ../lib[test]\n", folder + "requirements-dev.txt:2"},
		{"Gemfile", "source 'https://rubygems.org'\ngem 'b', path: '../lib'\n# gem 'c', path: '../c'\n", folder + "Gemfile:2"},
		{"A.csproj", `<Project><ItemGroup><ProjectReference Include="..\lib\B.csproj"/></ItemGroup></Project>`, folder + "A.csproj:1"},
		{".npmrc", "registry=https://registry.yarnpkg.com/\n@a:registry = https://pkg.example.com/npm/\n", registry + ".npmrc:2"},
		{".npmrc", "; old line ends\rregistry=http://localhost:4873\r", "port 4873 .npmrc:2"},
		{".yarnrc.yml", "npmScopes:\n  a:\n    npmRegistryServer: https://pkg.example.com\n", registry + ".yarnrc.yml:3"},
		{"pyproject.toml", "[[tool.poetry.source]]\nurl = 'https://me:pw@pkg.example.com/simple'\n", registry + "pyproject.toml:2"},
		{"requirements.txt", "--extra-index-url https://pkg.example.com/simple\n", registry + "requirements.txt:1"},
		{".cargo/config.toml", "[registries.a]\nindex = 'sparse+https://pkg.example.com/'\n", registry + ".cargo/config.toml:2"},
		{"pom.xml", "<project><url>https://example.org</url>\n<repositories><repository><url>https://pkg.example.com/m</url>" +
			"</repository></repositories></project>", registry + "pom.xml:2"},
		{"build.gradle.kts", "repositories {\n  maven { url = uri(\"https://pkg.example.com/m\") }\n}\n", registry + "build.gradle.kts:2"},
		{"NuGet.Config", `<configuration><packageSources><add key="a" value="https://pkg.example.com/v3"/></packageSources>` +
			`</configuration>`, registry + "NuGet.Config:1"},
	} {
		t.Run(c.file, func(t *testing.T) {
			bed := testbed.New(t, map[string]string{c.file: c.text, "~/lib/go.mod": "module b\n"})
			expect(t, bed, surveyed(t, bed).Proposed, c.want)
		})
	}
}

func TestNoManifestOpensKeysOrPrivateFolders(t *testing.T) {
	bed := testbed.New(t, map[string]string{
		"~/.ssh/package.json": "{}", "~/.config/tool/package.json": "{}", "~/package.json": "{}", "~/Documents/a.txt": "",
		"~/other/package.json": "{}", "~/other/config/.env": "A=1\n",
		"package.json": `{"dependencies": {"a": "file:../.ssh", "b": "link:./link", "c": "file:..", "d": "file:~/Documents",
			"e": "file:../other", "f": "file:/", "g": "file:../innocent", "h": "file:../missing", "i": "file:/var/run"}}`,
	})
	bed.Shell("ln -s ../.config/tool link; ln -s .ssh ../innocent")
	plan := surveyed(t, bed)
	expect(t, bed, plan.Proposed)
	if len(plan.LeftOut) != 8 {
		t.Errorf("left out: %+v", plan.LeftOut)
	}
}

func TestNothingLeadsToAContainerEngine(t *testing.T) {
	bed := testbed.New(t, map[string]string{
		"compose.yml": `services:
  plain: {ports: ["2375:80", "7001:2376", "7002:80", "5433:5432"]}
  inner: {image: "docker:dind", ports: ["7003:80"]}
  panel: {ports: ["7004:80"]}
  keys: {ports: ["7005:80"], volumes: [{type: bind, source: ./link, target: /keys}]}
  root: {ports: ["7006:80"], privileged: true}
`,
		"compose.override.yml": "services:\n  panel: {volumes: ['/var/run/docker.sock:/s']}\n",
		".npmrc": "registry=http://localhost:7004\n@a:registry=http://10.0.0.5:2375\n@b:registry=http://169.254.169.254\n" +
			"@c:registry=https://*.com\n@d:registry=http://host.docker.internal:8080\n",
		"turbo.json":        `{"globalEnv": ["DOCKER_HOST", "SSH_AUTH_SOCK", "*"]}`,
		"~/.ssh/id_ed25519": "",
	})
	bed.Shell("ln -s ../.ssh link")
	bed.Env = append(bed.Env, "DOCKER_HOST=tcp://127.0.0.1:7002", "SSH_AUTH_SOCK=/run/agent")
	expect(t, bed, surveyed(t, bed).Proposed, "port 5433 compose.yml:2")
}

func TestOnlyPlainVariablesAreProposed(t *testing.T) {
	bed := testbed.New(t, map[string]string{"turbo.json": `{"tasks": {"build": {"env":
		["SHOP_*", "UNSET", "LANG", "GITHUB_TOKEN", "LD_PRELOAD", "BASH_ENV"]}}}`})
	bed.Env = append(bed.Env, "SHOP_REGION=eu", "SHOP_DB=postgres://app:s3cr3t-pw@localhost:5433/app", "UNNAMED=1",
		"SHOP_REMOTE=postgres://app:s3cr3t-pw@db.example.com/app", "SHOP_ID="+strings.Repeat("a1B2", 6),
		"GITHUB_TOKEN=abcdefgh", "LD_PRELOAD=/nowhere.so", "BASH_ENV=/nowhere")
	expect(t, bed, surveyed(t, bed).Proposed, "env SHOP_REGION turbo.json:2", "env SHOP_DB turbo.json:2", "port 5433 turbo.json:2")
}

func TestABadFileIsNamedAndTheRestIsRead(t *testing.T) {
	bed := testbed.New(t, map[string]string{
		"compose.yml": "services:\n  db:\n    ports: ['5433:5432', 'x:1']\n", "package.json": "{\n,", "~/elsewhere": "registry=https://a.example\n",
	})
	bed.Shell("ln -s ../elsewhere .npmrc; mkfifo go.mod")
	plan := surveyed(t, bed)
	expect(t, bed, plan.Proposed, "port 5433 compose.yml:3")
	for _, want := range []string{"compose.yml:3 ", "package.json was skipped: hujson: line 2", ".npmrc ", "go.mod "} {
		if !slices.ContainsFunc(plan.Problems, func(err error) bool { return strings.HasPrefix(err.Error(), want) }) {
			t.Errorf("no problem starts with %q: %v", want, plan.Problems)
		}
	}
}

func TestASiblingWithALoginIsLeftOut(t *testing.T) {
	token := "ghp_" + (rand.Text() + rand.Text())[:36]
	bed := testbed.New(t, map[string]string{
		"pnpm-workspace.yaml": "packages: ['../*']", "~/a/package.json": "{}", "~/b/package.json": "{}", "~/c/package.json": "{}",
		"~/a/.git/config": "[remote \"origin\"]\nurl = https://me:" + token + "@example.com/a\n",
		"~/b/.npmrc":      "//example.com/:_authToken=" + token + "\n",
		"~/c/.npmrc":      "save-exact=true\n",
	})
	expect(t, bed, surveyed(t, bed).Proposed, "read ~/c pnpm-workspace.yaml:1")
}

func TestTheLogIsNotTrusted(t *testing.T) {
	bed := testbed.New(t, map[string]string{
		"~/shared/words.txt": "hello\n", "~/Documents/vault": "\x00", "~/Documents/notes": "ghp_" + (rand.Text() + rand.Text())[:36],
		"~/go/pkg/mod/a/go.mod": "module a\n", "~/.ssh/id_ed25519": "",
	})
	refusals := []string{
		"reaching api.example.com", "reaching this machine's port 5433", "reaching this machine's port 2375",
		"reaching /run/docker.sock", "reaching metadata.google.internal", "writing " + bed.Path("~/shared"),
	}
	for _, name := range []string{"shared/words.txt", "Documents", "Documents/vault", "Documents/notes", "go/pkg/mod/a", ".ssh/id_ed25519"} {
		refusals = append(refusals, "reading "+bed.Path("~/"+name))
	}
	dirs, _ := locations.For(bed.Env)
	log := auditlog.Open(dirs.State)
	for _, r := range []auditlog.Record{
		{Workspace: bed.Workspace, Outcome: auditlog.Outcome{ExitCode: new(1), Refusals: refusals, Withheld: []string{"env REGION", "env NPM_TOKEN"}}},
		{Workspace: bed.Workspace, Outcome: auditlog.Outcome{ExitCode: new(0), Refusals: []string{"reaching telemetry.example.com"}}},
		{Workspace: bed.Path("~/other"), Outcome: auditlog.Outcome{ExitCode: new(1), Refusals: []string{"reaching other.example.com"}}},
	} {
		r.Event, r.Tool, r.Verdict = auditlog.Run, auditlog.Shell, effect.Allow
		if _, err := log.Append(r, auditlog.Privacy{}); err != nil {
			t.Fatal(err)
		}
	}
	log.Close()
	bed.Env = append(bed.Env, "REGION=eu", "NPM_TOKEN=abcdefgh")
	expect(t, bed, surveyed(t, bed).Proposed,
		"env REGION the log", "host api.example.com:443 the log", "port 5433 the log", "read ~/shared/words.txt the log")
}

func TestASiblingWithASocketIsLeftOut(t *testing.T) {
	bed := testbed.New(t, map[string]string{"go.mod": "module a\nreplace b => ../b\n", "~/b/go.mod": "module b\n"})
	listener, err := net.Listen("unix", bed.Path("~/b/s"))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	expect(t, bed, surveyed(t, bed).LeftOut, "read ~/b go.mod:2")
}

func FuzzFormats(f *testing.F) {
	for _, seed := range []string{sampleCompose, `{"a": ["b"]}`, "[a]\nb = 'c'", "<a b='c'>d</a>", "replace a => ../b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range []string{"go", "json", "toml", "xml", "yaml", "lines"} {
			entries, _ := entriesOf(format, "go.mod", []byte(text))
			if slices.ContainsFunc(entries, func(e entry) bool { return e.line < 0 || e.line > len(text)+2 }) {
				t.Errorf("%s: %+v", format, entries)
			}
		}
		services, _ := composeServices([]byte(text))
		for _, service := range services {
			for _, node := range service.Ports {
				if ports, _, _ := publishedPorts(target(&node), strings.TrimSpace); len(ports) > maxRange {
					t.Errorf("%d ports", len(ports))
				}
			}
		}
	})
}

func TestDotenvFilesGiveLocalPortsAndSecrets(t *testing.T) {
	key := rand.Text()
	for name, c := range map[string]struct {
		files map[string]string
		want  []string
	}{
		"a URL and a signing key": {
			map[string]string{
				".env": "PORT=3000\nDATABASE_URL='postgres://app:" + key + "@localhost:5433/app'\nexport JWT_SECRET=" + key +
					"\nSTRIPE_SECRET_KEY=" + key + "\nREDIS_HOST=127.0.0.1\nREPLICA_URL=postgres://app:" + key + "@db.example.com/app\n",
				".env.example": "DATABASE_URL=postgres://localhost/app\nREGION=\n",
			},
			[]string{"port 5433 .env:2", "dotenv DATABASE_URL .env:2", "dotenv JWT_SECRET .env:3", "port 6379 .env:5",
				"key STRIPE_SECRET_KEY .env:4", "env REGION .env.example:2"},
		},
		"separate variables": {
			map[string]string{"api/.env": "DB_HOST=localhost\nDB_PORT=5433\nDB_PASSWORD=" + key + "\nSMTP_HOST=mail.example.com\nSMTP_PORT=587\nSMTP_PASS=" + key},
			[]string{"port 5433 api/.env:2", "dotenv DB_PASSWORD api/.env:3"},
		},
		"a password for compose": {
			map[string]string{
				".env":        "PUBLISHED=5434\nPOSTGRES_PASSWORD=" + key + "\nREDIS_PASSWORD=" + key,
				"compose.yml": "services:\n  db: {ports: ['${PUBLISHED}:5432'], environment: [POSTGRES_PASSWORD]}",
			},
			[]string{"port 5434 compose.yml:2", "dotenv POSTGRES_PASSWORD .env:2"},
		},
		"a name that is remote in another file": {
			map[string]string{
				".env":                   "DATABASE_URL=mysql://app:" + key + "@localhost/app\nSECRET_KEY=" + key,
				".env.production":        "SECRET_KEY=" + key,
				"a/b/c/d/e/f/.env.local": "DATABASE_URL=mysql://app:" + key + "@db.example.com/app",
			},
			[]string{"port 3306 .env:1"},
		},
		"a remote key dressed up as local": {
			map[string]string{
				".env": "OPENAI_API_KEY=" + key + "\nA_URL=redis://a:${OPENAI_API_KEY}@localhost\nSECRET_KEY=ghp_" + (key + rand.Text())[:36] +
					"\nDB_URL=postgres://a:" + key + "@localhost:6379/a?host=db.example.com\nDOCKER_HOST=tcp://localhost:7002\nB_URL=http://localhost:7002",
				".env.development": "OPENAI_API_KEY=redis://a:" + key + "@localhost",
			},
			[]string{"port 6379 .env:2", "key OPENAI_API_KEY .env:1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			bed := testbed.New(t, c.files)
			bed.Env = append(bed.Env, "REGION=eu")
			expect(t, bed, surveyed(t, bed).Proposed, c.want...)
		})
	}
}
