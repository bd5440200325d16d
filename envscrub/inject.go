package envscrub

import "strings"

// Injects reports whether setting the variable can make a program load or run
// code that its command line doesn't show: LD_PRELOAD, BASH_ENV, NODE_OPTIONS,
// GIT_SSH_COMMAND, PAGER and their kin.
//
// The module paths of interpreters, such as PYTHONPATH, are not among them.
func Injects(name string) bool {
	if steersShell(name) || namesViewer(name) || holdsRuntimeOptions(name) ||
		hasAnyPrefix(name, "LD_", "DYLD_", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_") {
		return true
	}
	switch name {
	case "GCONV_PATH", "GLIBC_TUNABLES", "OPENSSL_CONF", "OPENSSL_ENGINES", "OPENSSL_MODULES", "ZDOTDIR",
		"PYTHONSTARTUP", "PYTHONINSPECT", "PYTHONBREAKPOINT", "PYTHONWARNINGS", "PERL5OPT", "PERL5DB", "RUBYOPT",
		"LUA_INIT", "PHP_INI_SCAN_DIR", "PHPRC", "DOTNET_STARTUP_HOOKS", "NODE_REPL_EXTERNAL_MODULE",
		"GIT_SSH", "GIT_SSH_COMMAND", "GIT_ASKPASS", "GIT_PROXY_COMMAND", "GIT_EXTERNAL_DIFF", "GIT_EXEC_PATH",
		"GIT_TEMPLATE_DIR", "GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS", "GIT_ALLOW_PROTOCOL",
		"SSH_ASKPASS", "SUDO_ASKPASS", "RSYNC_RSH", "RSYNC_CONNECT_PROG", "BROWSER", "GH_BROWSER",
		"LESSOPEN", "LESSCLOSE", "MANOPT", "TAR_OPTIONS", "ZIPOPT", "RIPGREP_CONFIG_PATH", "VIMINIT", "EXINIT",
		"MAKEFILES", "GOAUTH":
		return true
	}
	switch strings.ToLower(name) {
	case "npm_config_script_shell", "npm_config_shell", "npm_config_node_options", "npm_config_git", "npm_config_editor":
		return true
	}
	return false
}

// steersShell reports whether the variable makes bash do something other than
// what the judged text says.
func steersShell(name string) bool {
	switch name {
	case "BASH_ENV", "ENV", "SHELLOPTS", "BASHOPTS", "IFS", "CDPATH", "GLOBIGNORE", "EXECIGNORE", "PS0", "PS4",
		"PROMPT_COMMAND", "POSIXLY_CORRECT", "BASH_COMPAT", "BASH_XTRACEFD", "BASH_LOADABLES_PATH":
		return true
	}
	return strings.HasPrefix(name, "BASH_FUNC_")
}

func namesViewer(name string) bool {
	switch name {
	case "PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "AWS_PAGER", "SYSTEMD_PAGER", "PSQL_PAGER", "BAT_PAGER",
		"EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GH_EDITOR", "KUBE_EDITOR":
		return true
	}
	return false
}

func holdsRuntimeOptions(name string) bool {
	switch name {
	case "NODE_OPTIONS", "JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS", "JDK_JAVA_OPTIONS":
		return true
	}
	return false
}

// isInert reports whether a variable that could inject code has one of the
// everyday values that don't. Agents set GIT_EDITOR=true so that git never
// waits, and large builds fail without their heap size.
func isInert(name, value string) bool {
	if namesViewer(name) {
		switch value {
		case "", ":", "true", "cat", "less", "more", "vi", "vim", "nvim", "nano":
			return true
		}
		return false
	}
	if !holdsRuntimeOptions(name) {
		return false
	}
	for option := range strings.FieldsSeq(value) {
		if !hasAnyPrefix(option, "--max-old-space-size=", "--max_old_space_size=", "--max-semi-space-size=",
			"--no-warnings", "--no-deprecation", "--enable-source-maps", "--dns-result-order=",
			"--openssl-legacy-provider", "--use-openssl-ca", "--use-system-ca", "--experimental-vm-modules",
			"-Xmx", "-Xms", "-Xss", "-XX:MaxRAMPercentage=", "-XX:MaxMetaspaceSize=",
			"-Dfile.encoding=", "-Duser.language=", "-Duser.country=", "-Duser.timezone=", "-Djava.awt.headless=") {
			return false
		}
	}
	return true
}
