package policies

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gatekeeper/gatekeeper/allowlist"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/internal/store/trust"
	"github.com/gatekeeper/gatekeeper/policies/commands"
)

// Sources says where the layers of a policy are.
type Sources struct {
	// Env is the caller's environment, which locates the user's files.
	Env []string
	// Workspace is the resolved root of the project, or empty for none.
	Workspace string
	// System and User replace those layers' usual files. A User file must exist.
	System, User string
	// UserText, if not nil, is read in place of the user's file.
	UserText []byte
	// UserOnly leaves out the system's and the project's layers.
	UserOnly bool
	// AllProjects keeps the rules that are for other projects, to show all that a file says.
	//
	// Deprecated: AllProjects serves gatekeeper's policy tools. It keeps working.
	AllProjects bool
	// AssumeTrust reads the project's file as if the user had trusted it.
	//
	// Deprecated: AssumeTrust serves `gatekeeper trust`. It keeps working.
	AssumeTrust bool
}

type loader struct {
	Sources
	dirs   locations.Dirs
	p      *Policy
	layers []layer
	// toolVariables are those that the user's tools pass.
	toolVariables []string
}

// Load reads and merges the layers. Any fault in any of them is an error: there
// is no falling back to the rest. An error in a file reads "FILE:LINE:COLUMN: cause",
// and several are joined, one to a line.
func Load(sources Sources) (*Policy, error) {
	dirs, err := locations.For(sources.Env)
	if err != nil {
		return nil, err
	}
	l := &loader{Sources: sources, dirs: dirs, p: &Policy{Workspace: sources.Workspace}}
	l.System = cmp.Or(l.System, dirs.SystemPolicy)
	for _, step := range []func() error{l.readSystem, l.readUser, l.readProject, l.readSpecs, l.compile} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	l.p.merge(l.layers, l.pathReader())
	l.p.Env.Pass = append(l.p.Env.Pass, l.toolVariables...)
	return l.p, nil
}

func (l *loader) reader(name string) *reader {
	return &reader{name: name, home: l.dirs.Home, workspace: l.Workspace, allProjects: l.AllProjects}
}

// pathReader resolves paths, knowing every folder in which a command may plant a link.
func (l *loader) pathReader() *reader {
	r := l.reader("")
	var writable []string
	for _, layer := range l.layers {
		for _, a := range layer.assignments {
			if a.Key == "paths.write" && layer.standing != untrusted {
				writable = append(writable, r.resolve(fmt.Sprint(a.value)))
			}
		}
	}
	r.writable = writable
	return r
}

func (l *loader) addLayer(name string, data []byte, standing standing) error {
	f, err := l.reader(name).parse(data)
	if err == nil {
		l.layers = append(l.layers, layer{f, standing})
	}
	return err
}

func (l *loader) readSystem() error {
	if l.UserOnly {
		return nil
	}
	data, err := l.p.watch(l.System, readFile)
	if err != nil {
		return ignoreAbsence(err)
	}
	return l.addLayer(l.System, data, binding)
}

func (l *loader) readUser() error {
	name := cmp.Or(l.User, l.dirs.UserPolicy)
	if l.UserText != nil {
		return l.addLayer(name, l.UserText, free)
	}
	data, err := l.p.watch(name, readFile)
	if err == nil {
		return l.addLayer(name, data, free)
	}
	if l.User != "" || l.dirs.UserPolicyNamed {
		return err
	}
	return ignoreAbsence(err)
}

func (l *loader) readProject() error {
	if l.UserOnly || l.Workspace == "" {
		return nil
	}
	name := filepath.Join(l.Workspace, locations.ProjectPolicy)
	data, err := l.p.watch(name, readNoLink)
	if err != nil {
		return ignoreAbsence(err)
	}
	text, err := l.p.watch(l.dirs.TrustFile, readFile)
	// Inside a sandbox our state is hidden. The file then counts as untrusted, which is the stricter.
	if ignoreAbsence(err) != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	pins, err := trust.Parse(l.dirs.TrustFile, text)
	if err != nil {
		return err
	}
	if l.AssumeTrust || pins.Trusts(name, data) {
		return l.addLayer(name, data, free)
	}
	if pins.Knows(name) {
		l.p.warnings = append(l.p.warnings, name+" has changed since it was trusted, so it can only tighten (see `gatekeeper trust`)")
	}
	return l.addLayer(name, data, untrusted)
}

func (l *loader) readSpecs() error {
	candidates := []string{filepath.Join(filepath.Dir(l.System), "commands"), l.dirs.SpecDir}
	var folders []string
	for _, folder := range candidates {
		holdsSpecs, err := l.p.watchSpecs(folder)
		if err != nil {
			return err
		}
		if !holdsSpecs {
			continue
		}
		if forbidder := l.forbidsUserSpecs(); folder == l.dirs.SpecDir && forbidder != "" {
			l.p.warnings = append(l.p.warnings, fmt.Sprintf("the specs in %s are ignored: %s doesn't set user_specs = true", folder, forbidder))
			continue
		}
		folders = append(folders, folder)
	}
	if len(folders) == 0 {
		// A process without a daemon has other set-up to do meanwhile.
		go builtinSpecs()
		l.p.specs = builtinSpecs
		return nil
	}
	if err := l.readTools(folders); err != nil {
		return err
	}
	specs, err := allowlist.NewSpecs(commands.FS, folders...)
	l.p.specs = func() *allowlist.Specs { return specs }
	return err
}

// builtinSpecs is shared, so that a table is parsed once for all of a daemon's policies.
var builtinSpecs = sync.OnceValue(func() *allowlist.Specs {
	specs, _ := allowlist.NewSpecs(commands.FS) // reading embedded files can't fail
	return specs
})

// forbidsUserSpecs names the file that does. A spec decides which effects a
// command has, so the user's could hide from the system's layer what it restricts.
func (l *loader) forbidsUserSpecs() string {
	for _, layer := range l.layers {
		switch {
		case layer.userSpecs != nil && layer.standing != untrusted && !*layer.userSpecs:
			return layer.name
		case layer.userSpecs == nil && layer.standing == binding && newFloor(layer.file, presetRules(layer.preset)).restricts():
			return layer.name
		}
	}
	return ""
}

func (l *loader) compile() error {
	var faults []error
	for _, layer := range l.layers {
		r := l.reader(layer.name)
		for _, rule := range layer.commands {
			rule.compile(r, l.p.specs())
		}
		faults = append(faults, r.faults...)
		if !l.AllProjects {
			layer.commands = slices.DeleteFunc(layer.commands, func(rule *Rule) bool { return !r.inScope(rule.Projects) })
			layer.effects = slices.DeleteFunc(layer.effects, func(rule *EffectRule) bool { return !r.inScope(rule.Projects) })
		}
	}
	return errors.Join(faults...)
}

func ignoreAbsence(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
