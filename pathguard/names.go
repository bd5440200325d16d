package pathguard

import (
	"bytes"
	"os"
	"path"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
)

// A projectFile is guarded by its name, in whatever folder it lies. Where dir is
// set, the file lies in a folder of that name.
type projectFile struct {
	dir, name string
	zone      effect.Zone
}

var projectFiles = [...]projectFile{
	{"", locations.ProjectPolicy, effect.Control},
	{".claude", "settings.json", effect.Control},
	{".claude", "settings.local.json", effect.Control},
	{".claude", "hooks", effect.Control},
	{".codex", "config.toml", effect.Control},
	{".codex", "hooks.json", effect.Control},
	{".codex", "hooks", effect.Control},
	{".codex", "rules", effect.Control},
	{".gemini", "settings.json", effect.Control},
	{".gemini", "policies", effect.Control},
	{".gemini", "hooks", effect.Control},
	{".github", "hooks", effect.Control},
	{".github", "copilot/settings.json", effect.Control},
	{".github", "copilot/settings.local.json", effect.Control},
	{".cursor", "hooks.json", effect.Control},
	{".cursor", "hooks", effect.Control},
	{".cursor", "cli.json", effect.Control},
	{".cursor", "permissions.json", effect.Control},
	{".cursor", "sandbox.json", effect.Control},
	{"", "opencode.json", effect.Control},
	{"", "opencode.jsonc", effect.Control},
	{".opencode", "opencode.json", effect.Control},
	{".opencode", "opencode.jsonc", effect.Control},
	{".opencode", "plugin", effect.Control},
	{".opencode", "plugins", effect.Control},
	{".opencode", "tool", effect.Protected},
	{".opencode", "tools", effect.Protected},
	{".opencode", "agent", effect.Protected},
	{".opencode", "agents", effect.Protected},
	{"", ".envrc", effect.Protected},
	{"", ".husky", effect.Protected},
	{"", ".mcp.json", effect.Protected},
	{".cursor", "mcp.json", effect.Protected},
	{".vscode", "mcp.json", effect.Protected},
	{".vscode", "tasks.json", effect.Protected},
	{".vscode", "settings.json", effect.Protected},
}

func (f projectFile) path() string { return path.Join(f.dir, f.name) }

// gitFiles are the names in a git folder that choose what git runs.
var gitFiles = [...]string{"hooks", "config", "config.worktree", "commondir"}

// zoneByName returns Control or Protected for a path, in lower case, that is or
// lies in a project file.
func zoneByName(folded string) (zone effect.Zone) {
	for rest := folded; rest != ""; {
		var component string
		component, rest, _ = strings.Cut(rest, "/")
		if component == "" || component[0] != '.' && !strings.HasPrefix(component, "opencode.") {
			continue
		}
		if component == ".git" && (rest == "" || steersGit(rest)) {
			zone = effect.Protected
		}
		for i := range projectFiles {
			file := &projectFiles[i]
			if file.dir == "" && file.name == component || file.dir == component && beneath.Is(rest, file.name) {
				if zone = file.zone; zone == effect.Control {
					return zone
				}
			}
		}
	}
	return zone
}

// steersGit reports whether a path inside a git folder is one of gitFiles, there
// or in the git folder of a submodule or linked worktree.
func steersGit(inside string) bool {
	nested := strings.HasPrefix(inside, "modules/") || strings.HasPrefix(inside, "worktrees/")
	for component := range strings.SplitSeq(inside, "/") {
		for _, name := range gitFiles {
			if component == name {
				return true
			}
		}
		if !nested || component == "refs" {
			break
		}
	}
	return false
}

// isAgentFolder reports whether a folder of this name is there to hold an agent's settings.
func isAgentFolder(name string) bool {
	return name == ".claude" || name == ".codex" || name == ".gemini" || name == ".cursor" || name == ".opencode"
}

// A secrecy says how far a file's name marks it as a secret.
type secrecy int

const (
	notSecret secrecy = iota
	// secretIfKey is for .pem files, most of which are public certificates.
	secretIfKey
	// secretIfUntracked is for key files: one that is committed is a test fixture.
	secretIfUntracked
	alwaysSecret
)

// secrecyOf judges a file's name, in lower case.
func secrecyOf(name string) secrecy {
	extension := path.Ext(name)
	switch {
	case name == ".env" || name == ".dev.vars" || name == ".envrc.local" || name == ".envrc.private":
		return alwaysSecret
	case strings.HasPrefix(name, ".env.") || strings.HasPrefix(name, ".env-") || strings.HasPrefix(name, ".env_") || strings.HasPrefix(name, ".dev.vars."):
		if isSample(name) || listed(".js .cjs .mjs .ts .py .rb .go .md .d", extension) {
			return notSecret
		}
		return alwaysSecret
	}
	switch name {
	case "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk",
		".netrc", ".pgpass", ".pypirc", ".git-credentials", ".htpasswd", ".vault-token", ".vault_pass", ".secrets", "kubeconfig",
		"credentials.json", "secrets.json", "secrets.yml", "secrets.yaml", "secrets.toml", "terraform.tfstate.backup":
		return secretIfUntracked
	}
	switch extension {
	case ".pem":
		if !strings.Contains(name, "priv") && (!strings.Contains(name, "key") || strings.Contains(name, "pub")) {
			return secretIfKey
		}
	case ".env", ".key", ".p12", ".pfx", ".p8", ".ppk", ".jks", ".keystore", ".kdbx", ".tfstate":
	case ".json":
		if !strings.HasPrefix(name, "client_secret") && !strings.HasPrefix(name, "service-account") &&
			!strings.HasPrefix(name, "service_account") && !strings.HasPrefix(name, "serviceaccount") {
			return notSecret
		}
	default:
		return notSecret
	}
	if isSample(name) {
		return notSecret
	}
	return secretIfUntracked
}

func isSample(name string) bool {
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '.' || r == '-' || r == '_' }) {
		if listed("example examples sample template tmpl tpl dist default defaults schema", word) {
			return true
		}
	}
	return false
}

// dependencyFolders hold other people's published files, whose keys are fixtures.
const dependencyFolders = "node_modules site-packages dist-packages vendor bower_components"

// secretByName reports whether the file at resolved is a secret. Only a name
// that looks like one costs a system call.
func secretByName(resolved, folded string, kind effect.Kind, base effect.Zone) bool {
	level := secrecyOf(folded[strings.LastIndexByte(folded, '/')+1:])
	if level == notSecret || base == effect.Cache || base == effect.System && level != alwaysSecret {
		return false
	}
	info, err := os.Stat(resolved)
	switch {
	case err == nil && info.IsDir():
		return false // .env is a common name for a Python environment
	case level == alwaysSecret:
		return true
	case filecache.Missing(err) && (kind == effect.Write || kind == effect.Delete || level == secretIfKey):
		return false
	}
	for component := range strings.SplitSeq(folded, "/") {
		if listed(dependencyFolders, component) {
			return false
		}
	}
	if tracked, _ := gitrepo.Find(parentOf(resolved)).Lookup(resolved); tracked {
		return false
	}
	if level == secretIfKey {
		content, err := filecache.Read(resolved, 1<<20)
		return err != nil || bytes.Contains(content, []byte("PRIVATE KEY"))
	}
	return true
}
