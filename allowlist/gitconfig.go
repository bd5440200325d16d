package allowlist

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

func (in *invocation) loadGitSettings(g *gitContext) {
	env := in.site.Env
	for _, v := range in.env {
		if strings.HasPrefix(v.Name, "GIT_CONFIG") || v.Name == "HOME" || v.Name == "XDG_CONFIG_HOME" {
			env = append(slices.Clip(env), v.Name+"="+concrete(v.Value.Text))
			g.unsettled = g.unsettled || opaque(v.Value) && !strings.HasPrefix(v.Name, "GIT_CONFIG_VALUE_")
		}
	}
	config, err := g.repo.Config(env)
	if err != nil {
		g.unsettled = true
	}
	if len(in.files.changed) > 0 && config != nil {
		g.unsettled = g.unsettled || slices.ContainsFunc(config.Sources(), func(source gitrepo.Source) bool { return in.files.touched(source.File) })
	}
	g.settings = append(slices.Clip(config.Entries()), in.gitFlagSettings()...)
}

// gitFlagSettings returns the settings of -c and --config-env.
func (in *invocation) gitFlagSettings() (settings []gitrepo.Entry) {
	for _, flag := range in.flags {
		fromEnv := flag.spec.names[0] == "--config-env"
		isSetting := fromEnv || flag.spec.names[0] == "-c" && flag.spec == in.tables[0].flags["-c"] || slices.Contains(flag.spec.names, "--config")
		if !isSetting || len(flag.values) == 0 || in.command.Name[0] != "git" {
			continue
		}
		key, value, hasValue := strings.Cut(plain(flag.values[0]), "=")
		if fromEnv {
			if value, hasValue = in.variable(&Site{}, value); !hasValue {
				value = anything
			}
		} else if !hasValue {
			value = "true"
		}
		settings = append(settings, gitrepo.Entry{Key: gitrepo.CanonicalKey(key), Value: value, Scope: gitrepo.Command})
	}
	return settings
}

// gitChildEnv is the environment through which git hands its options to the git of an alias.
func (in *invocation) gitChildEnv() []shellparse.Variable {
	env := slices.Clip(in.env)
	set := func(name, value string) {
		env = append(env, shellparse.Variable{Name: name, Value: shellparse.NewWord(value)})
	}
	count := 0
	for _, entry := range in.gitContext().settings {
		if entry.Scope == gitrepo.Command {
			set("GIT_CONFIG_KEY_"+strconv.Itoa(count), entry.Key)
			set("GIT_CONFIG_VALUE_"+strconv.Itoa(count), entry.Value)
			count++
		}
	}
	if count > 0 {
		set("GIT_CONFIG_COUNT", strconv.Itoa(count))
	}
	for flag, name := range map[string]string{"--git-dir": "GIT_DIR", "--work-tree": "GIT_WORK_TREE"} {
		for _, value := range in.values(flag) {
			set(name, value.Text)
		}
	}
	return env
}

// checkGitSettings judges the settings that the line itself gives git.
func (in *invocation) checkGitSettings() {
	if len(in.env) == 0 && !in.given("-c", "--config-env", "--config") {
		return
	}
	g := in.gitContext()
	for _, v := range in.env {
		switch v.Name {
		case "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "HOME", "XDG_CONFIG_HOME", "GIT_COMMON_DIR":
			if inherited := environ.Get(in.site.Env, v.Name); v.Value.Text != "/dev/null" && v.Value.Text != inherited {
				in.projectCode("the git settings that "+v.Name+" names", v.Value)
			}
		case "GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT":
			if g.unsettled {
				in.unknownWord(part(v.Value, v.Name), "is given settings that can't be read")
			}
		}
	}
	for _, entry := range g.settings {
		if entry.Scope != gitrepo.Command {
			continue
		}
		value := shellparse.NewWord(strings.TrimPrefix(entry.Value, "!"))
		switch {
		case strings.Contains(entry.Key, anything), strings.HasPrefix(entry.Key, "include"), strings.HasPrefix(entry.Key, "protocol.ext"), entry.Key == "protocol.allow":
			in.unknownWord(shellparse.NewWord(entry.Key), "is given a setting that can change what it runs")
		case widensPush(entry.Key) && slices.Contains(in.command.Name, "push"):
			in.unknownWord(shellparse.NewWord(entry.Key), "is given a setting that changes what it pushes")
		case entry.Key == "core.worktree":
			g.root = value
		case entry.Key == "core.hookspath" && entry.Value != "/dev/null":
			in.projectCode("git hooks in "+in.show(value), word{})
		case namesProgram(entry) && in.firstOpening("-c "+entry.Key+"="+entry.Value):
			in.configuredCommand(value, entry.Key)
		}
	}
}

func widensPush(key string) bool {
	name := path.Ext(key)
	return strings.HasPrefix(key, "remote.") && (name == ".mirror" || name == ".push") ||
		slices.Contains([]string{"push.default", "push.followtags", "push.recursesubmodules"}, key)
}

// namesProgram reports whether a setting makes git run a command.
func namesProgram(entry gitrepo.Entry) bool {
	if slices.Contains([]string{"", "true", "false", "cat", "less", ":", "0", "1"}, entry.Value) {
		return false
	}
	section, _, _ := strings.Cut(entry.Key, ".")
	switch entry.Key[strings.LastIndexByte(entry.Key, '.')+1:] {
	case "pager", "editor", "sshcommand", "askpass", "fsmonitor", "gitproxy", "external", "textconv", "command", "cmd", "driver", "clean",
		"smudge", "process", "program", "uploadpack", "receivepack", "packobjectshook", "difffilter", "alternaterefscommand", "defaultkeycommand":
		return section != "alias"
	case "helper":
		return section == "credential"
	case "update":
		return section == "submodule" && strings.HasPrefix(entry.Value, "!")
	}
	return section == "pager"
}

// repositoryPrograms marks git as project code where the repository's own settings name filters and the like.
func (in *invocation) repositoryPrograms() {
	for _, entry := range in.gitContext().settings {
		section, _, _ := strings.Cut(entry.Key, ".")
		live := section == "filter" || section == "diff" || section == "merge" || section == "hook" || entry.Key == "core.fsmonitor"
		if live && (entry.Scope == gitrepo.Local || entry.Scope == gitrepo.Worktree) && namesProgram(entry) && !strings.HasPrefix(entry.Value, "git-lfs ") {
			in.projectCode("the repository's "+entry.Key, word{})
		}
	}
}

// gitConfig tells reading a setting from writing one.
func (in *invocation) gitConfig() {
	writes := len(in.command.Name) > 2 || in.stray != nil && !in.given("--get", "--get-all", "--get-regexp", "--list") ||
		in.given("--unset", "--unset-all", "--add", "--replace-all", "--remove-section", "--rename-section", "--edit") ||
		len(in.operands) > 1 && !in.given("--get", "--get-all", "--get-regexp", "--get-urlmatch", "--get-color", "--get-colorbool")
	kind := effect.Read
	if writes {
		kind = effect.Write
	}
	g := in.gitContext()
	switch files := in.values("--file"); {
	case len(files) > 0:
		in.touch(kind, files[len(files)-1], false)
	case !writes:
	case in.given("--global"):
		in.touch(kind, shellparse.NewWord(in.expandHome("~/.gitconfig")), false)
	case in.given("--system"):
		in.touch(kind, shellparse.NewWord("/etc/gitconfig"), false)
	case len(in.operands) > 0 && isHarmlessGitKey(in.operands[0].Text) && in.stray == nil && !in.given("--remove-section", "--rename-section", "--edit"):
		in.touch(kind, g.root, false)
		in.addDeed("git-config", "", word{})
	default:
		in.touch(kind, in.gitConfigFile(), false)
	}
}

func (in *invocation) gitConfigFile() word {
	if g := in.gitContext(); g.repo != nil {
		return shellparse.NewWord(path.Join(g.repo.CommonDir, "config"))
	}
	return part(word{}, in.git.root.Text+"/.git/config")
}

func isHarmlessGitKey(key string) bool {
	key = gitrepo.CanonicalKey(key)
	name := key[strings.LastIndexByte(key, '.')+1:]
	return gitrepo.IsPreference(key) || strings.HasPrefix(key, "branch.") && (name == "merge" || name == "rebase" || name == "description")
}
