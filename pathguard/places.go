package pathguard

const systemFolders = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /proc /sys /nix /gnu/store /snap
	/home/linuxbrew/.linuxbrew /run/current-system /run/systemd/resolve /run/opengl-driver /var/lib/dpkg /var/lib/apt
	/var/lib/rpm /var/lib/ca-certificates /var/cache /var/log /System /Library /Applications /private/etc /private/var/db/timezone
	/private/var/select /private/var/log`

const tempFolders = `/tmp /var/tmp /dev/shm /private/tmp /private/var/tmp /private/var/folders`

// A place is a folder that some tool keeps, and what lies in it. Its lists hold
// names below the folder, split by spaces; "." is the folder itself.
//
// Landlock can't hide a file inside a folder that it grants. So where a tool
// keeps a token beside its cache, the lists name the parts and not the whole.
type place struct {
	// at lists the usual locations. They start with /, ~, or an XDG folder:
	// $config, $cache, $data, $state or $runtime.
	at string
	// moved lists variables that name other locations.
	moved string
	// program, if it is on PATH, makes the caches count before they exist.
	program string

	system, cache, keystore, control, protected string
}

var toolchains = [...]place{
	{at: "~/go", moved: "GOPATH", program: "go", system: "bin", cache: "pkg/mod pkg/sumdb"},
	{at: "$cache/go-build", moved: "GOCACHE GOMODCACHE", program: "go", cache: "."},
	{at: "$cache/golangci-lint", moved: "GOLANGCI_LINT_CACHE", program: "golangci-lint", cache: "."},
	{at: "$cache/staticcheck", moved: "STATICCHECK_CACHE", program: "staticcheck", cache: "."},
	{at: "$config/go ~/sdk ~/.gvm ~/.goenv", moved: "GOROOT GOBIN GOENV GOENV_ROOT GVM_ROOT", system: "."},

	{at: "~/.cargo", moved: "CARGO_HOME", program: "cargo", system: "bin env config config.toml .crates.toml .crates2.json",
		cache: "registry git", keystore: "credentials credentials.toml"},
	{at: "~/.cargo", moved: "CARGO_HOME", cache: ".package-cache .package-cache-mutate .global-cache advisory-db advisory-dbs"},
	{at: "~/.rustup", moved: "RUSTUP_HOME", system: "."},
	{moved: "CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR", program: "cargo", cache: "."},

	{at: "~/.npm", moved: "npm_config_cache NPM_CONFIG_CACHE", program: "npm", cache: "."},
	{at: "$cache/node-gyp", program: "npm", cache: "."},
	{at: "$cache/node/corepack", moved: "COREPACK_HOME", program: "corepack", cache: "."},
	{at: "$data/pnpm ~/Library/pnpm", moved: "PNPM_HOME", program: "pnpm", system: ".", cache: "store"},
	{at: "$cache/pnpm $state/pnpm", moved: "npm_config_store_dir", program: "pnpm", cache: "."},
	{at: "$cache/yarn ~/.yarn/berry", moved: "YARN_CACHE_FOLDER YARN_GLOBAL_FOLDER", program: "yarn", cache: "."},
	{at: "~/.bun", moved: "BUN_INSTALL", program: "bun", system: ".", cache: "install/cache"},
	{at: "$cache/deno", moved: "DENO_DIR", program: "deno", cache: "."},
	{at: "~/.nvm $config/nvm ~/.fnm $data/fnm $state/fnm_multishells $runtime/fnm_multishells ~/.volta ~/.nodenv ~/.deno ~/.npm-global ~/.npm-packages ~/.yarn/bin $config/yarn/global",
		moved: "NVM_DIR FNM_DIR VOLTA_HOME NODENV_ROOT DENO_INSTALL NODE_PATH", system: "."},
	{moved: "N_PREFIX npm_config_prefix NPM_CONFIG_PREFIX", system: "bin lib include n"},

	{at: "$cache/pip", moved: "PIP_CACHE_DIR", program: "pip", cache: "."},
	{at: "$cache/uv", moved: "UV_CACHE_DIR", program: "uv", cache: "."},
	{at: "$cache/pypoetry", moved: "POETRY_CACHE_DIR", program: "poetry", cache: "."},
	{at: "$cache/pipenv $data/virtualenvs", moved: "PIPENV_CACHE_DIR", program: "pipenv", cache: "."},
	{at: "$cache/pdm", moved: "PDM_CACHE_DIR", program: "pdm", cache: "."},
	{at: "$cache/hatch $data/hatch", program: "hatch", cache: "."},
	{at: "$cache/pre-commit", moved: "PRE_COMMIT_HOME", program: "pre-commit", cache: "."},
	{at: "$data/uv", system: "python tools", keystore: "credentials"},
	{at: "$cache/huggingface", moved: "HF_HOME", cache: "hub datasets xet modules", keystore: "token stored_tokens"},
	{at: "~/.pyenv ~/.rye ~/.virtualenvs ~/.local/pipx $data/pipx $data/pypoetry ~/miniconda3 ~/anaconda3 ~/miniforge3 ~/mambaforge ~/micromamba ~/.conda/envs ~/.conda/pkgs ~/.pixi ~/Library/Python",
		moved: "PYENV_ROOT RYE_HOME WORKON_HOME PIPX_HOME POETRY_HOME VIRTUAL_ENV CONDA_PREFIX MAMBA_ROOT_PREFIX PIXI_HOME UV_PYTHON_INSTALL_DIR UV_TOOL_DIR", system: "."},
	{at: "~/.local", moved: "PYTHONUSERBASE", system: "bin lib include"},

	{at: "~/.m2", moved: "MAVEN_USER_HOME", program: "java", system: "toolchains.xml", cache: "repository wrapper", keystore: "settings.xml settings-security.xml"},
	{at: "~/.gradle", moved: "GRADLE_USER_HOME", program: "java", system: "init.d init.gradle init.gradle.kts",
		cache: "caches wrapper daemon native jdks notifications workers .tmp", keystore: "gradle.properties"},
	{at: "~/.ivy2/cache ~/.ivy2/local ~/.sbt/boot $cache/coursier", moved: "COURSIER_CACHE", program: "sbt", cache: "."},
	{at: "~/.sdkman ~/.jenv ~/.jdks ~/.jabba ~/Android/Sdk ~/Library/Android/sdk ~/Library/Java",
		moved: "JAVA_HOME GRAALVM_HOME SDKMAN_DIR JENV_ROOT M2_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME ANDROID_SDK_ROOT ANDROID_NDK_HOME", system: "."},

	{at: "~/.gem $data/gem", moved: "GEM_HOME GEM_PATH", system: "ruby gems bin specifications extensions", cache: "specs", keystore: "credentials"},
	{at: "~/.bundle/cache", moved: "BUNDLE_USER_CACHE BUNDLE_PATH", program: "bundle", cache: "."},
	{at: "~/.rbenv ~/.rvm ~/.rubies", moved: "RBENV_ROOT rvm_path", system: "."},
	{at: "~/.composer $config/composer", moved: "COMPOSER_HOME", system: "vendor config.json", cache: "cache", keystore: "auth.json"},
	{at: "$cache/composer", moved: "COMPOSER_CACHE_DIR", program: "composer", cache: "."},
	{at: "~/.nuget/packages $data/NuGet", moved: "NUGET_PACKAGES", program: "dotnet", cache: "."},
	{at: "~/.hex", moved: "HEX_HOME", cache: "packages cache.ets", keystore: "hex.config"},
	{at: "~/.cabal $state/cabal $cache/cabal", moved: "CABAL_DIR", system: "bin", cache: "packages store logs"},
	{at: "~/.stack", moved: "STACK_ROOT", system: "programs config.yaml", cache: "pantry snapshots setup-exe-cache setup-exe-src stack.sqlite3"},
	{at: "~/.pub-cache", moved: "PUB_CACHE", system: "bin global_packages", cache: "hosted hosted-hashes git _temp", keystore: "credentials.json"},
	{at: "~/.julia", moved: "JULIA_DEPOT_PATH", system: "juliaup environments", cache: "packages artifacts compiled registries logs scratchspaces"},
	{at: "~/.conan2", moved: "CONAN_HOME", system: "profiles settings.yml global.conf remotes.json", cache: "p", keystore: "credentials.json"},
	{at: "$cache/ccache", moved: "CCACHE_DIR", program: "ccache", cache: "."},
	{at: "$cache/sccache", moved: "SCCACHE_DIR", program: "sccache", cache: "."},
	{at: "$cache/zig", moved: "ZIG_GLOBAL_CACHE_DIR", program: "zig", cache: "."},
	{at: "$cache/bazel $cache/bazelisk", program: "bazel", cache: "."},
	{at: "~/.dotnet ~/.mix ~/.ghcup ~/.opam ~/.elan ~/.juliaup ~/.swiftly ~/.nimble ~/.luarocks ~/perl5 ~/.plenv ~/.phpenv ~/.tfenv ~/fvm ~/.foundry/bin ~/.linuxbrew ~/.nix-profile ~/.asdf $data/mise ~/.proto $data/aquaproj-aqua",
		moved: "DOTNET_ROOT MIX_HOME OPAMROOT ELAN_HOME FLUTTER_ROOT VCPKG_ROOT EMSDK CUDA_HOME HOMEBREW_PREFIX ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR PROTO_HOME", system: "."},
	{at: "$cache/mise", moved: "MISE_CACHE_DIR", program: "mise", cache: "."},
	{at: "$state/mise", system: "."},

	{at: "$cache", cache: `gopls goimports typescript ms-playwright Cypress puppeteer electron prisma turbo biome black pylint ruff jedi
		virtualenv matplotlib fontconfig torch pyright-python rattler rubocop_cache clangd vcpkg dune rebar3 org.swift.swiftpm clang CocoaPods Yarn`},
	{at: "~", cache: ".pnpm-store .node-gyp .ccache .konan .terraform.d/plugin-cache Library/Developer/Xcode/DerivedData"},
	{moved: "PLAYWRIGHT_BROWSERS_PATH CYPRESS_CACHE_FOLDER PUPPETEER_CACHE_DIR BUN_INSTALL_CACHE_DIR RUFF_CACHE_DIR MYPY_CACHE_DIR TF_PLUGIN_CACHE_DIR", cache: "."},

	// Settings that everyday tools read, and that hold no credential.
	{at: "~", system: `.gitconfig .gitignore .gitignore_global .gitattributes .gitmessage .editorconfig .ignore .rgignore .ripgreprc .inputrc
		.terminfo .tool-versions .asdfrc .nvmrc .node-version .python-version .ruby-version .java-version .pip/pip.conf .fonts`},
	{at: "$config", system: "git/config git/ignore git/attributes git/allowed_signers pip/pip.conf uv/uv.toml pypoetry/config.toml mise ruff fd bat ripgrep fontconfig " +
		"rustfmt mypy flake8 pylintrc black yamllint shellcheckrc rubocop rspec ccache clangd matplotlib gdb"},
	{at: "$data", system: "fonts man"},
	{moved: "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO RIPGREP_CONFIG_PATH", system: "."},
}

var keystores = [...]place{
	{at: "~", keystore: `.ssh .gnupg .aws .azure .kube .docker .oci .gsutil .boto .s3cfg .netrc .authinfo .authinfo.gpg .git-credentials
		.git-credential-cache .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf .mylogin.cnf .vault-token .password-store .pki .terraformrc
		.terraform.d/credentials.tfrc.json .pulumi/credentials.json .bundle/config .nuget/NuGet .sbt/.credentials .ivy2/.credentials
		.fly/config.yml .wrangler/config .databrickscfg .snowflake .snowsql .kaggle .sentryclirc .1password .minikube .foundry/keystores
		.ethereum/keystore .bitcoin .electrum .mozilla .thunderbird .mcp-auth`},
	{at: "$config", keystore: `gh hub glab-cli gcloud doctl hcloud op Bitwarden rclone sops age git/credentials containers/auth.json
		helm/registry helm/repositories.yaml pypoetry/auth.toml pnpm/rc pnpm/auth.ini configstore netlify .wrangler stripe argocd github-copilot solana
		google-chrome chromium BraveSoftware microsoft-edge`},
	{at: "$data", keystore: "keyrings kwalletd python_keyring gopass com.vercel.cli"},
	{at: "$cache", keystore: "git/credential"},
	{at: "$runtime", keystore: "keyring gnupg gcr containers/auth.json"},
	{at: "~/Library", keystore: "Keychains Cookies Safari"},
	{at: "/etc", keystore: `shadow shadow- gshadow gshadow- master.passwd krb5.keytab ssl/private pki/tls/private wireguard
		ssh/ssh_host_rsa_key ssh/ssh_host_ecdsa_key ssh/ssh_host_ed25519_key NetworkManager/system-connections kubernetes rancher`},
	{at: "/run/secrets /run/credentials /Library/Keychains", keystore: "."},
	{moved: `GNUPGHOME AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CONFIG_DIR CLOUDSDK_CONFIG
		GOOGLE_APPLICATION_CREDENTIALS KUBECONFIG DOCKER_CONFIG REGISTRY_AUTH_FILE GH_CONFIG_DIR GLAB_CONFIG_DIR NETRC PGPASSFILE
		PASSWORD_STORE_DIR SOPS_AGE_KEY_FILE NPM_CONFIG_USERCONFIG npm_config_userconfig TF_CLI_CONFIG_FILE`, keystore: "."},
}

// applicationSupport holds macOS's credential stores, whose names have spaces.
var applicationSupport = [...]string{
	"Google/Chrome", "Chromium", "Firefox", "BraveSoftware", "Microsoft Edge", "Arc", "1Password", "Bitwarden",
	"Bitwarden CLI", "com.vercel.cli", "doctl", "sops", "pypoetry/auth.toml",
}

var agents = [...]place{
	{at: "~/.claude", moved: "CLAUDE_CONFIG_DIR", system: "skills plugins commands agents rules CLAUDE.md", keystore: ".credentials.json",
		control:   "settings.json settings.local.json hooks .claude.json plugins",
		protected: "shell-snapshots session-env"},
	{at: "~/.codex", moved: "CODEX_HOME", system: "skills plugins prompts AGENTS.md", keystore: "auth.json .credentials.json",
		control: "config.toml hooks.json hooks rules managed_config.toml requirements.toml plugins"},
	{at: "~/.gemini", system: geminiReadable, keystore: geminiKeys, control: geminiSettings},
	{at: "~/.copilot", moved: "COPILOT_HOME", system: "skills agents installed-plugins",
		control: "hooks settings.json config.json permissions-config.json mcp-config.json installed-plugins"},
	{at: "$config/opencode ~/.opencode", moved: "OPENCODE_CONFIG_DIR", system: "skill skills command commands AGENTS.md",
		control: "plugin plugins opencode.json opencode.jsonc config.json agent agents tool tools"},
	{at: "$data/opencode", keystore: "auth.json mcp-auth.json"},
	{at: "~/.cursor $config/cursor", moved: "CURSOR_CONFIG_DIR", system: "skills skills-cursor plugins rules commands", keystore: "auth.json",
		control: "hooks.json hooks cli-config.json permissions.json sandbox.json mcp.json"},
	{at: "~/.agents/skills", system: "."},
	{at: "~/.claude.json /etc/claude-code /etc/codex /etc/gemini-cli /etc/github-copilot /etc/opencode /etc/cursor",
		moved: "OPENCODE_CONFIG GEMINI_CLI_SYSTEM_SETTINGS_PATH GEMINI_CLI_SYSTEM_DEFAULTS_PATH GEMINI_CLI_TRUSTED_FOLDERS_PATH", control: "."},
	{at: "~", protected: `.bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin
		Library/LaunchAgents`},
	{at: "$config", protected: "fish autostart systemd/user environment.d direnv"},
}

// GEMINI_CLI_HOME names the folder above .gemini, so these serve two places.
const (
	geminiReadable = "skills extensions commands GEMINI.md"
	geminiKeys     = "oauth_creds.json mcp-oauth-tokens.json .env"
	geminiSettings = "settings.json policies hooks trustedFolders.json trusted_hooks.json extensions"
)
