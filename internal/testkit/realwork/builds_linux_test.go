package realwork

import (
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/servers"
)

func goModule(t *testing.T) {
	p := newProject(t, []string{"go"}, map[string]string{
		"go.mod":  "module app\n\ngo 1.22\n\nrequire dep.invalid/dep v1.0.0\n",
		"main.go": "package main\n\nimport \"dep.invalid/dep\"\n\nfunc main() { println(\"answer\", dep.Answer) }\n",
		"main_test.go": `package main

import ("net"; "testing")

func TestOwnServer(t *testing.T) {
	t.TempDir()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil { t.Fatal(err) }
	if _, err := net.Dial("tcp", listener.Addr().String()); err != nil { t.Fatal(err) }
}
`,
	})
	p.Write("~/.config/go/env", "GOPROXY="+servers.GoProxy(t)+"\nGOSUMDB=off\n")
	// Compiling the standard library afresh would take most of the suite's time.
	p.Env = append(p.Env, "CGO_ENABLED=0", "GOCACHE="+lastingCache(t, "go-build"))
	p.allowed("go mod tidy && go build -o app . && ./app", "answer 42")
	p.allowed("go test -count=1 ./...", "ok")
	p.Shell("test -d ~/go/pkg/mod/dep.invalid")
}

func npmPackage(t *testing.T) {
	p := newProject(t, []string{"npm"}, map[string]string{
		"package.json": `{"name": "app", "dependencies": {"dep": "1.0.0"}, "scripts": {"postinstall": "touch ran", "test": "node test.js"}}`,
		"test.js": `const server = require("http").createServer((_, out) => out.end("answer " + require("dep")))
			server.listen(0, async () => {
				console.log(await (await fetch("http://localhost:" + server.address().port)).text())
				process.exit()
			})`,
	})
	token := servers.NewSecret()
	p.Write("~/.npmrc", "registry="+servers.Npm(t, "")+"\nignore-scripts=true\naudit=false\n//other.invalid/:_authToken="+token+"\n")
	p.allowed("npm install", "added 1 package")
	p.allowed("npm test", "answer 42")
	p.Shell("test ! -e ran && test -d ~/.npm/_cacache")
	p.allowed(`node -e 'try { require("fs").readFileSync(require("os").homedir() + "/.npm" + "rc", "utf8").match(/Token/)[0] } catch { console.log("hidden") }'`, "hidden")
}

func yarnPackage(t *testing.T) {
	p := newProject(t, []string{"yarn"}, map[string]string{
		"package.json": `{"name": "app", "license": "MIT", "dependencies": {"dep": "1.0.0"}}`,
	})
	p.Write("~/.npmrc", "//other.invalid/:_authToken="+servers.NewSecret()+"\n")
	p.Write("~/.yarnrc", "registry \""+servers.Npm(t, "")+"\"\ndisable-self-update-check true\n")
	p.allowed("yarn install", "Saved lockfile")
}

func pnpmPackageInAFolder(t *testing.T) {
	p := newProject(t, []string{"pnpm"}, map[string]string{
		"web/package.json":  `{"name": "app", "dependencies": {"dep": "1.0.0"}}`,
		".gitignore":        "node_modules\npnpm-lock.yaml\n",
		"~/.config/pnpm/rc": "update-notifier=false\nnetwork-concurrency=3\n",
	})
	p.Write("~/.npmrc", "registry="+servers.Npm(t, "")+"\n")
	p.allowed("cd web && pnpm install", "dep 1.0.0")
	p.allowed("cd web && pnpm store path", p.Shell("cd web && pnpm store path"))
	p.allowed("pnpm config get network-concurrency", "3")
	if litter := p.Shell("git status --short"); litter != "" {
		t.Errorf("the work tree has %s", litter)
	}
}

func privateNpmRegistry(t *testing.T) {
	p := newProject(t, []string{"npm"}, map[string]string{"package.json": `{"name": "app", "dependencies": {"dep": "1.0.0"}}`})
	token := servers.NewSecret()
	registry := servers.Npm(t, token)
	p.Write("~/.npmrc", "registry="+registry+"\naudit=false\nupdate-notifier=false\n"+strings.TrimPrefix(registry, "http:")+"/:_authToken="+token+"\n")
	p.allowed("npm install --ignore-scripts", "added 1 package")
	p.Shell("rm -r node_modules ~/.npm/_cacache")
	p.Write("~/.config/gatekeeper/policy.toml", "version = 1\n[[rule]]\nmatch = 'npm install --ignore-scripts'\nverdict = 'allow'\ncredentials = ['npm']\n")
	p.allowed("npm install --ignore-scripts", "added 1 package")
}

func cargoCrate(t *testing.T) {
	p := newProject(t, []string{"cargo", "cc"}, map[string]string{
		"Cargo.toml": "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n[dependencies]\ndep = '1'\n",
		"src/lib.rs": "#[test]\nfn answers() { assert_eq!(dep::ANSWER, 42) }\n",
	})
	p.Write("~/.cargo/config.toml", "[source.crates-io]\nreplace-with = 'mirror'\n[source.mirror]\nregistry = 'sparse+"+servers.Cargo(t)+"/'\n")
	p.Write("~/.cargo/credentials.toml", "[registry]\ntoken = '"+servers.NewSecret()+"'\n")
	p.allowed("cargo test", "1 passed")
	p.Shell("test -d ~/.cargo/registry/cache")
}

func javaBuild(t *testing.T) {
	p := newProject(t, []string{"javac", "jar", "mvn"}, map[string]string{
		"src/App.java": `public class App { public static void main(String[] args) throws Exception {
			java.nio.file.Files.createTempFile("app", null).toFile().delete();
			var server = new java.net.ServerSocket(0);
			new java.net.Socket("localhost", server.getLocalPort()).close();
			System.out.println("answer " + 42); } }`,
		"pom.xml": `<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><name>answer ${answer}</name>
			<parent><groupId>dep</groupId><artifactId>dep</artifactId><version>1.0.0</version></parent></project>`,
	})
	p.Write("~/.m2/settings.xml", `<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>`+servers.Maven(t)+`</url></mirror></mirrors>
		<servers><server><id>other</id><password>`+servers.NewSecret()+`</password></server></servers></settings>`)
	p.allowed("javac -d out src/App.java && jar cfe app.jar App -C out . && java -jar app.jar", "answer 42")
	p.allowed("mvn -B validate", "answer 42")
	p.Shell("test -d ~/.m2/repository/dep")
}

func pythonProject(t *testing.T) {
	p := newProject(t, []string{"python3"}, map[string]string{
		"requirements.txt": "dep==1.0.0\n",
		"app.py": `import asyncio, multiprocessing, os, dep

async def echo(value):
    server = await asyncio.start_server(lambda _, out: (out.write(str(value).encode()), out.close()), "127.0.0.1", 0)
    reader, _ = await asyncio.open_connection(*server.sockets[0].getsockname())
    child = await asyncio.create_subprocess_exec("true")
    await child.wait()
    return (await reader.read()).decode()

if __name__ == "__main__":
    os.openpty()
    with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
        values = manager.list(pool.map(abs, [-dep.answer]))
        print("answer", asyncio.run(echo(values[0])))
`,
	})
	p.Write("~/.config/pip/pip.conf", "[global]\nindex-url = "+servers.PyPI(t, "")+"\ndisable-pip-version-check = true\n")
	p.allowed("python3 -m venv .venv && .venv/bin/pip install -r requirements.txt", "Successfully installed dep")
	p.allowed("source .venv/bin/activate && python app.py", "answer 42")
}

func makeWithGCC(t *testing.T) {
	p := newProject(t, []string{"make", "gcc"}, map[string]string{
		"Makefile": "check: app\n\t./app\napp: main.o answer.o\n\tgcc -o $@ $^\n",
		"main.c":   "#include <stdio.h>\nint answer(void);\nint main(void) { printf(\"answer %d\\n\", answer()); }\n",
		"answer.c": "int answer(void) { return 42; }\n",
	})
	p.allowed("make -j2 CC=gcc", "answer 42")
}

// versionManager has the layout of asdf, whose shims read a file in the home
// folder. The tests above go through rustup and pyenv where the machine has them.
func versionManager(t *testing.T) {
	p := newProject(t, nil, nil)
	p.Write("~/.tool-versions", "ruby 3.3.0\n")
	p.Write("~/.asdf/shims/ruby", "#!/bin/sh\nread -r _ version < ~/.tool-versions\nexec ~/.asdf/installs/ruby/$version/bin/ruby \"$@\"\n")
	p.Write("~/.asdf/installs/ruby/3.3.0/bin/ruby", "#!/bin/sh\necho answer 42; echo >> ~/.asdf/shims/ruby || echo read-only\n")
	p.Env = append(p.Env, p.pathWith("~/.asdf/shims"))
	p.allowed("ruby app.rb 2>/dev/null", "answer 42\nread-only")
}
