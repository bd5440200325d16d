// Package setup finds what a project needs in order to run in the sandbox, and saves it in the user's policy.
//
// Finders read the project's files and the log, and propose. All that they read may be hostile, so every
// proposal passes vet before it is shown. To propose something new, add a finder, and a case in vet for its kind.
package setup

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"

	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/lang/address"
	"github.com/gatekeeper/gatekeeper/internal/store/allowance"
	"github.com/gatekeeper/gatekeeper/policies"
)

// An Item is one thing that the project needs. Its texts come from the workspace, and are not fit to print.
type Item struct {
	Kind  allowance.Kind
	Value string
	// Source is where it was found, such as "compose.yml:12", and Detail what stands there.
	Source, Detail string
	// Objection says why it is left out, if it is.
	Objection string
}

// A Plan is what a survey of one project found.
type Plan struct {
	// Proposed holds what would be saved, LeftOut what setup won't save, and Granted what is allowed already.
	Proposed, LeftOut, Granted []Item
	// Problems are the files that could not be read.
	Problems []error
}

// A survey is one look at a project.
type survey struct {
	*gate.Trial
	env   []string
	known *knowledge
	root  *os.Root
	// files are the workspace's, relative to it.
	files  []string
	dotenv []dotenvFile
	// services are those of the compose files, and composed the variables that those files mention.
	services []string
	composed map[string]bool

	items    []Item
	problems []error
	// barred says why a port is never proposed, whatever else names it.
	barred      map[int]string
	barredHosts []address.Server
}

// Survey looks at the project of here. It changes nothing, and runs nothing.
func Survey(here policies.Sources) (Plan, error) {
	if here.Workspace == "" {
		return Plan{}, errors.New("this folder is no project: change to one first")
	}
	trial, err := gate.NewTrial(gate.Scenario{Sources: here, AssumeSandbox: true})
	if err != nil {
		return Plan{}, err
	}
	s := &survey{Trial: trial, env: here.Env, barred: map[int]string{}, composed: map[string]bool{}}
	if s.known, err = loadKnowledge(); err != nil {
		return Plan{}, err
	}
	if s.root, err = os.OpenRoot(here.Workspace); err != nil {
		return Plan{}, err
	}
	defer s.root.Close()
	s.listFiles()
	s.readDotenv()
	s.barUsersPorts()
	for _, find := range []func(){s.fromCompose, s.fromDotenv, s.fromManifests, s.fromLog} {
		find()
	}
	return s.plan(), nil
}

func (s *survey) propose(kind allowance.Kind, value, source, detail string) {
	s.items = append(s.items, Item{Kind: kind, Value: value, Source: source, Detail: detail})
}

func (s *survey) leaveOut(kind allowance.Kind, value, source, objection string) {
	s.items = append(s.items, Item{Kind: kind, Value: value, Source: source, Objection: objection})
}

func (s *survey) proposePort(port int, source, detail string) {
	s.propose(allowance.Port, strconv.Itoa(port), source, detail)
}

// plan keeps the first mention of each thing, unless a later one objects to it.
func (s *survey) plan() Plan {
	plan := Plan{Problems: s.problems}
	items := slices.Clone(s.items)
	slices.SortStableFunc(items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(min(len(b.Objection), 1), min(len(a.Objection), 1)))
	})
	seen := map[[2]string]bool{}
	for _, item := range items {
		key := [2]string{string(item.Kind), item.Value}
		if seen[key] {
			continue
		}
		seen[key] = true
		// The item that binds a key says all that there is to say of it.
		if item.Kind == allowance.Dotenv && item.Objection != "" && seen[[2]string{string(binding), item.Value}] {
			continue
		}
		if s.granted(item) {
			plan.Granted = append(plan.Granted, item)
			continue
		}
		if item.Objection == "" {
			item.Objection = s.vet(&item)
		}
		if item.Objection == "" && len(plan.Proposed) == maxProposed {
			item.Objection = "the list is long enough to hide something: run setup again for more"
		}
		if item.Objection != "" {
			plan.LeftOut = append(plan.LeftOut, item)
		} else {
			plan.Proposed = append(plan.Proposed, item)
		}
	}
	return plan
}

// maxProposed is about what a person reads before saying yes.
const maxProposed = 50

func place(file string, line int) string {
	if line == 0 {
		return file
	}
	return file + ":" + strconv.Itoa(line)
}
