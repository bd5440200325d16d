package policyaudit

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gatekeeper/gatekeeper/internal/agents/agentrules"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/pathguard"
	"github.com/gatekeeper/gatekeeper/redact"
)

// A Request says what to audit.
type Request struct {
	// Dir is the absolute folder that relative names start from.
	Dir string
	Env []string
	// Files are each judged alone. With none, the user's and the project's files
	// are found, and those of one agent are judged together, as it reads them.
	Files []string
	// Accepted names the list of accepted findings, in place of the project's AcceptedFile.
	Accepted string
}

type audit struct {
	*prober
	report          *Report
	dir             string
	env             []string
	home, workspace string
}

// Run audits files. A file that can't be read is one of the report's Errors.
func Run(request Request) (*Report, error) {
	a, dirs, err := newAudit(request.Dir, request.Env)
	if err != nil {
		return nil, err
	}
	acceptedFile := absolute(a.dir, cmp.Or(request.Accepted, filepath.Join(a.workspace, AcceptedFile)))
	acceptances, err := readAcceptances(acceptedFile, dirs.Home)
	if err != nil && (request.Accepted != "" || !filecache.Missing(err)) {
		return nil, err
	}
	for _, name := range request.Files {
		a.together(name)
	}
	if len(request.Files) == 0 {
		a.discover(dirs)
	}
	a.mask(a.report.Findings)
	a.report.accept(acceptances, a.shorten(acceptedFile), a.dir)
	return a.report, nil
}

// PolicyText audits the text of a gatekeeper policy that need not be in any file yet.
func PolicyText(dir string, env []string, text []byte) ([]Finding, error) {
	a, _, err := newAudit(dir, env)
	if err == nil {
		err = a.ownPolicy("policy.toml", text)
	}
	if err != nil {
		return nil, err
	}
	a.mask(a.report.Findings)
	return a.report.Findings, nil
}

func newAudit(dir string, env []string) (*audit, locations.Dirs, error) {
	dirs, err := locations.For(env)
	if err != nil {
		return nil, dirs, err
	}
	a := &audit{dir: dir, env: env, home: dirs.Home}
	a.report = &Report{Version: 1, Files: []Audited{}, Findings: []Finding{}, Accepted: []Finding{}, Errors: []string{}}
	if a.workspace, err = pathguard.FindWorkspace(dir, dirs.Home); err != nil {
		return nil, dirs, err
	}
	a.prober, err = newProber(filepath.Dir(dirs.Config))
	return a, dirs, err
}

func (a *audit) discover(dirs locations.Dirs) {
	own := []string{dirs.SystemPolicy, dirs.UserPolicy}
	if a.workspace != "" {
		own = append(own, filepath.Join(a.workspace, locations.ProjectPolicy))
	}
	for _, path := range own {
		if _, err := filecache.Stat(path); !filecache.Missing(err) || path == dirs.UserPolicy && dirs.UserPolicyNamed {
			a.together(a.shorten(path))
		}
	}
	for _, agent := range agentrules.WithFiles() {
		names := agentrules.Find(agent, a.env, a.workspace)
		for i, path := range names {
			names[i] = a.shorten(path)
		}
		a.together(names...)
	}
}

// shorten names a file below the current folder from there, as editors and code scanning want.
func (a *audit) shorten(path string) string { return strings.TrimPrefix(path, a.dir+"/") }

// together audits files whose rules are in force at the same time.
func (a *audit) together(names ...string) {
	first := len(a.report.Findings)
	var files []*agentrules.File
	for _, name := range names {
		file, err := a.read(name)
		if err != nil {
			a.report.Errors = append(a.report.Errors, strings.Split(new(redact.Redactor).String(err.Error()), "\n")...)
			continue
		}
		a.checkOwnership(name)
		if file != nil {
			files = append(files, file)
		}
	}
	a.agentFiles(files)
	slices.SortStableFunc(a.report.Findings[first:], func(x, y Finding) int {
		return cmp.Or(cmp.Compare(slices.Index(names, x.File), slices.Index(names, y.File)), cmp.Compare(x.Line, y.Line))
	})
}

// read returns an agent's file. One of gatekeeper's own it audits at once.
func (a *audit) read(name string) (*agentrules.File, error) {
	path := absolute(a.dir, name)
	data, err := filecache.Read(path, agentrules.MaxFileSize)
	if err != nil {
		return nil, err
	}
	file, err := agentrules.Parse(path, data)
	if errors.Is(err, agentrules.ErrOwnPolicy) {
		return nil, a.ownPolicy(name, data)
	}
	if problem := (*agentrules.Problem)(nil); errors.As(err, &problem) {
		problem.File = name
	}
	if err != nil {
		return nil, err
	}
	file.Path = name
	for _, rule := range file.Rules {
		rule.File = name
	}
	a.report.Files = append(a.report.Files, Audited{name, cmp.Or(string(file.Agent), "empty"), len(file.Rules)})
	return file, nil
}

func (a *audit) add(f Finding) { a.report.Findings = append(a.report.Findings, f) }

// mask keeps a secret that was pasted into a rule out of the report.
func (a *audit) mask(findings []Finding) {
	var redactor redact.Redactor
	for i := range findings {
		f := &findings[i]
		for _, text := range [...]*string{&f.Rule, &f.Message, &f.Witness, &f.Advice} {
			*text = redactor.String(*text)
		}
		f.Narrower = slices.DeleteFunc(f.Narrower, func(rule string) bool { return redactor.String(rule) != rule })
	}
}

func (a *audit) checkSecret(rule, file string, line int) {
	if new(redact.Redactor).String(rule) != rule {
		a.add(Finding{Severity: High, Check: PastedSecret, Rule: rule, File: file, Line: line,
			Message: "holds a secret, which anyone who sees this file now has", Advice: "Remove it, and replace the secret wherever it is valid."})
	}
}

// checkOwnership looks at the file and at its folder, in which it could be replaced.
func (a *audit) checkOwnership(name string) {
	path, _ := pathguard.Resolve(a.dir, name)
	for _, path := range [...]string{path, filepath.Dir(path)} {
		info, err := os.Stat(path)
		if err != nil || info.IsDir() && info.Mode()&os.ModeSticky != 0 {
			return
		}
		f := Finding{Check: WritableFile, Rule: fmt.Sprintf("mode %04o", info.Mode().Perm()), File: name, Line: 1,
			Advice: "Run: chmod go-w " + agentrules.JoinWords([]string{path})}
		// Many systems give each user a group of their own, and a umask of 002.
		group := int(info.Sys().(*syscall.Stat_t).Gid)
		switch {
		case info.Mode()&0o002 != 0:
			f.Severity, f.Message = High, "lets every user of this machine change the rules"
		case info.Mode()&0o020 != 0 && (group != os.Getgid() || group != os.Getuid()):
			f.Severity, f.Message = Low, "lets the other members of a group change the rules"
		default:
			continue
		}
		if info.IsDir() {
			f.Rule = "folder " + f.Rule
		}
		a.add(f)
		return
	}
}
