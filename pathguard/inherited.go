package pathguard

import (
	"os"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
)

// Tools look for these in each folder above a project, and many stop at one that
// they find but can't open. None is a place for a credential.
const (
	inheritedNames = `package.json tsconfig.json jsconfig.json deno.json biome.json pnpm-workspace.yaml lerna.json go.work Cargo.toml
		pyproject.toml setup.cfg tox.ini pytest.ini mypy.ini .mypy.ini ruff.toml .ruff.toml .flake8 .pylintrc .isort.cfg .pydistutils.cfg
		rustfmt.toml .rustfmt.toml clippy.toml .clippy.toml rust-toolchain rust-toolchain.toml .clang-format .clang-tidy .shellcheckrc
		.rspec .rubocop.yml .swiftformat .swiftlint.yml .browserslistrc .gdbinit .sqliterc .jq global.json Directory.Build.props
		.editorconfig .gitignore .ignore .tool-versions .nvmrc .node-version .python-version .ruby-version .java-version`
	inheritedStems = ".prettierrc .prettierignore .eslintrc .babelrc .stylelintrc .postcssrc .markdownlint .markdownlintrc .yamllint .golangci"
)

func isInherited(name string) bool {
	if dot := strings.IndexByte(name[1:], '.'); dot >= 0 && name[0] == '.' && listed(inheritedStems, name[:dot+1]) {
		return true
	}
	return listed(inheritedNames, name) || listed(inheritedStems, name)
}

// inheritedSettings lists those between the workspace and the home folder. They
// keep their zone, so a command that names one is judged as for any file outside.
func (g *Guard) inheritedSettings() (paths []string) {
	dir := parentOf(g.workspace)
	if !beneath.Is(dir, g.home) {
		dir = g.home
	}
	for ; beneath.Is(dir, g.home) && dir != ""; dir = parentOf(dir) {
		for _, entry := range list(dir).entries {
			if entry.kind == os.ModeDir || !isInherited(entry.name) {
				continue
			}
			path, trusted := g.resolveFixed(dir + "/" + entry.name)
			if !trusted {
				continue
			}
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && g.Classify(effect.Read, path, false) == effect.Outside {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// resolveFixed trusts no path that passes a link which a command could have made.
func (g *Guard) resolveFixed(path string) (resolved string, trusted bool) {
	trusted = true
	resolved, err := walk("", path, true, func(step string) (string, error) {
		target, err := readLink(step)
		trusted = trusted && (target == "" || !g.changeable(step))
		return target, err
	})
	return resolved, trusted && err == nil
}
