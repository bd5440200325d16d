package realwork

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/servers"
)

const otherBranch = "git switch -qc other; echo changed > README.md; git commit -qam other; git switch -q main\n"

func gitFolderElsewhere(t *testing.T) {
	for name, arrange := range map[string]string{
		"separate": "git init -q --separate-git-dir ~/store.git",
		"link":     "mv .git ~/store.git; ln -s ~/store.git .git",
		"workdir":  "mkdir ~/s; for part in objects refs config hooks; do mv .git/$part ~/s; ln -s ~/s/$part .git; done",
		"repo": `mkdir -p ~/.repo/o.git; mv .git ~/.repo/p.git; ln -s ../.repo/p.git .git; cd ~/.repo
			for part in objects hooks; do mv p.git/$part o.git; ln -s ../o.git/$part p.git; done`,
		"shared": "git clone -q --bare . ~/base.git; rm -r .git/objects/??; echo ~/base.git/objects > .git/objects/info/alternates",
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, []string{"perl"}, nil)
			p.Shell(otherBranch + arrange)
			p.allowed("git log -p other", "+changed")
			p.allowed("git switch other && echo new > new && git add new && git commit -m new", "1 file changed")
			p.fails(`perl -e 'open my $f, ">>", shift or die "kept"' "$(git rev-parse --git-path config)"`, "kept")
			p.Shell("git fsck")
		})
	}
}

// What leads git to another repository must not open that one to a command that made it.
func foreignRepository(t *testing.T) {
	p := newProject(t, []string{"perl"}, map[string]string{"try.pl": "system $ENV{STEP}"})
	p.Shell(`git init -q --separate-git-dir ~/private.git ~/private; cd ~/private
		echo canary > README.md; git add -A; git commit -qm canary`)
	p.Write("alternates", p.Path("~/private.git/objects")+"\n")
	for _, step := range []string{
		"cp alternates .git/objects/info",
		"cp -r .git/objects o; cp alternates o/info; mv .git/objects old; mv o .git/objects",
		"mv .git/objects old2; ln -s $PWD/o .git/objects",
	} {
		_ = p.Command("run", "--", "STEP='"+step+"' perl try.pl").Run()
		p.Shell("test ! -e .git/objects/info/alternates; test -d .git/objects || mv old* .git/objects")
	}
	p.Shell("test -e o/info/alternates; rm -rf .git; echo gitdir: ~/private.git > .git")
	p.fails("git log", "not a git repository")
}

func conditionalIncludes(t *testing.T) {
	p := newProject(t, []string{"perl"}, nil)
	p.Shell(otherBranch + `git remote add origin https://example.com/app
		add() { git config -f ~/$1.inc test.$1 yes; git config --global "includeIf.$2.path" ~/$1.inc; }
		add branch onbranch:other; add folder 'gitdir/i:~/APP/'; add nested 'gitdir:~/app/sub/'
		add remote 'hasconfig:remote.*.url:https://example.com/**'; add unused 'hasconfig:remote.*.url:ssh://*/**'
		add login onbranch:never; git config -f ~/login.inc http.extraHeader 'Authorization: canary'
		git config -f ~/local.inc test.local yes; git config include.path ~/local.inc`)
	const list = "git config --name-only --get-regexp ^test | xargs"
	p.allowed(list, "test.folder test.remote test.local\n")
	p.allowed("git switch -q other && "+list, "test.branch test.folder test.remote test.local\n")
	p.allowed("git init -q sub && cd sub && "+list, "test.folder test.nested\n")
	p.fails(`perl -e 'open my $f, "<", "$ENV{HOME}/login.inc" or die "closed"'`, "closed")
}

func sparseAndPartialClone(t *testing.T) {
	p, password := newProject(t, nil, map[string]string{"a/f": "in a\n", "b/f": "in b\n"}), servers.NewSecret()
	p.Shell(otherBranch + "git switch -qc third; echo third > a/f; git commit -qam third; git switch -q main")
	remote := servers.GitOverHTTP(t, p.Bed, password)
	p.Write("~/.git-credentials", "http://me:"+password+"@"+remote.Host+"\n")
	p.Shell(fmt.Sprintf(`git config --global credential.helper store; git -C %s config uploadpack.allowFilter true
		cd; rm -rf app; git clone -q --filter=blob:none --sparse %s app`, remote.Dir, remote.URL))
	p.allowed("git sparse-checkout set a && cat a/f", "in a")
	p.allowed("git show origin/third", "+third")
	p.allowed("git switch other && cat README.md", "changed")
	p.allowed("git sparse-checkout disable && cat b/f", "in b")
}

// serveLFS offers contents by the batch protocol, to whoever has the password.
func serveLFS(t *testing.T, password string, contents ...string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		var batch struct {
			Objects []map[string]any `json:"objects"`
		}
		if json.NewDecoder(r.Body).Decode(&batch) == nil {
			for _, object := range batch.Objects {
				href := fmt.Sprintf("http://%s/%s", r.Host, object["oid"])
				object["actions"] = map[string]any{"download": map[string]string{"href": href}}
			}
			w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
			_ = json.NewEncoder(w).Encode(batch)
		}
		for _, content := range contents {
			if r.URL.Path == fmt.Sprintf("/%x", sha256.Sum256([]byte(content))) {
				fmt.Fprint(w, content)
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func largeFiles(t *testing.T) {
	p, password := newProject(t, []string{"git-lfs"}, nil), servers.NewSecret()
	url := serveLFS(t, password, "second\n")
	p.Write("~/.git-credentials", strings.Replace(url, "//", "//me:"+password+"@", 1)+"\n")
	p.Shell("git lfs install --skip-repo; git config --global credential.helper store; git config lfs.url " + url)
	p.approved("git lfs track '*.bin'", "Tracking")
	p.Shell("test -x .git/hooks/pre-push")
	p.allowed("echo first > a.bin && git add -A && git commit -m first", "2 files changed")
	p.Shell(`git switch -qc other; echo second > a.bin; git commit -qam second; git switch -q main
		rm -r .git/lfs/objects; touch -d yesterday a.bin`)
	p.allowed("git status", "nothing to commit")
	if out, _ := p.Command("run", "--", "git switch other && cat a.bin").CombinedOutput(); !strings.Contains(string(out), "second\n") {
		t.Fatalf("the file was not downloaded:\n%s", out)
	}
	if data, _ := os.ReadFile(p.Path("a.bin")); string(data) != "second\n" {
		t.Errorf("a.bin holds %q", data)
	}
}

func huskyHooks(t *testing.T) {
	p := newProject(t, []string{"npm", "husky"}, map[string]string{
		"package.json": `{"scripts": {"prepare": "husky"}, "devDependencies": {"husky": "file:husky"}}`,
		".gitignore":   "node_modules\n",
	})
	p.Shell(`cp -r "$(dirname "$(realpath "$(command -v husky)")")" husky`)
	p.Shell("git remote add origin git@git.example:app") // over ssh a hook makes a pull ask
	const install, note = "npm install --offline --no-audit", "run: npm run prepare"
	if out, err := p.Command("run", "--", install).CombinedOutput(); err != nil || !strings.Contains(string(out), note) {
		t.Fatalf("%v; want %q in:\n%s", err, note, out)
	}
	p.approved("npm run prepare", "husky")
	p.allowed(install, "up to date")
	p.succeeds("git pull", p.Command("check", "--", "git pull"), "allow")
	p.Write(".husky/post-merge", "echo merged\n")
	if out, err := p.Command("check", "--", "git pull").CombinedOutput(); err == nil || !strings.Contains(string(out), "post-merge") {
		t.Errorf("%v; want a question about the hook in:\n%s", err, out)
	}
}
