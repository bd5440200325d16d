package policyedit

import (
	"bytes"
	"fmt"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/atomicfile"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
	"github.com/gatekeeper/gatekeeper/policies"
)

// Remember adds to the user's policy the short rules that allow a line in this
// workspace from now on, and returns them with the file's name. If they would
// not have that result, it changes nothing and says why.
func Remember(env []string, workspace string, line effect.Line, contained bool) (saved []Draft, file string, err error) {
	dirs, err := locations.For(env)
	if err != nil {
		return nil, "", err
	}
	err = atomicfile.Update(dirs.UserPolicy, func(old []byte) ([]byte, error) {
		sources := policies.Sources{Env: env, Workspace: workspace, UserText: Append(old, "")}
		before, err := policies.Load(sources)
		if err != nil {
			return nil, err
		}
		if saved, err = Drafts(line, before.Decide(line, contained)); err != nil {
			return nil, err
		}
		for i := range saved {
			saved[i].Project = workspace
			sources.UserText = Append(sources.UserText, "# Saved by `gatekeeper approve --always`.\n"+saved[i].TOML())
		}
		after, err := policies.Load(sources)
		if err != nil {
			return nil, err
		}
		if decision := after.Decide(line, contained); decision.Verdict != effect.Allow {
			left := decision.Reasons[0]
			return nil, fmt.Errorf("no short rule would allow this: %s (%s:%d)", left.Message, left.File, left.Line)
		}
		return sources.UserText, nil
	})
	if err != nil {
		return nil, "", err
	}
	return saved, dirs.UserPolicy, nil
}

// Append adds tables to the text of a policy, which is nil if there is none yet.
func Append(policy []byte, tables string) []byte {
	if policy == nil {
		policy = []byte("version = 1\n")
	}
	policy = bytes.Clone(tomldoc.ToUTF8(policy))
	if tables == "" {
		return policy
	}
	more := []byte("\n" + tables)
	if !bytes.HasSuffix(policy, []byte("\n")) {
		more = append([]byte("\n"), more...)
	}
	if bytes.Contains(policy, []byte("\r\n")) {
		more = bytes.ReplaceAll(more, []byte("\n"), []byte("\r\n"))
	}
	return append(policy, more...)
}
