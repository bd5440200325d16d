package realwork

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/servers"
)

// mirror starts a server that sends back the Authorization header, as JSON.
func mirror(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"saw": %q, "length": %d}`, r.Header.Get("Authorization"), len(r.Header.Get("Authorization")))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func refusedHost(t *testing.T) {
	p := newProject(t, []string{"python3"}, map[string]string{"fetch.py": "import urllib.request\nurllib.request.urlopen('https://docs.invalid')\n"})
	p.fails("python3 fetch.py", "--allow-host docs.invalid")
}

func jobAndLaterProxy(t *testing.T) {
	p := newProject(t, []string{"curl", "perl"}, nil)
	host := mirror(t)
	p.Write("job", "#!/usr/bin/env perl\nselect(undef, undef, undef, 0.02) until -s 'proxy';\n"+
		"system 'curl -s --noproxy \"\" -x $(cat proxy) "+host+" > got; echo $? > status'\n")
	p.Write("later", "#!/usr/bin/env perl\nsystem 'echo $http_proxy > proxy; curl -s --noproxy \"\" "+host+"';\n"+
		"select(undef, undef, undef, 0.02) until -s 'status';\n")
	p.Write("~/.config/gatekeeper/policy.toml", "version = 1\n[[rule]]\nmatch = './later'\nverdict = 'allow'\nhosts = ['"+host+"']\n")
	if out, err := p.Command("run", "--", "./job &").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if out, _ := p.Command("run", "--timeout", "1m", "--", "./later").CombinedOutput(); !strings.Contains(string(out), `"saw"`) {
		t.Fatalf("the later command didn't reach its host:\n%s", out)
	}
	if got := p.Shell("cat got status"); got != "7\n" {
		t.Errorf("the job got %q from the later command's proxy; want curl's status for no connection", got)
	}
}

func ownBundle(t *testing.T) {
	p, token := newProject(t, []string{"curl"}, nil), servers.NewSecret()
	host := mirror(t)
	p.Write("~/.house/token", token+"\n")
	p.Write("~/bin/house", "#!/bin/sh\ncurl -sS -H \"Authorization: $(cat ~/.house/token) $HOUSE_LOGIN\" "+host+"\n")
	p.Env = append(p.Env, "HOUSE_LOGIN="+token+"-2", p.pathWith("~/bin"))
	policy := func(project string) {
		p.Write("~/.config/gatekeeper/policy.toml", "version = 1\n[credentials.house]\nenv = ['HOUSE_LOGIN']\nfiles = ['~/.house/token']\n"+
			"hosts = ['"+host+"']\nprojects = ['"+project+"']\n[[rule]]\nmatch = 'house'\nverdict = 'allow'\ncredentials = ['house']\n")
	}
	policy("~/app")
	if out := p.succeeds("house", p.Command("run", "--", "house"), fmt.Sprintf(`"length": %d`, 2*len(token)+3)); strings.Contains(out, token) {
		t.Errorf("the token shows: %s", out)
	}
	policy("~/elsewhere")
	p.fails("house", "house")
}

func loginsInSettings(t *testing.T) {
	p, secret := newProject(t, []string{"go", "perl"}, nil), servers.NewSecret()
	remote := servers.GitOverHTTP(t, p.Bed, secret)
	p.Write("~/.config/go/env", "GOPROXY=http://me:"+secret+"@"+remote.Host+"\nGOPRIVATE=corp.invalid\n")
	p.Write("~/.config/pip/pip.conf", "[global]\nindex-url = http://me:"+secret+"@"+remote.Host+"\n")
	p.Shell("git config --global url.http://me:" + secret + "@" + remote.Host + "/.insteadOf corp:\ngit config --global include.path ~/.more\n" +
		"git config -f ~/.more http.http://other.invalid.extraHeader 'Authorization: " + secret + `'; git config -f ~/.more alias.quoted '!echo "a \"b\""'`)
	p.Write("gather", "#!/usr/bin/env perl\nsystem '(git config -l; go env; cd; cat .gitconfig .more .config/go/env .config/pip/pip.conf) > got 2>&1'\n")
	_ = p.Command("run", "--", "./gather").Run()
	if got := p.Shell("cat got"); strings.Contains(got, secret) || !strings.Contains(got, "corp.invalid") || !strings.Contains(got, `alias.quoted=!echo "a \"b\""`) {
		t.Errorf("want the settings without their logins:\n%s", got)
	}
	p.allowed("git commit --allow-empty -m mine", "mine")
	p.Shell("git remote add origin corp:app.git")
	p.allowed("git fetch origin", "origin/main")
}
