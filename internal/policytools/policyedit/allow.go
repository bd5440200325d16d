package policyedit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/store/allowance"
	"github.com/gatekeeper/gatekeeper/internal/store/atomicfile"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
	"github.com/gatekeeper/gatekeeper/policies"
)

// maxPolicySize is the most that policies.Load reads.
const maxPolicySize = 1 << 20

// Allow saves allowances in the user's policy, all or none, and returns them with their ids and the
// file's name. One that is there already is replaced. Paths must be absolute and resolved.
func Allow(g *gate.Gate, here policies.Sources, wanted ...allowance.Allowance) ([]allowance.Allowance, string, error) {
	var saved []allowance.Allowance
	for _, a := range wanted {
		if a.ID = a.Key(); !slices.ContainsFunc(saved, func(b allowance.Allowance) bool { return b.ID == a.ID }) {
			saved = append(saved, a)
		}
	}
	file, err := editPolicy(here.Env, func(file string, old []byte) ([]byte, error) {
		text, _, err := without(file, old, func(a allowance.Allowance) bool {
			return a.Expired(time.Now()) || slices.ContainsFunc(saved, func(b allowance.Allowance) bool { return b.ID == a.ID })
		})
		if err != nil {
			return nil, err
		}
		here.UserText = text
		before, err := gate.NewTrial(gate.Scenario{Sources: here})
		if err != nil {
			return nil, err
		}
		var acts []string
		for _, a := range saved {
			if err := objection(before, a); err != nil {
				return nil, fmt.Errorf("%s: %w", a, err)
			}
			here.UserText, acts = Append(here.UserText, a.TOML()), append(acts, a.String())
		}
		if len(here.UserText) > maxPolicySize {
			return nil, fmt.Errorf("%s is full: `gatekeeper allow --list` shows what can be revoked", file)
		}
		after, err := gate.NewTrial(gate.Scenario{Sources: here})
		if fault, ok := errors.AsType[*tomldoc.Error](err); ok {
			return nil, errors.New(fault.Message) // its line is in no file
		} else if err != nil {
			return nil, err
		}
		for _, warning := range after.Policy.Warnings() {
			if !slices.Contains(before.Policy.Warnings(), warning) {
				_, cause, _ := strings.Cut(warning, " is ignored: ")
				return nil, errors.New("that would have no effect: " + cmp.Or(cause, warning))
			}
		}
		return here.UserText, g.RecordChange(here.Env, "allow", "allow "+strings.Join(acts, ", "))
	})
	if err != nil {
		return nil, "", err
	}
	return saved, file, nil
}

// objection says why an allowance must not be saved, if so. What the policy denies takes an edit by hand.
func objection(trial *gate.Trial, a allowance.Allowance) error {
	if gate.Sanitize(nil, a.Value) != a.Value {
		return errors.New("it holds a secret or a control character")
	}
	var e effect.Effect
	switch a.Kind {
	case allowance.Read, allowance.Write:
		kind := effect.Kind(a.Kind)
		e = effect.Effect{Kind: kind, Target: a.Value, Zone: trial.Paths.Classify(kind, a.Value, false)}
	case allowance.Host:
		e = gate.ConnectTo(a.Value)
	default:
		return nil
	}
	// Where nobody can be asked, an ask is reported as a denial too.
	closed := slices.Contains([]effect.Zone{effect.Keystore, effect.Control, effect.Device, effect.LinkLocal}, e.Zone)
	decision := trial.Effect(e, true)
	if decision.Verdict == effect.Deny && (closed || !trial.Policy.Approvals.AskMeansDeny) {
		reason := decision.Reasons[0]
		return fmt.Errorf("the policy denies that: %s (%s:%d)", reason.Message, reason.File, reason.Line)
	}
	return nil
}

// Allowances lists those in the user's policy that have not expired, for all projects.
func Allowances(env []string) (live []allowance.Allowance, err error) {
	dirs, err := locations.For(env)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(dirs.UserPolicy)
	if err != nil && (dirs.UserPolicyNamed || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	isLive := func(a allowance.Allowance) bool { return !a.Expired(time.Now()) }
	_, live, err = without(dirs.UserPolicy, Append(text, ""), isLive)
	return live, err
}

// Disallow takes the allowance with that id out of the user's policy.
func Disallow(g *gate.Gate, env []string, id string) (revoked allowance.Allowance, err error) {
	_, err = editPolicy(env, func(file string, old []byte) ([]byte, error) {
		text, removed, err := without(file, old, func(a allowance.Allowance) bool { return a.ID == id })
		if err != nil {
			return nil, err
		}
		if len(removed) == 0 {
			return nil, fmt.Errorf("nothing allowed has the id %q: `gatekeeper allow --list` shows the ids", id)
		}
		revoked = removed[0]
		return text, g.RecordChange(env, "allow", "allow --revoke "+id)
	})
	return revoked, err
}

func editPolicy(env []string, change func(file string, old []byte) ([]byte, error)) (string, error) {
	dirs, err := gate.PersonalDirs(env)
	if err != nil {
		return "", err
	}
	return dirs.UserPolicy, atomicfile.Update(dirs.UserPolicy, func(old []byte) ([]byte, error) {
		return change(dirs.UserPolicy, Append(old, ""))
	})
}

// without cuts from a policy the [[allow]] tables that meet test. All else stays as it was written.
func without(file string, text []byte, test func(allowance.Allowance) bool) ([]byte, []allowance.Allowance, error) {
	root, err := tomldoc.Parse(file, text)
	if err != nil || root.Get("allow") == nil {
		return text, nil, err
	}
	var removed []allowance.Allowance
	lines := bytes.SplitAfter(text, []byte("\n"))
	for _, table := range root.Get("allow").Items {
		a := allowance.FromTable(table)
		if len(table.Items) == 0 || !test(a) {
			continue
		}
		first, last := table.At.Line-1, table.Items[len(table.Items)-1].At.Line
		if !bytes.HasPrefix(bytes.TrimSpace(lines[first]), []byte("[[")) {
			return nil, nil, fmt.Errorf("%s:%d: start each allow with the line [[allow]]", file, table.At.Line)
		}
		if first > 0 && len(bytes.TrimSpace(lines[first-1])) == 0 {
			first--
		}
		clear(lines[first:last])
		removed = append(removed, a)
	}
	text = bytes.Join(lines, nil)
	if _, err := tomldoc.Parse(file, text); err != nil {
		return nil, nil, fmt.Errorf("%s has an [[allow]] table with a value of several lines: edit it by hand", file)
	}
	return text, removed, nil
}
