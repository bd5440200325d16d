package policies

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/envscrub"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
	"github.com/gatekeeper/gatekeeper/internal/store/tools/toolfile"
)

// readTools adds the [[tool]] tables of the spec files in the folders, from the text that Stale compares with.
func (l *loader) readTools(folders []string) error {
	set := tools.Builtin()
	for _, file := range l.p.stamps {
		isSpec := filepath.Ext(file.path) == ".toml" && !strings.HasPrefix(filepath.Base(file.path), ".")
		if !isSpec || !slices.Contains(folders, filepath.Dir(file.path)) || !strings.Contains(string(file.content), "tool") {
			continue
		}
		more, pass, err := toolfile.AddUser(set, file.path, file.content, exposes)
		if err != nil {
			return err
		}
		set, l.toolVariables = more, append(l.toolVariables, pass...)
	}
	l.p.tools = tools.Wrap(set)
	return nil
}

// exposes reports whether every command would get a variable's value, if the patterns were passed.
func exposes(variable string, pass []string) bool {
	kept, _ := envscrub.Scrub([]string{variable + "=value"}, pass)
	return len(kept) > 0
}
