package credentials

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/access/registries"
)

// builtIn describes the bundles that are plain variables and files. A package
// manager's bundle also gets its settings files whole, from package registries.
func (l *lender) builtIn(name string) (Bundle, bool) {
	first := l.user.FirstPath
	switch name {
	case "npm":
		return Bundle{Env: []string{"NPM_TOKEN", "NODE_AUTH_TOKEN", "npm_config_*", "NPM_CONFIG_*", "YARN_NPM_*", "COREPACK_NPM_*", "BUN_AUTH_TOKEN"}}, true
	case "pypi":
		l.nameURLs(l.valuesIn("~/.pypirc", "repository")...)
		l.nameURLs(l.user.Getenv("TWINE_REPOSITORY_URL"), l.user.Getenv("UV_PUBLISH_URL"))
		return Bundle{
			Env: []string{"TWINE_*", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX*", "UV_*_INDEX*", "UV_PUBLISH_*",
				"POETRY_PYPI_TOKEN_*", "POETRY_HTTP_BASIC_*", "HATCH_INDEX_*", "FLIT_*"},
			Files: []string{"~/.pypirc", "$XDG_CONFIG_HOME/pypoetry/auth.toml"},
			Hosts: []string{"upload.pypi.org:443", "test.pypi.org:443"},
		}, true
	case "cargo":
		home := first("$CARGO_HOME", "~/.cargo")
		return Bundle{
			Env:   []string{"CARGO_REGISTRY_TOKEN", "CARGO_REGISTRIES_*"},
			Files: []string{home + "/credentials.toml", home + "/credentials"},
			Hosts: []string{"crates.io:443"},
		}, true
	case "rubygems":
		return Bundle{Env: []string{"GEM_HOST_*", "RUBYGEMS_*", "BUNDLE_*"}, Files: []string{"~/.gem/credentials", "~/.local/share/gem/credentials"}}, true
	case "go":
		return Bundle{Env: []string{"GOPROXY"}}, true
	case "maven":
		return Bundle{Files: []string{"~/.m2/settings-security.xml"}}, true
	case "gradle":
		return Bundle{Env: []string{"ORG_GRADLE_PROJECT_*"}}, true
	case "glab":
		config := first("$GLAB_CONFIG_DIR", "$XDG_CONFIG_HOME/glab-cli")
		l.Name(l.valuesIn(config+"/config.yml", "api_host")...)
		return Bundle{Env: []string{"GITLAB_*", "GLAB_*"}, Files: []string{config}, Hosts: []string{"gitlab.com:443"}}, true
	case "docker":
		return Bundle{
			Env:   []string{"DOCKER_CONFIG", "REGISTRY_AUTH_FILE"},
			Files: []string{first("$DOCKER_CONFIG/config.json", "~/.docker/config.json"), first("$REGISTRY_AUTH_FILE", "$XDG_CONFIG_HOME/containers/auth.json")},
			Hosts: []string{"*.docker.io:443", "*.docker.com:443"},
		}, true
	case "aws":
		l.nameURLs(append(l.valuesIn(first("$AWS_CONFIG_FILE", "~/.aws/config"), "endpoint_url"), l.user.Getenv("AWS_ENDPOINT_URL"))...)
		return Bundle{
			Env:     []string{"AWS_*"},
			Files:   []string{"~/.aws", "$AWS_CONFIG_FILE", "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_WEB_IDENTITY_TOKEN_FILE"},
			Folders: []string{"~/.aws/sso/cache", "~/.aws/cli/cache"},
			Hosts:   []string{"*.amazonaws.com:443", "*.amazonaws.com.cn:443", "*.api.aws:443"},
		}, true
	case "gcloud":
		return Bundle{
			Env:     []string{"CLOUDSDK_*", "GOOGLE_*", "GCLOUD_PROJECT"},
			Files:   []string{"$GOOGLE_APPLICATION_CREDENTIALS", "~/.boto"},
			Folders: []string{first("$CLOUDSDK_CONFIG", "~/.config/gcloud")},
			Hosts:   []string{"*.googleapis.com:443", "accounts.google.com:443"},
		}, true
	case "azure":
		return Bundle{
			Env:     []string{"AZURE_*", "ARM_*"},
			Folders: []string{first("$AZURE_CONFIG_DIR", "~/.azure")},
			Hosts:   []string{"*.azure.com:443", "*.azure.net:443", "*.windows.net:443", "login.microsoftonline.com:443", "graph.microsoft.com:443"},
		}, true
	case "terraform":
		return Bundle{
			Env:   []string{"TF_TOKEN_*", "TF_VAR_*", "TF_CLOUD_*", "TF_WORKSPACE", "TF_CLI_CONFIG_FILE", "TFE_*"},
			Files: []string{first("$TF_CLI_CONFIG_FILE", "~/.terraformrc"), "~/.tofurc", "~/.terraform.d"},
			Hosts: []string{"*.terraform.io:443", "releases.hashicorp.com:443", "registry.opentofu.org:443"},
		}, true
	}
	return Bundle{}, false
}

// lendKubernetes lends the user's kubeconfig, with the clusters and files that it
// names and the cloud bundle that its login plugin needs.
func (l *lender) lendKubernetes(ctx context.Context) error {
	l.Variables("KUBECONFIG", "HELM_*")
	l.Folders("~/.kube/cache")
	for _, config := range filepath.SplitList(l.user.FirstPath("$KUBECONFIG", "~/.kube/config")) {
		l.Files(config)
		l.nameURLs(l.valuesIn(config, "server")...)
		for _, file := range l.valuesIn(config, "certificate-authority", "client-certificate", "client-key", "tokenFile") {
			if !filepath.IsAbs(file) {
				file = filepath.Join(filepath.Dir(config), file)
			}
			l.Files(file)
		}
		for _, plugin := range l.valuesIn(config, "command") {
			clouds := map[string]string{"aws": "aws", "aws-iam-authenticator": "aws", "gke-gcloud-auth-plugin": "gcloud", "kubelogin": "azure"}
			if cloud := clouds[filepath.Base(plugin)]; cloud != "" {
				if err := l.lend(ctx, cloud); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (l *lender) nameURLs(urls ...string) {
	for _, address := range urls {
		if host := registries.HostOf(address); host != "" {
			l.Name(host)
		}
	}
}

// valuesIn returns what one of the user's INI or YAML files gives for the keys, at any depth.
func (l *lender) valuesIn(file string, keys ...string) (values []string) {
	for line := range strings.Lines(l.user.ReadFile(l.user.Path(file))) {
		for _, key := range keys {
			rest, ok := strings.CutPrefix(strings.TrimLeft(line, "- \t\""), key)
			if rest = strings.TrimLeft(rest, " \t\""); !ok || rest == "" || rest[0] != ':' && rest[0] != '=' {
				continue
			}
			rest, _, _ = strings.Cut(rest[1:], " #")
			if value := strings.Trim(rest, " \t\r\n\"',"); value != "" {
				values = append(values, value)
			}
		}
	}
	return values
}
