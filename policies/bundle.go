package policies

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
)

// A bundle is a [credentials.NAME] table.
type bundle struct {
	Bundle
	name     string
	projects []string
	// binding is set on the system's bundles, which no later layer replaces.
	binding bool
	Origin
}

func bundleFields() []field[bundle] {
	return []field[bundle]{
		many("env", variableForm(), func(b *bundle) *[]string { return &b.Env }, "Variables that hold the credential."),
		many("files", pathForm(), func(b *bundle) *[]string { return &b.Files }, "Files that hold it, which the command may read."),
		many("folders", pathForm(), func(b *bundle) *[]string { return &b.Folders }, "Folders that the command may also write, to refresh a token."),
		one("socket", pathForm(), func(b *bundle) *string { return &b.Socket }, "The Unix socket of an agent that serves it."),
		many("hosts", hostForm(), func(b *bundle) *[]string { return &b.Hosts }, "The hosts that it is for."),
		one("inject", switchForm(true), func(b *bundle) *bool { return &b.Inject },
			"The variables hold placeholders, which the proxy swaps in request headers to the hosts."),
		one("dotenv", switchForm(true), func(b *bundle) *bool { return &b.Dotenv },
			"With inject: the variables are also keys of the workspace's .env files, and all project code may use them."),
		many("projects", folderForm(), func(b *bundle) *[]string { return &b.projects }, "It is only lent to workspaces in these folders."),
	}
}

func (r *reader) bundles(v *tomldoc.Value) (bundles []*bundle) {
	if !r.isTable(v) {
		return nil
	}
	for _, table := range v.Items {
		b := &bundle{name: table.Key, Origin: r.origin(table)}
		if table.Kind != tomldoc.Table || !madeOf(b.name, "_-.") {
			r.fail(table.KeyAt, "start each bundle with a line such as [credentials.deploy], and put %s below it", table.Key)
			continue
		}
		readTable(r, table, bundleFields(), b)
		switch open := func(host string) bool {
			return host == "*" || strings.HasPrefix(host, "*:") || strings.Contains(host, "/")
		}; {
		case b.Dotenv && !b.Inject:
			r.fail(table.KeyAt, "credentials.%s has dotenv = true, which needs inject = true", b.name)
		case b.Inject && (len(b.Env) == 0 || len(b.Hosts) == 0 || slices.ContainsFunc(b.Hosts, open)):
			r.fail(table.KeyAt, "credentials.%s has inject = true, which needs env, and hosts by their names", b.name)
		}
		bundles = append(bundles, b)
	}
	return bundles
}

func (b *bundle) entries() (entries []Entry) {
	add := func(key string, values []string) {
		for _, value := range values {
			entries = append(entries, Entry{"credentials." + tomldoc.Key(b.name) + "." + key, tomldoc.Quote(value), true, widens, b.Origin})
		}
	}
	add("env", b.Env)
	add("files", b.Files)
	add("folders", b.Folders)
	if b.Socket != "" {
		entries = append(entries, Entry{"credentials." + tomldoc.Key(b.name) + ".socket", tomldoc.Quote(b.Socket), false, widens, b.Origin})
	}
	add("hosts", b.Hosts)
	if b.Inject {
		entries = append(entries, Entry{"credentials." + tomldoc.Key(b.name) + ".inject", "true", false, narrows, b.Origin})
	}
	if b.Dotenv {
		entries = append(entries, Entry{"credentials." + tomldoc.Key(b.name) + ".dotenv", "true", false, widens, b.Origin})
	}
	if len(b.projects) > 0 {
		entries = append(entries, Entry{"credentials." + tomldoc.Key(b.name) + ".projects", tomldoc.QuoteAll(b.projects), false, narrows, b.Origin})
	}
	return entries
}
