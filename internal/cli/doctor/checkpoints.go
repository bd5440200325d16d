package doctor

import (
	"fmt"

	"github.com/gatekeeper/gatekeeper/internal/agents/install"
	"github.com/gatekeeper/gatekeeper/internal/checkpoint"
	"github.com/gatekeeper/gatekeeper/internal/checkpoint/view"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
)

func examineCheckpoints(env []string, dirs locations.Dirs, dir string) (findings []install.Finding) {
	usages, err := checkpoint.Usages(dirs.State)
	if err != nil {
		return []install.Finding{finding(install.Failure, "can't be read: "+err.Error(), "mend what the message names")}
	}
	g := gate.New(gate.Options{})
	defer g.Close()
	// A policy that doesn't load is reported in its own section.
	workspace, settings, err := g.HistoryWorkspace(env, dir)
	var here, all int64
	for _, usage := range usages {
		if all += usage.Bytes; usage.Workspace == workspace {
			here = usage.Bytes
		}
		if usage.Full {
			findings = append(findings, finding(install.Warning, "there is no room for all of "+usage.Workspace,
				"raise checkpoints.size, free some of the disk, or run gatekeeper purge there"))
		}
	}
	text := fmt.Sprintf("%s for all workspaces", view.Size(all))
	if err == nil && !settings.Enabled {
		findings = append(findings, finding(install.Warning, "switched off, so nothing can be undone",
			"remove checkpoints.enabled"))
	} else if err == nil && workspace != "" {
		text = fmt.Sprintf("%s of %s for this workspace, %s for all",
			view.Size(here), view.Size(settings.Size), view.Size(all))
	}
	return append([]install.Finding{finding(install.OK, text, "")}, findings...)
}
