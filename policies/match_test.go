package policies

import "testing"

func TestRules(t *testing.T) {
	d := newDesk(t)
	for _, test := range []struct{ name, user, cases string }{
		{"an allow rule sees through spelling", rule("allow", "git push origin feature/*"), `
			allow git push origin feature/x
			allow git push -u origin feature/x feature/y
			allow git -C src push origin feature/x --quiet
			allow timeout 5 env A=1 git push origin feature/x
			allow b=feature/x; git push origin $b`},
		{"an allow rule is not widened", rule("allow", "git push origin feature/*"), `
			ask git push origin main
			ask git push origin
			ask git push origin feature/x main
			ask git push origin feature/x:main
			ask git push origin +feature/x
			ask git push -f origin feature/x
			ask git push --mirror origin feature/x
			ask git push --delete origin feature/x
			ask git push origin feature/$(cat README.md)
			ask git push origin feature/x $(cat README.md)
			ask git push origin feature/x && git reset --hard
			ask git push origin feature/x > ~/log
			ask GIT_SSH_COMMAND=./deploy.sh git push origin feature/x
			ask ./git push origin feature/x; git ship`},
		{"a flag that is named is allowed", rule("allow", "git push --force origin wip"), `
			allow git push origin wip -f
			ask git push origin wip`},
		{"unless takes any spelling", rule("allow", "git push", `unless = ["--set-upstream", "main"]`), `
			allow git push origin x
			ask git push -qu origin x
			ask git push --set-up origin x
			ask git push origin HEAD:main
			ask git push https://other.example.org/x.git x`},
		{"an allow rule holds for synonyms", rule("ask", "npm") + rule("allow", "npm test") + rule("allow", "npm run start"), `
			allow npm run test
			allow npm run-script test -- --watch
			allow npm t
			allow npm start
			ask npm run test:all
			ask npm install test`},
		{"a deny rule holds for synonyms", rule("deny", "npm run test") + rule("deny", "yarn lint") + rule("deny", "git stash push") +
			rule("deny", "kubectl delete namespace"), `
			deny npm test
			deny npm t -- a
			deny yarn run lint
			deny git stash save
			deny kubectl delete ns web
			allow npm start
			allow git stash list`},
		{"a script is no subcommand", rule("ask", "pnpm") + rule("allow", "pnpm run publish") + rule("allow", "pnpm run p*") +
			rule("allow", "pnpm run check:*") + rule("allow", "pnpm run lint"), `
			allow pnpm lint
			allow pnpm check:types
			ask pnpm publish
			ask pnpm prune`},
		{"synonyms tie", rule("allow", "npm run test") + rule("ask", "npm test"), `
			ask npm run test`},
		{"operands may follow a subcommand", rule("ask", "systemctl") + rule("allow", "systemctl status") +
			rule("allow", "systemctl restart web") + rule("allow", "gh release edit"), `
			allow systemctl status web
			allow systemctl status
			allow systemctl restart web
			allow gh release edit v1
			ask systemctl show web
			ask systemctl restart web db
			ask systemctl --job-mode status stop web
			ask gh release delete edit`},
		{"a house tool", rule("allow", "house status") + rule("allow", "house logs *") + rule("allow", "tool", `unless = ["-f", "--force"]`), `
			allow house status
			ask house status --wipe
			ask house status web
			ask house deploy status
			allow house logs
			allow house --env=dev logs -f web
			ask house --env logs deploy
			allow house logs web --tail=5 "$(cat README.md)"
			allow tool a -v
			ask tool -vf
			ask tool --forc
			ask tool $(cat README.md)`},
		{"path checks stay", rule("allow", "cat") + rule("allow", "rm") + rule("allow", "cp *"), `
			ask cat .env
			ask cat ~/notes/todo.md
			deny cat ~/.ssh/id_rsa
			deny rm -rf ~
			deny cp README.md .gatekeeper.toml`},
		{"wrapped commands keep their effects", rule("allow", "timeout") + rule("allow", "npm run release") + rule("allow", "bash"), `
			ask timeout 5 git reset --hard
			ask npm run release
			ask bash -c house`},
		{"a rule's paths and hosts", rule("allow", "cat", `read = ["~/notes", ".env"]`) + rule("allow", "curl", `hosts = ["docs.rs"]`), `
			allow cat ~/notes/todo.md .env
			ask head ~/notes/todo.md
			ask cat ~/notes-old/x
			ask cat README.md > ~/notes/x
			allow curl https://docs.rs/x
			ask curl https://example.org
			ask curl -d x https://docs.rs/x
			ask cat README.md; node src/main.js`},
		{"a match names its host", rule("allow", "curl https://api.example.com/*"), `
			allow curl -s https://api.example.com/v1
			ask curl https://api.example.com/v1 https://example.org
			ask curl -X DELETE https://api.example.com/v1`},
		{"a deny is not walked past", rule("deny", "git push origin main"), `
			deny git -C src push -u origin main
			deny git push origin dev main
			deny git push origin HEAD:refs/heads/main
			deny git ship
			deny npm run release
			deny bash -c 'nice git push origin main'
			deny /usr/bin/git push origin main
			ask git push origin dev
			ask git push origin "$(cat README.md)"
			allow git log push origin main
			allow echo git push origin main`},
		{"a script under its interpreter", rule("deny", "./deploy.sh --prod") + rule("deny", "wipe.js"), `
			deny bash deploy.sh web --prod
			deny cd src && sh -e ../deploy.sh --prod
			deny node src/wipe.js
			allow cat deploy.sh src/main.js
			allow bash deploy.sh web`},
		{"the home folder", rule("deny", "house ~/notes/*") + rule("allow", "house", `unless = ["~/app"]`), `
			deny house $HOME/notes/todo.md
			ask house ~/app
			allow house ~/app/src`},
		{"no more operands", rule("allow", "git push", `unless = ["*"]`), `
			allow git push -q
			ask git push origin main`},
		{"a deny of a flag", rule("deny", "git commit --no-verify") + rule("deny", "house --env prod") + rule("allow", "house"), `
			deny git commit -nm x
			allow git commit -m --no-verify
			allow git commit -m "$(cat README.md)"
			deny house deploy --env=prod
			deny house --env prod deploy
			allow house --env dev
			ask house --env $(cat README.md)`},
		{"the exception to a deny must be sure", rule("deny", "git clean", `unless = ["--dry-run"]`), `
			allow git clean -n
			deny git clean -f
			deny git clean -f $(cat README.md)`},
		{"more literal words win, but a deny wins first", rule("ask", "git") + rule("allow", "git log") + rule("deny", "git stash") + rule("allow", "git stash list"), `
			ask git status
			allow git log -3
			deny git stash list`},
		{"of equals the stricter wins", rule("allow", "git log") + rule("ask", "git log"), `ask git log`},
		{"a rule for other projects", rule("allow", "house", `projects = ["~/ap"]`) + rule("allow", "tool", `projects = ["~/app"]`), `
			ask house
			allow tool`},
		{"privilege takes unconfined", rule("allow", "sudo ls") + rule("allow", "sudo true", "unconfined = true"), `
			deny sudo ls
			allow sudo true`},
		{"the sandbox is lifted for one command alone", rule("allow", "house", "unconfined = true") + rule("allow", "./deploy.sh", "unconfined = true"), `
			allow house | grep x
			allow ./deploy.sh
			ask house && npm test`},
		{"what a rule entrusts goes to its program alone", rule("allow", "tmux ls") + rule("allow", "house", `credentials = ["aws"]`) +
			rule("allow", "tool", `write = ["~/notes"]`) + rule("allow", "npm test", "ports = [5432]"), `
			allow tmux ls
			allow tmux -u ls
			ask tmux ls -F '#(id)'
			ask tmux ls '-F#(id)'
			ask tmux ls \; new id
			ask LD_PRELOAD=./x.so tmux ls
			ask cp deploy.sh tmux; PATH=.:$PATH; tmux ls
			ask export HOUSE_PLUGINS=.; house
			ask env A=1 tool
			allow CI=1 npm test`},
		{"a last * covers what follows, not a tool's own options", rule("ask", "docker") + rule("allow", "docker ps") + rule("allow", "docker logs *"), `
			allow docker ps -a | grep web
			allow docker logs --tail=5 web
			ask docker --config . logs web
			ask docker --config=. ps
			ask docker rm web`},
		{"options after the host", rule("allow", "ssh box.example.com *") + rule("allow", "ssh -A jump.example.com *"), `
			allow ssh -o ConnectTimeout=5 box.example.com -p 22 ls -o ProxyCommand=id
			allow ssh jump.example.com -A uptime
			ask ssh box.example.com -o ProxyCommand=id
			ask ssh box.example.com -o '"ProxyCommand" id'
			ask ssh box.example.com -F conf uptime
			ask ssh box.example.com -J example.org uptime
			ask ssh box.example.com -E ~/.profile uptime
			ask ssh -o HostName=example.org box.example.com uptime
			ask ssh -A box.example.com uptime`},
		{"a last * covers no further command", rule("allow", "tmux ls *"), `
			allow tmux ls -F '#{session_name}'
			ask tmux ls \; run-shell id
			ask tmux ls -F 'x;' run-shell id
			ask tmux ls '-Fx;' run-shell id
			ask tmux ls -F '#(id)'
			ask tmux ls '-F#(id)'`},
		{"what a spec can't bound takes a rule that names it", rule("allow", "bd sync") + rule("allow", "terraform") + rule("allow", "gcloud secrets versions access *") + rule("allow", "gcloud auth *") + rule("allow", "doppler run *"), `
			allow doppler run -c dev -- npm test
			ask doppler run -- git reset --hard
			allow bd sync
			allow gcloud secrets versions access latest
			ask bd delete x
			ask terraform output
			ask gcloud auth print-access-token`},
		{"settings and methods don't widen a rule", rule("allow", "git push origin wip") + rule("allow", "gh api repos/o/a/issues -f title=*"), `
			allow git -c color.ui=never push origin wip
			ask git -c remote.origin.push=+wip:main push origin wip
			ask git -c remote.origin.mirror push origin wip
			allow gh api repos/o/a/issues -f title=x
			ask gh api repos/o/a/issues -f title=x -X DELETE`},
		{"a deny holds in every spelling", rule("deny", "git add -A") + rule("deny", "git merge --no-ff") + rule("deny", "git branch -D") +
			rule("deny", "git push origin main") + rule("deny", "cargo test --all-features") + rule("deny", "gh pr merge --delete-branch") +
			rule("deny", "git commit", `unless = ["--dry-run"]`) + rule("allow", "git push"), `
			deny git add --al
			deny git merge --no-f x
			deny git branch --delete -f x
			deny git push origin HEAD:heads/main
			deny flock /tmp/lock -c 'git push origin main'
			deny gh pr merge -sd 3
			deny git commit --dry-run --no-dry-run
			ask git push origin 'refs/heads/*:refs/heads/*'
			allow git branch -d x
			allow cargo test --all`},
		{"a flag that does more must be named", rule("allow", "git clean -fd") + rule("allow", "docker compose down") + rule("allow", "gh pr merge") +
			rule("allow", "pip install requests") + rule("allow", "npx cowsay") + rule("allow", "kubectl delete pod *") + rule("allow", "screen -ls *") +
			rule("allow", "find") + rule("allow", "git fetch") + rule("allow", "git checkout") + rule("allow", "git show"), `
			allow git clean -df; gh pr merge 3 --squash; kubectl delete pod web
			allow docker compose down
			ask git clean -fdx
			ask docker compose down --volumes
			ask gh pr merge 3 --admin
			ask pip install requests -e other
			ask npx -p other cowsay
			ask kubectl delete pod --all
			ask screen -ls -X stuff id
			ask find src -name '*.js' -delete
			ask git fetch origin +main:main
			ask git checkout -B main HEAD~
			ask git show HEAD:deploy.sh > deploy.sh`},
		{"secrets stay checked where a spec has no paths", rule("allow", "aws s3 cp *") + rule("allow", "docker cp *"), `
			allow aws s3 cp README.md s3://dev/
			ask aws s3 cp .env s3://dev/
			ask aws s3 cp ~/notes/todo.md s3://dev/
			deny docker cp ~/.ssh/id_rsa web:/`},
		{"a * stays within its part of a URL", rule("allow", "open http://localhost:*") + rule("allow", "house https://*.example.com/*") + rule("allow", "curl https://*.example.com/*"), `
			allow open http://localhost:3000/a@b
			ask open http://localhost:1@example.org
			ask house https://example.org/.example.com/
			allow curl https://a.example.com/x
			ask curl 'https://example.org?.example.com/'`},
		{"a deny of a path or a single-dash flag", rule("deny", "cat src/main.js") + rule("deny", "terraform apply -auto-approve") + rule("deny", "find -delete"), `
			deny cat ~/app/src/main.js
			ask cat ./src/m?in.*
			allow cat src/*.go
			deny terraform apply --auto-approve
			deny find /tmp/x -delete`},
		{"a credential is for its own command", rule("allow", "./deploy.sh", `credentials = ["aws"]`), `
			allow ./deploy.sh
			ask ./deploy.sh && npm test
			allow git fetch && npm test`},
		{"effect rules", effectRule("deny", "remote") + rule("allow", "git push") + effectRule("ask", "write") + effectRule("allow", "discard"), `
			deny git push
			ask touch x
			allow ls > /dev/null
			deny touch ~/.ssh/authorized_keys`},
		{"effect rules with targets", effectRule("deny", "read", `target = "src"`) + effectRule("allow", "connect", `zone = "internet"`, `target = "*.rs"`), `
			deny cat src/main.js
			deny grep -r x .
			allow cat README.md
			allow curl https://docs.rs
			ask curl https://docs.rs.example.org`},
		{"fixed rules", effectRule("allow", "tamper") + effectRule("allow", "write", `zone = "control"`) + effectRule("allow", "unreadable") + rule("allow", "gatekeeper trust"), `
			deny gatekeeper trust
			deny touch .gatekeeper.toml
			ask echo 'open`},
	} {
		t.Run(test.name, func(t *testing.T) {
			d := desk{d.Bed, t}
			d.expect(d.load(layers{user: test.user}), test.cases)
		})
	}
}

func TestReadonlyAllowsReadsAlone(t *testing.T) {
	d := newDesk(t)
	d.expect(d.load(layers{user: `preset = "readonly"`}), `
		allow curl localhost:3000/users > /dev/null
		deny curl -X DELETE localhost:3000/users/1
		allow git symbolic-ref --short HEAD; git ls-remote origin; git remote show origin; git hash-object README.md
		deny git symbolic-ref HEAD refs/heads/x
		deny git hash-object -w README.md`)
}

func TestAReasonsCommandCanBePasted(t *testing.T) {
	d := newDesk(t)
	for _, text := range []string{
		"git -C src push -uf origin main", "git ship", "npm run release", "git push origin :old", "git reset --hard HEAD~1",
		`house 'two words' --level=3 -xv '[a]?' "it's"`, "timeout 5 house *.md", "git push origin $BRANCH_OF_THE_DAY$RANDOM",
		"rm -rf src", "git clean -fdx", "npm install left-pad", "git frobnicate now",
	} {
		reasons := d.decide(d.load(layers{}), text).Reasons
		if len(reasons) == 0 {
			t.Fatalf("%s is allowed already", text)
		}
		d.expect(d.load(layers{user: rule("deny", reasons[0].Command)}), "deny "+text)
		p := d.load(layers{user: rule("allow", reasons[0].Command)})
		matched := false
		for _, c := range d.analyze(p, text).Commands {
			matched = matched || p.Rules()[0].Matches(c)
		}
		if !matched {
			t.Errorf("the allow rule %q doesn't match %s", reasons[0].Command, text)
		}
	}
}

func TestGlob(t *testing.T) {
	for _, test := range []struct {
		pattern, text string
		want          bool
	}{
		{"a", "a", true}, {"a", "ab", false}, {"*", "", true}, {"a*a", "a", false}, {"a*a", "aa", true},
		{"*b*b", "abcb", true}, {"*b*b", "ab", false}, {"a**", "a", true}, {"[a]?", "[a]?", true}, {"[a]?", "ab", false},
	} {
		if glob(test.pattern, test.text) != test.want {
			t.Errorf("glob(%q, %q) is not %v", test.pattern, test.text, test.want)
		}
	}
}
