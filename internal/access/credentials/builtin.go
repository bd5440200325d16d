package credentials

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/access/registries"
	"github.com/gatekeeper/gatekeeper/internal/access/yamlfile"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// lendDescribed lends each tool's part of a bundle. A package manager's bundle
// also gets its settings files whole, from package registries.
func (l *lender) lendDescribed(name string) (known bool, err error) {
	netrc := false
	for _, c := range tools.Of(l.Tools).Credentials {
		if c.Name != name {
			continue
		}
		if known = true; !c.Own && IsInjected(l.Injected, name) && slices.ContainsFunc(tools.Of(l.Tools).Registries,
			func(r tools.Registry) bool { return r.Name == name }) {
			continue // package registries gives the placeholders
		}
		netrc = netrc || c.Netrc
		l.Name(l.valuesIn(c.Config, c.HostKeys...)...)
		l.nameURLs(l.valuesIn(c.Config, c.URLKeys...)...)
		for _, variable := range c.URLEnv {
			l.nameURLs(l.user.Getenv(variable))
		}
		bundle := Bundle{Env: c.Env, Files: c.Files, Folders: c.Folders, Socket: c.Socket, Hosts: c.Hosts}
		if c.Own {
			l.lendOwn(bundle)
			continue
		}
		l.lendFiles(bundle)
		l.Lease.Hosts = append(l.Lease.Hosts, c.Hosts...)
		l.Variables(c.Env...)
	}
	// A settings file that holds a login needs no credential table to be lent.
	for _, file := range tools.Of(l.Tools).Settings {
		known = known || file.Credential == name
	}
	if netrc {
		err = l.lendNetrc()
	}
	return known, err
}

// lendKubernetes lends the user's kubeconfig, with the clusters and files that it
// names and the cloud bundle that its login plugin needs.
func (l *lender) lendKubernetes(ctx context.Context) error {
	for _, config := range filepath.SplitList(l.user.FirstPath("$KUBECONFIG", "~/.kube/config")) {
		l.Files(config)
		text := l.user.ReadFile(l.user.Path(config))
		l.nameURLs(yamlValues(text, "server")...)
		for _, file := range yamlValues(text, "certificate-authority", "client-certificate", "client-key", "tokenFile") {
			if !filepath.IsAbs(file) {
				file = filepath.Join(filepath.Dir(config), file)
			}
			l.Files(file)
		}
		for _, plugin := range yamlValues(text, "command") {
			for _, cloud := range tools.Of(l.Tools).Credentials {
				if !slices.Contains(cloud.KubePlugins, filepath.Base(plugin)) {
					continue
				}
				if err := l.lend(ctx, cloud.Name); err != nil {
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

func yamlValues(text string, keys ...string) []string {
	return yamlfile.Values(text, func(key string) bool { return slices.Contains(keys, key) })
}

// valuesIn returns what one of the user's INI or YAML files gives for the keys, at any depth.
func (l *lender) valuesIn(file string, keys ...string) (values []string) {
	if len(keys) == 0 {
		return nil
	}
	path := l.user.Path(file)
	if yamlfile.IsNamed(path) {
		return yamlValues(l.user.ReadFile(path), keys...)
	}
	for line := range strings.Lines(l.user.ReadFile(path)) {
		for _, key := range keys {
			rest, ok := strings.CutPrefix(strings.TrimLeft(line, " \t\""), key)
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
