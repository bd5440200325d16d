package realwork

import (
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/servers"
)

func everydayGit(t *testing.T) {
	p := newProject(t, nil, map[string]string{".gitignore": ".env\n"})
	p.Write(".env", "TOKEN="+servers.NewSecret()+"\n")
	p.Write(".env.local", "TOKEN="+servers.NewSecret()+"\n")
	p.Write(".git/hooks/pre-commit", "#!/bin/sh\necho hook ran\n")
	p.allowed("git switch -c topic && echo one > one && git add -A && git commit -m one", "hook ran")
	p.allowed("echo more >> one && git stash && git stash pop && git commit -qam more", "Dropped")
	p.allowed("git switch main && echo two > two && git add two && git commit -qm two && git rebase main topic", "Successfully rebased")
	p.allowed("git worktree add .worktrees/fix -b fix && cd .worktrees/fix && echo three > three && git add -A && git commit -m three", "1 file changed")
	p.approved("git worktree add ../beside -b beside", "HEAD is now at")
	p.allowed("cd ../beside && echo four > four && git add -A && git commit -m four", "1 file changed")
	if got := p.Shell("git fsck --no-dangling --no-progress; git log --format=%s fix; git status --short | grep -v -e .worktrees -e .env.local || true"); got != "three\nmore\none\ntwo\nstart\n" {
		t.Errorf("the repository is left as:\n%s", got)
	}
}

func signedCommit(t *testing.T) {
	p := newProject(t, []string{"ssh-keygen", "perl"}, nil)
	p.Write(".git/hooks/pre-commit", "#!/usr/bin/env perl\nprint open(my $key, '<', $ENV{HOME} . '/.ssh/key') ? 'key open' : 'key hidden'\n")
	p.Shell(`mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key; echo "test@example.com $(cat ~/.ssh/key.pub)" > ~/.ssh/signers
		git config --global gpg.format ssh; git config --global user.signingKey '~/.ssh/key'
		git config --global gpg.ssh.allowedSignersFile '~/.ssh/signers'; git config --global commit.gpgSign true`)
	p.allowed("git commit --allow-empty -m signed", "key hidden")
	p.Shell("git verify-commit HEAD; git switch -qc topic HEAD~; echo one > one; git add one; git commit -qnm one --no-gpg-sign")
	p.allowed("git rebase main", "Successfully rebased")
	p.Shell("git verify-commit HEAD")
}

func remoteOverHTTP(t *testing.T) {
	p, password := newProject(t, []string{"perl"}, nil), servers.NewSecret()
	remote := servers.GitOverHTTP(t, p.Bed, password)
	p.Write("~/.git-credentials", "http://me:"+password+"@"+remote.Host+"\n")
	p.Shell("git config --global credential.helper store")
	p.fetchAndPush(remote)

	// A hook gets a placeholder.
	p.Write(".git/hooks/pre-push", "#!/usr/bin/env perl\nprint `echo url=$ARGV[1] | git credential fill`\n")
	if out := p.approved("git push origin topic:other", "password="); strings.Contains(out, password) {
		t.Errorf("the password shows:\n%s", out)
	}
}

func remoteOverSSH(t *testing.T) {
	p := newProject(t, nil, nil)
	p.fetchAndPush(servers.GitOverSSH(t, p.Bed, p.Path("~/.ssh/id_ed25519")))
}

func (p *project) fetchAndPush(remote servers.Remote) {
	p.t.Helper()
	p.Shell("git remote add origin " + remote.URL)
	p.Write(".git/hooks/reference-transaction", "#!/bin/sh\ntouch hook-ran\n")
	p.allowed("git fetch origin", "origin/main")
	p.Shell("test ! -e hook-ran; rm .git/hooks/reference-transaction")
	p.allowed("git switch -c topic origin/main && git commit --allow-empty -m topic", "topic")
	p.approved("git push -u origin topic", "new branch")
	if got := p.Shell("git rev-parse --abbrev-ref topic@{upstream}; git -C " + remote.Dir + " log -1 --format=%s topic"); got != "origin/topic\ntopic\n" {
		p.t.Errorf("after the push: %s", got)
	}
	p.allowed("git pull --ff-only", "up to date")
}
