package allowlist

import (
	"path"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/shellword"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// A gitContext is the repository that a git command works on, and its settings.
type gitContext struct {
	// repo is nil outside a repository, and where the directory is unknown.
	repo *gitrepo.Repo
	// root is the folder that the command reads and writes.
	root word
	// settings is what git would see, weakest first. Unknown values hold `anything`.
	settings []gitrepo.Entry
	// unsettled is set where the settings can't all be known.
	unsettled bool
}

func (g *gitContext) get(key string) (string, bool) {
	for _, entry := range slices.Backward(g.settings) {
		if entry.Key == key {
			return entry.Value, true
		}
	}
	return "", false
}

func (g *gitContext) enabled(key string) bool {
	value, ok := g.get(key)
	return ok && !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(value))
}

func (in *invocation) gitContext() *gitContext {
	if in.git != nil {
		return in.git
	}
	g := &gitContext{root: shellparse.NewWord(".")}
	in.git = g
	if dir, ok := in.resolve(g.root, true); ok {
		g.repo, g.root = gitrepo.Find(dir), shellparse.NewWord(dir)
	} else {
		g.unsettled = true
	}
	if g.repo != nil && g.repo.WorkTree != "" {
		g.root.Text = g.repo.WorkTree
	}
	if named, ok := in.gitLocation("--git-dir", "GIT_DIR"); ok {
		in.touch(effect.Read, named, false)
		dir, resolved := in.resolve(named, true)
		if g.repo, g.unsettled = nil, !resolved; resolved {
			g.repo = gitrepo.Open(dir)
		}
		if g.repo != nil && in.site.Paths.Zone(g.repo.CommonDir) == effect.Workspace && path.Base(dir) != ".git" {
			in.projectCode("the git folder "+dir, named)
		}
	}
	if named, ok := in.gitLocation("--work-tree", "GIT_WORK_TREE"); ok {
		g.root = named
	}
	in.loadGitSettings(g)
	return g
}

func (in *invocation) gitLocation(flag, variable string) (word, bool) {
	if given := in.flag(flag); given != nil && len(given.values) > 0 && given.spec == in.tables[0].flags[flag] {
		return given.values[0], true
	}
	value, ok := in.variable(&in.site, variable)
	return shellparse.NewWord(value), ok && value != ""
}

// readGit judges the settings that the call makes, opens aliases, and reads what roles can't say.
func (in *invocation) readGit() bool {
	in.checkGitSettings()
	in.addImpliedGitFlags()
	for _, folder := range in.values("--exec-path") {
		in.unknownWord(folder, "takes its subcommands from another folder")
	}
	if len(in.tables) == 1 {
		if len(in.operands) > 0 && known(in.operands[0]) {
			in.gitAlias(in.operands[0], in.operands[1:])
		}
		return true
	}
	switch strings.Join(in.command.Name[1:], " ") {
	case "checkout":
		in.gitCheckout()
		in.gitOverwritesBranch(in.values("-B"))
	case "switch":
		in.gitOverwritesBranch(in.values("--force-create"))
	case "branch":
		if in.given("-M") && len(in.operands) > 0 && (len(in.operands) > 1 || in.gitContext().repo == nil || in.git.repo.Branch() != in.operands[0].Text) {
			in.gitOverwritesBranch(in.operands[len(in.operands)-1:])
		}
	case "fetch", "pull":
		in.gitFetch()
	case "config", "config set", "config unset":
		in.gitConfig()
	case "show", "cat-file":
		for _, object := range in.operands {
			if _, file, ok := strings.Cut(object.Text, ":"); ok {
				in.checkPathArguments([]word{part(object, file)})
			}
		}
	case "clone":
		in.gitClone()
		return true
	}
	return false
}

func (in *invocation) gitAlias(name word, args []word) {
	g := in.gitContext()
	value, ok := g.get("alias." + strings.ToLower(name.Text))
	if !ok || strings.Contains(value, anything) || g.unsettled {
		in.unknownWord(name, "has the subcommand "+shellword.Quote(name.Text)+", which is neither in its spec nor an alias that can be read")
	}
	if !ok || strings.Contains(value, anything) {
		return
	}
	// Git refuses an alias that leads back to itself.
	for outer := in.parent; outer != nil; outer = outer.Parent {
		if outer.Text == in.command.Text {
			return
		}
	}
	f := in.elsewhere(word{})
	f.env = in.gitChildEnv()
	if script, isShell := strings.CutPrefix(value, "!"); isShell {
		if len(args) > 0 {
			script += ` "$@"`
		}
		if dir, ok := in.resolve(g.root, true); ok {
			f.dir = dir
		}
		in.shellText(f, shellparse.NewWord(script), append([]word{name}, args...))
		return
	}
	words, closed := splitQuoted(shellparse.NewWord(value))
	if !closed || len(words) == 0 {
		in.unknownWord(name, "is an alias that can't be read")
		return
	}
	in.run(f, slices.Concat([]word{shellparse.NewWord("git")}, words, args))
}

// addImpliedGitFlags gives the command the flags that its other words amount to, so that rules see all spellings alike.
func (in *invocation) addImpliedGitFlags() {
	imply := func(name string, raises bool) {
		if flag := in.table().flags[name]; flag != nil && !in.given(name) {
			in.command.Flags = append(in.command.Flags, effect.Flag{Names: flag.names, Raises: raises})
		}
	}
	switch name := in.command.Name; {
	case len(name) != 2 || name[0] != "git":
	case name[1] == "push" || name[1] == "fetch" || name[1] == "pull":
		for _, refspec := range in.operands[min(1, len(in.operands)):] {
			if len(refspec.Text) > 1 && refspec.Text[0] == '+' {
				imply("--force", true)
			} else if len(refspec.Text) > 1 && refspec.Text[0] == ':' {
				imply("--delete", true)
			}
		}
	case name[1] == "branch" && (in.given("-D") || in.given("--delete") && in.given("--force")):
		imply("-D", false)
		imply("--delete", false)
		imply("--force", false)
	}
}

func (in *invocation) gitClone() {
	if len(in.operands) == 0 {
		return
	}
	in.gitURL(in.operands[0], in.operands[0].Text, false)
	target := part(in.operands[0], strings.TrimSuffix(path.Base(in.operands[0].Text), ".git"))
	if len(in.operands) > 1 {
		target = in.operands[1]
	}
	in.touch(effect.Write, target, false)
}

// doGit carries out the effects that only git's specs have.
func (in *invocation) doGit(d deed) {
	g := in.gitContext()
	switch d.verb {
	case "git-read":
		in.touch(effect.Read, g.root, false)
		in.repositoryPrograms()
	case "git-write":
		in.touch(effect.Write, g.root, false)
		in.repositoryPrograms()
		in.gitHooks("reference-transaction post-index-change")
	case "git-settings":
		in.touch(effect.Write, in.gitConfigFile(), false)
	case "git-hook":
		in.gitHooks(d.object)
	case "git-remote":
		in.gitRemotes()
	case "git-sign":
		key := "commit.gpgsign"
		if in.command.Name[len(in.command.Name)-1] == "tag" {
			key = "tag.gpgsign"
		}
		if in.given("--gpg-sign", "--sign", "--local-user") || g.enabled(key) && !in.given("--no-gpg-sign") {
			in.credential("git-signing")
		}
	}
}

// gitHooks judges the hooks that the command would run. A fetch runs with hooks off.
func (in *invocation) gitHooks(names string) {
	g := in.gitContext()
	if g.unsettled {
		in.projectCode("git hooks that can't be seen", word{})
	}
	if g.repo == nil || in.command.Name[len(in.command.Name)-1] == "fetch" {
		return
	}
	dir := in.gitHooksDir()
	for name := range strings.FieldsSeq(names) {
		hook := path.Join(dir, name)
		skipped := in.surely("--no-verify") && (name == "pre-commit" || name == "commit-msg" || name == "pre-push" || name == "pre-merge-commit" || name == "pre-rebase")
		if skipped || !isExecutable(hook) && !in.files.touched(hook) && !strings.Contains(dir, anything) {
			continue
		}
		in.projectCode("the git hook "+name, word{})
		if text, ok := in.readFile(hook); ok && isShellScript(text) && in.firstOpening(hook) {
			f := in.elsewhere(word{}).step(name)
			f.dir, f.stdin = g.root.Text, nil
			in.projectScript(f, text, []word{shellparse.NewWord(hook), unknownWords()})
		}
	}
}

// gitHooksDir must only be called inside a repository.
func (in *invocation) gitHooksDir() string {
	g := in.gitContext()
	dir := path.Join(g.repo.CommonDir, "hooks")
	if configured, ok := g.get("core.hookspath"); ok {
		if dir = in.expandHome(configured); !path.IsAbs(dir) {
			dir = path.Join(g.root.Text, dir)
		}
	}
	return dir
}
