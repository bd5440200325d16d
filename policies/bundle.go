package policies

import (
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
	if len(b.projects) > 0 {
		entries = append(entries, Entry{"credentials." + tomldoc.Key(b.name) + ".projects", tomldoc.QuoteAll(b.projects), false, narrows, b.Origin})
	}
	return entries
}
