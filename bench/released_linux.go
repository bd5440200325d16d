package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// installed are the dependencies of a small, ordinary web project.
const installed = `{"private": true, "dependencies": {"express": "4.21.2", "eslint": "9.17.0", "typescript": "5.7.2", "lodash": "4.17.21"}}`

func (b *bench) releasedBinary() string { return b.root + "/bin/released" }

// released is the subject under the last release, which has a daemon and a state folder of its own.
func (b *bench) released(s *subject) *subject {
	old := *s
	old.name, old.argv = s.name+", released", append([]string{b.releasedBinary()}, s.argv[1:]...)
	old.env = append(slices.Clone(s.env), "XDG_RUNTIME_DIR="+b.root+"/run-released", "XDG_STATE_HOME="+b.root+"/state-released")
	return &old
}

// prepareInstall fills npm's cache, since there is no network once the timing begins.
func prepareInstall(root string) error {
	if err := writeFile(root+"/home/install/package.json", installed); err != nil {
		return err
	}
	cmd := exec.Command("npm", "install", "--silent", "--ignore-scripts", "--cache", root+"/home/.npm",
		"--omit-lockfile-registry-resolved=false")
	cmd.Dir = root + "/home/install"
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("npm install: %w\n%s", err, output)
	}
	registry, err := exec.Command("npm", "config", "get", "registry").Output()
	if err != nil {
		return err
	}
	if err := writeFile(root+"/home/install/.gitignore", "node_modules\n"); err != nil {
		return err
	}
	return writeFile(root+"/home/.npmrc", "registry="+strings.TrimSpace(string(registry))+"\n")
}

// installs has npm unpack from its cache, which leaves the calls on files no download to hide behind.
func (b *bench) installs() error {
	const command = "npm install --offline --no-audit --no-fund"
	inside := b.subject("in the sandbox", "install", b.binary(), "run", "--", command)
	subjects := []*subject{b.subject("outside", "install", "bash", "-c", command), inside, b.released(inside)}
	for _, s := range subjects {
		s.before = b.subject("cleaning", "install", "rm", "-rf", "node_modules")
	}
	return compare("npm install, from a full cache", b.rounds/20+1, subjects...)
}

func (b *bench) edits() error {
	edit := b.subject("run, warm daemon", "small", b.binary(), "run", "--", "echo $RANDOM >src/0/0/0.txt")
	return compare("A one-line edit", b.rounds/3+1, edit, b.released(edit), withoutDaemon(edit), b.released(withoutDaemon(edit)))
}
