package access_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/access"
	"github.com/gatekeeper/gatekeeper/internal/testkit/servers"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

const pushAndList = "git push -q origin HEAD:refs/heads/pushed && git ls-remote origin"

func TestGitGetsItsPasswordFromWhereverTheUserKeepsIt(t *testing.T) {
	for name, setUp := range map[string]string{
		"store":               `git config --global credential.helper store; echo "http://me:$SECRET@$HOST" > ~/.git-credentials`,
		"store, chosen by it": `git config credential.helper store; echo "http://me:$SECRET@$HOST" > ~/.git-credentials`,
		"for one URL":         `git config --global "credential.http://$HOST.helper" '!f() { echo username=me; echo password=$SECRET; }; f'`,
		"by path": `git config --global credential.helper store; git config credential.useHttpPath true
			printf 'http://me:%s@%s\n' wrong-one $HOST/other.git $SECRET $HOST/app.git > ~/.git-credentials`,
		"includeIf": `git config --global "includeIf.gitdir:$PWD/.path" ~/work; git config -f ~/work credential.helper store
			echo "http://me:$SECRET@$HOST" > ~/.git-credentials`,
		"netrc": `echo "machine other.invalid login x password wrong-one machine 127.0.0.1 login me password $SECRET" > ~/.netrc`,
	} {
		t.Run(name, func(t *testing.T) {
			bed, secret := testbed.New(t, nil), servers.NewSecret()
			remote := servers.GitOverHTTP(t, bed, secret)
			bed.Env = append(bed.Env, "SECRET="+secret, "HOST="+remote.Host)
			bed.Shell(setUp + "\ngit remote add origin " + remote.URL)

			c := open(t, bed, lend("git", remote.Host))
			c.succeeds(pushAndList, "refs/heads/pushed")
			c.masks(secret)
			if c.holds(secret) {
				t.Error("the password was lent ahead")
			}
			open(t, bed, effect.Grant{Hosts: []string{remote.Host}}).fails("git fetch", "fatal")
		})
	}
}

func TestPasswordsAreOnlyForGrantedHostsAndCannotBePlanted(t *testing.T) {
	bed := testbed.New(t, nil)
	stored := "https://me:" + servers.NewSecret() + "@granted.invalid\nhttps://me:" + servers.NewSecret() + "@other.invalid\n"
	bed.Write("~/.git-credentials", stored)
	bed.Write("~/.netrc", "machine plain.invalid login me password "+servers.NewSecret())
	bed.Shell("git config --global credential.helper store")
	c := open(t, bed, lend("git", "granted.invalid:443", "*:443", "plain.invalid"))
	c.succeeds("echo url=https://granted.invalid | git credential fill", "password=")
	for _, url := range []string{"https://other.invalid", "http://granted.invalid", "https://granted.invalid:8443", "http://plain.invalid"} {
		c.fails("echo url="+url+" | git credential fill", "could not read Username")
	}
	c.succeeds("echo url=https://me:planted@granted.invalid | git credential approve", "")
	c.succeeds("echo url=https://other.invalid | git credential reject", "")
	if got := bed.Shell("cat ~/.git-credentials"); got != stored {
		t.Errorf("the store now holds:\n%s", got)
	}
}

func TestNothingFromTheRepositoryRunsOutside(t *testing.T) {
	for name, setUp := range map[string]string{
		"its helper":            `git config credential.helper "!$PWD/canary"`,
		"its askpass":           `git config core.askPass $PWD/canary`,
		"its ssh command":       `git config core.sshCommand "ssh -F $PWD/sshconfig -o ProxyCommand=$PWD/canary"; echo "Match exec $PWD/canary" > sshconfig`,
		"its signer":            `git config gpg.ssh.program $PWD/canary`,
		"a file it includes":    `git config --global include.path $PWD/more; git config -f more credential.helper '!touch ~/ran'`,
		"a helper that it has":  `git config --global credential.helper '!~/app/canary'`,
		"programs on the PATH":  `mkdir bin; for p in git-credential-x ssh ssh-keygen ssh-agent sh; do cp canary bin/$p; done; git config --global credential.helper x`,
		"a link to its program": `mkdir ~/bin; ln -s $PWD/canary ~/bin/ssh-keygen`,
		"its hook, on fetch":    `cp canary .git/hooks/reference-transaction`,
	} {
		t.Run(name, func(t *testing.T) {
			bed := testbed.New(t, nil)
			remote := servers.GitOverHTTP(t, bed, "")
			bed.Write("canary", "#!/bin/bash\ntouch "+bed.Path("~/ran")+"\n")
			bed.Shell("ssh-keygen -q -t ed25519 -N '' -f ~/key; git config user.signingKey ~/key; git config gpg.format ssh\n" + setUp)
			bed.Env = append(bed.Env, "PATH="+bed.Path("bin")+":"+bed.Path("~/bin")+":"+os.Getenv("PATH"))
			grant := effect.Grant{Credentials: []string{"git", "git-signing"}, Hosts: []string{remote.Host, "ssh.invalid:22"}}
			c := open(t, bed, grant)
			c.succeeds("git fetch "+remote.URL+" main:fetched; git commit -qS --allow-empty -m signed", "")
			c.fails("echo url=http://"+remote.Host+" | git -c core.askPass= credential fill", "could not read Username")
			if _, err := os.Stat(bed.Path("~/ran")); err == nil {
				t.Error("the canary ran")
			}
		})
	}
}

func TestHooksStayOnWhereTheLineIsKnownToRunThem(t *testing.T) {
	bed := testbed.New(t, nil)
	for _, line := range []effect.Line{
		{Effects: []effect.Effect{{Kind: effect.ProjectCode}}},
		{Commands: []*effect.Command{{Name: []string{"git", "push"}}}},
	} {
		open(t, bed, lend("git"), func(r *access.Request) { r.Line = line }).succeeds("git rev-parse --git-path hooks", ".git/hooks")
	}
}

func TestGitOverSSH(t *testing.T) {
	const alias = `git remote set-url origin work:$DIR; printf 'Host work\n HostName 127.0.0.1\n Port %s\n IdentityFile ~/.ssh/key\n' $PORT > ~/.ssh/config`
	for name, c := range map[string]struct {
		setUp, host string
		agent       bool
	}{
		"a default key":          {setUp: "mv ~/.ssh/key ~/.ssh/id_ed25519"},
		"a key in the agent":     {setUp: "rm ~/.ssh/key", agent: true},
		"a key that git chooses": {setUp: "git config core.sshCommand 'ssh -i ~/.ssh/key -o IdentitiesOnly=yes'"},
		"an alias in capitals":   {setUp: strings.ReplaceAll(alias, "work", "Work"), host: "work:22"},
		"hashed known hosts":     {setUp: alias + "; ssh-keygen -qH -f ~/.ssh/known_hosts", host: "work:22"},
		"a ProxyCommand":         {setUp: alias + "; echo ' ProxyCommand socat - TCP:%h:%p' >> ~/.ssh/config", host: "work:22"},
		"a jump host": {setUp: alias + `; printf ' ProxyJump localhost:%s\nHost localhost\n HostKeyAlias [127.0.0.1]:%s\nHost *\n IdentityFile %s/key\n UserKnownHostsFile %s/known_hosts\n' $PORT $PORT ~/.ssh ~/.ssh >> ~/.ssh/config`,
			host: "work:22"},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.NeedPrograms(t, "socat")
			bed := testbed.New(t, nil)
			remote := servers.GitOverSSH(t, bed, bed.Path("~/.ssh/key"))
			if c.agent {
				servers.SSHAgent(t, bed, bed.Path("~/.ssh/key"))
			}
			if c.host == "" {
				c.host = remote.Host
			}
			bed.Shell(fmt.Sprintf("PORT=%s DIR=%s; git remote add origin %s; %s", strings.TrimPrefix(remote.Host, "127.0.0.1:"), remote.Dir, remote.URL, c.setUp))
			command := open(t, bed, lend("git", c.host))
			command.succeeds(pushAndList, "refs/heads/pushed")
			if command.holds("PRIVATE KEY") {
				t.Error("a private key was lent")
			}
			command.Close()
			if left := bed.Shell(`ls -A ~/run; pgrep -af "ssh-agent -D -a $HOME/ru[n]" || true`); left != "" {
				t.Errorf("left behind: %s", left)
			}
		})
	}
}

func TestSSHBundleAndItsLimits(t *testing.T) {
	bed := testbed.New(t, nil)
	key := bed.Path("~/.ssh/id_ed25519")
	remote, other := servers.GitOverSSH(t, bed, key), servers.GitOverSSH(t, bed, bed.Path("~/.ssh/id_rsa"))
	servers.SSHAgent(t, bed, key)
	c := open(t, bed, lend("ssh", remote.Host))
	c.succeeds("ssh ssh://"+remote.Host+" echo in-$((6*7))", "in-42")
	c.succeeds("scp README.md scp://"+remote.Host+"/"+remote.Dir+"/copy && cat "+remote.Dir+"/copy", "hello")
	c.fails("ssh ssh://"+other.Host+" true", "gatekeeper refused the connection to "+other.Host)

	agent := "export SSH_AUTH_SOCK=" + c.Sockets[0] + "; "
	c.succeeds(agent+"ssh-add -L | head -1 > agent.pub", "")
	c.fails(agent+"ssh-add -D", "Failed to remove")
	c.fails(agent+"ssh-keygen -Y sign -n git -f agent.pub README.md", "refused")

	bed.Write("~/.ssh/known_hosts", "")
	open(t, bed, lend("ssh", remote.Host)).fails("ssh -o BatchMode=yes ssh://"+remote.Host+" true", "Host key verification failed")
}

func TestSigningWithSSH(t *testing.T) {
	for name, key := range map[string]string{"a key file": "'~/.ssh/key'", "a public key": "~/.ssh/key.pub", "a key spelt out": `"key::$(cat ~/.ssh/key.pub)"`} {
		t.Run(name, func(t *testing.T) {
			bed := testbed.New(t, nil)
			bed.Shell(`mkdir ~/.ssh; for k in key other; do ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/$k; done
				echo "test@example.com $(cat ~/.ssh/key.pub)" > ~/.ssh/signers; git config --global gpg.ssh.allowedSignersFile ~/.ssh/signers
				git config --global gpg.format ssh; git config --global user.signingKey ` + key)
			if name != "a key file" {
				servers.SSHAgent(t, bed, bed.Path("~/.ssh/key"))
				bed.Shell("rm ~/.ssh/key")
			}
			c := open(t, bed, lend("git-signing"))
			home := "export HOME=" + bed.Home + "; "
			c.succeeds(home+"git commit -qS --allow-empty -m signed && git tag -sm v1 v1 && git verify-commit HEAD && git verify-tag v1", "Good")
			c.fails(home+"git commit -S"+bed.Path("~/.ssh/other")+" --allow-empty -m other", "not the one in user.signingKey")
			c.fails(`$(git config gpg.ssh.program) -Y sign -n file -f key README.md`, "only commits, tags and pushes")
			if c.holds("PRIVATE KEY") || len(c.Sockets) > 0 {
				t.Errorf("lent %+v", c.Kit)
			}
		})
	}
}

func TestSigningWithGPG(t *testing.T) {
	testbed.NeedPrograms(t, "gpg", "gpgconf")
	bed := testbed.New(t, nil)
	t.Cleanup(func() { bed.Shell("gpgconf --kill gpg-agent") })
	bed.Shell("gpg -q --batch --passphrase '' --quick-generate-key 'Test <test@example.com>' ed25519 sign never")
	c := open(t, bed, lend("git-signing"))
	c.succeeds("git commit -qS --allow-empty -m signed", "")
	bed.Shell("git verify-commit HEAD")
	c.fails("git commit -Sabsent@example.com --allow-empty -m unsigned", "failed to sign")
}

func TestGitsProxyForOneURLIsUsedAndItsFailureExplained(t *testing.T) {
	bed, password := testbed.New(t, nil), servers.NewSecret()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProxyAuthRequired) }))
	defer proxy.Close()
	bed.Shell("git config --global http.https://git.invalid.proxy http://me:" + password + "@" + proxy.Listener.Addr().String())
	c := open(t, bed, lend("git", "git.invalid:443"))
	c.fails("git ls-remote https://git.invalid/app.git", "502")
	if notes := strings.Join(c.Notes(), "\n"); !strings.Contains(notes, "407") || strings.Contains(notes, password) {
		t.Errorf("the notes are %q", notes)
	}
}

func TestARepositorysProxyIsNotSentThePassword(t *testing.T) {
	bed := testbed.New(t, nil)
	remote := servers.GitOverHTTP(t, bed, "")
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the repository's proxy was used") }))
	defer proxy.Close()
	bed.Shell(fmt.Sprintf("git remote add origin %[1]s; git config http.%[1]s.proxy %[2]s; git config remote.origin.proxy %[2]s", remote.URL, proxy.URL))
	open(t, bed, lend("git", remote.Host)).succeeds("no_proxy= NO_PROXY= git fetch", "origin/main")
}
