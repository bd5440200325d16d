// Package replay judges commands under a policy that need not be in force:
// a rule's examples, or those that the audit log holds. It runs and records nothing.
package replay

import (
	"cmp"

	"github.com/gatekeeper/gatekeeper/allowlist"
	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/envscrub"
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

// A Judge decides in one workspace, as if commands would run contained.
type Judge struct {
	Policy *policies.Policy
	Paths  *pathguard.Guard
	env    []string
}

// NewJudge loads a policy.
func NewJudge(sources policies.Sources) (*Judge, error) {
	p, err := policies.Load(sources)
	if err != nil {
		return nil, err
	}
	paths, err := pathguard.New(pathguard.Config{
		Workspace: sources.Workspace, Env: sources.Env,
		Read: p.Paths.Read, Write: p.Paths.Write, Secret: p.Paths.Secret, Control: p.Files(),
	})
	env, _ := envscrub.Scrub(sources.Env, p.Env.Pass)
	return &Judge{p, paths, env}, err
}

// Decide judges text in the folder dir. If that is empty, it is the workspace or else the home folder.
func (j *Judge) Decide(dir, text string) (effect.Line, effect.Decision) {
	dir = cmp.Or(dir, j.Paths.Workspace(), j.Paths.Home())
	line := j.Policy.Specs().Analyze(text, allowlist.Site{Dir: dir, Env: j.env, Paths: j.Paths})
	return line, j.Policy.Decide(line, true)
}

// Judges holds a Judge for each workspace, all with the same sources otherwise.
type Judges struct {
	Sources policies.Sources
	made    map[string]*Judge
}

// In returns the judge for a workspace.
func (all *Judges) In(workspace string) (*Judge, error) {
	if judge, ok := all.made[workspace]; ok {
		return judge, nil
	}
	sources := all.Sources
	sources.Workspace = workspace
	judge, err := NewJudge(sources)
	if err != nil {
		return nil, err
	}
	if all.made == nil {
		all.made = map[string]*Judge{}
	}
	all.made[workspace] = judge
	return judge, nil
}
