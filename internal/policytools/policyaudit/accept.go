package policyaudit

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/agents/agentrules"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
)

// AcceptedFile is where a project lists the findings that it accepts. It is a
// file of its own because most permission files are JSON, which has no comments.
const AcceptedFile = ".gatekeeper-audit.toml"

// An acceptance names a finding by its rule and not its line, so that it
// survives other edits and lapses when the rule changes.
type acceptance struct {
	file, rule, reason string
	check              Check
	line               int
	used               bool
}

func readAcceptances(path, home string) (list []*acceptance, err error) {
	data, err := filecache.Read(path, agentrules.MaxFileSize)
	if err != nil {
		return nil, err
	}
	root, err := tomldoc.Parse(path, data)
	if err != nil {
		return nil, err
	}
	fault := func(at tomldoc.Position, format string, args ...any) error {
		return &tomldoc.Error{File: path, Position: at, Message: fmt.Sprintf(format, args...)}
	}
	if version := root.Get("version"); len(root.Items) > 0 && (version == nil || version.Int != 1) {
		return nil, fault(cmp.Or(version, root.Items[0]).KeyAt, "this release reads version = 1")
	}
	for _, tables := range root.Items {
		if tables.Key == "version" {
			continue
		}
		if tables.Key != "accept" || tables.Kind != tomldoc.Array {
			return nil, fault(tables.KeyAt, "expected [[accept]] tables, not %q in this form", tables.Key)
		}
		for _, table := range tables.Items {
			a := &acceptance{line: table.At.Line}
			fields := map[string]*string{"file": &a.file, "rule": &a.rule, "check": (*string)(&a.check), "reason": &a.reason}
			for _, value := range table.Items {
				if fields[value.Key] == nil || value.Kind != tomldoc.String {
					return nil, fault(value.KeyAt, "%q: an acceptance has the strings file, rule, check and reason", value.Key)
				}
				*fields[value.Key] = value.Text
			}
			switch {
			case a.file == "" || a.rule == "" || a.check == "" || strings.TrimSpace(a.reason) == "":
				return nil, fault(table.At, "an acceptance needs a file, a rule, a check and a reason")
			case a.check.index() < 0:
				return nil, fault(table.Get("check").At, "there is no check named %q", a.check)
			}
			if rest, ok := strings.CutPrefix(a.file, "~/"); ok {
				a.file = filepath.Join(home, rest)
			}
			a.file = absolute(filepath.Dir(path), a.file)
			list = append(list, a)
		}
	}
	return list, nil
}

// accept moves the findings that list names aside, and reports those of its
// entries that name an audited file but no finding.
func (r *Report) accept(list []*acceptance, listFile, dir string) {
	r.Findings = slices.DeleteFunc(r.Findings, func(f Finding) bool {
		for _, a := range list {
			if a.rule == f.Rule && a.check == f.Check && sameFile(a.file, absolute(dir, f.File)) {
				f.Reason, a.used = a.reason, true
				r.Accepted = append(r.Accepted, f)
				return true
			}
		}
		return false
	})
	for _, a := range list {
		if !a.used && slices.ContainsFunc(r.Files, func(file Audited) bool { return sameFile(a.file, absolute(dir, file.File)) }) {
			r.Findings = append(r.Findings, Finding{Severity: Low, Check: UnusedAcceptance, Rule: a.rule, File: listFile, Line: a.line,
				Message: "accepts a finding that no longer occurs", Advice: "Remove the entry."})
		}
	}
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func sameFile(a, b string) bool {
	stampA, errA := filecache.Stat(a)
	stampB, errB := filecache.Stat(b)
	return errA == nil && errB == nil && stampA == stampB
}
