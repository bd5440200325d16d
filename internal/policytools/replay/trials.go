// Package replay reads the commands that the audit log holds, so that the gate
// can judge them again under a policy that need not be in force.
package replay

import (
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/pathguard"
	"github.com/gatekeeper/gatekeeper/policies"
)

// SourcesAt returns the sources of the policy that is in force in the folder dir.
func SourcesAt(env []string, dir string) (policies.Sources, error) {
	dirs, err := locations.For(env)
	if err != nil {
		return policies.Sources{}, err
	}
	workspace, err := pathguard.FindWorkspace(dir, dirs.Home)
	return policies.Sources{Env: env, Workspace: workspace}, err
}

// Trials holds a trial for each workspace, all with the same sources otherwise.
type Trials struct {
	Sources policies.Sources
	made    map[string]*gate.Trial
}

// In returns the trial for a workspace.
func (all *Trials) In(workspace string) (*gate.Trial, error) {
	if trial, ok := all.made[workspace]; ok {
		return trial, nil
	}
	sources := all.Sources
	sources.Workspace = workspace
	trial, err := gate.NewTrial(gate.Scenario{Sources: sources})
	if err != nil {
		return nil, err
	}
	if all.made == nil {
		all.made = map[string]*gate.Trial{}
	}
	all.made[workspace] = trial
	return trial, nil
}
