// Package policyaudit shows what a permission file really allows: gatekeeper's
// own policies, and the rules of the agents that package agentrules reads. It
// changes and executes nothing.
package policyaudit

import (
	"fmt"
	"slices"
)

// A Severity says how much a finding matters. A greater one matters more.
type Severity int

// The severities.
const (
	Low Severity = iota + 1
	Medium
	High
)

var severityNames = [...]string{Low: "low", Medium: "medium", High: "high"}

func (s Severity) String() string { return severityNames[s] }

// MarshalText writes "low", "medium" or "high".
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// ParseThreshold reads a severity, or "never", which no finding reaches.
func ParseThreshold(name string) (Severity, error) {
	if name == "never" {
		return High + 1, nil
	}
	if i := slices.Index(severityNames[:], name); i > 0 {
		return Severity(i), nil
	}
	return 0, fmt.Errorf("unknown severity %q (use high, medium, low or never)", name)
}

// A Check is a kind of finding. Accepted findings and SARIF name it, so the names are stable.
type Check string

// The checks.
const (
	AnyProgram       Check = "any-program"
	Privilege        Check = "privilege"
	ReadsCredentials Check = "reads-credentials"
	WritesOutside    Check = "writes-outside"
	LeavesSandbox    Check = "leaves-sandbox"
	ChangesRemote    Check = "changes-remote"
	DiscardsWork     Check = "discards-work"
	Installs         Check = "installs"
	AnyHost          Check = "any-host"
	ProjectCode      Check = "project-code"
	UnknownProgram   Check = "unknown-program"
	Bypassed         Check = "bypassed"
	Shadowed         Check = "shadowed"
	Duplicate        Check = "duplicate"
	NeverMatches     Check = "never-matches"
	Malformed        Check = "malformed"
	WidePath         Check = "wide-path"
	WideHost         Check = "wide-host"
	WideVariable     Check = "wide-variable"
	WideTool         Check = "wide-tool"
	PastedSecret     Check = "pasted-secret"
	WritableFile     Check = "writable-file"
	UnusedAcceptance Check = "unused-acceptance"
)

// checks describes each check. Of a rule's holes of one severity, the first in this order is reported.
var checks = [...]struct {
	Check
	summary string
}{
	{AnyProgram, "An allow rule admits any program"},
	{Privilege, "An allow rule admits becoming another user, wrecking the machine or changing gatekeeper"},
	{LeavesSandbox, "An allow rule admits running things outside the sandbox"},
	{ChangesRemote, "An allow rule admits changing something remote"},
	{DiscardsWork, "An allow rule admits throwing work away"},
	{WritesOutside, "An allow rule admits changing files outside the project"},
	{ReadsCredentials, "An allow rule admits reading credentials"},
	{Installs, "An allow rule admits installing software"},
	{AnyHost, "An allow rule admits reaching any host"},
	{ProjectCode, "An allow rule runs a tool that may load code from the project"},
	{UnknownProgram, "An allow rule names a program that no spec describes"},
	{Bypassed, "Another spelling of the command walks past a deny or ask rule"},
	{Shadowed, "Another rule always decides in this rule's place"},
	{Duplicate, "The same rule is given twice"},
	{NeverMatches, "The agent never matches this rule"},
	{Malformed, "An entry can't be read"},
	{WidePath, "A path opens more than a project needs"},
	{WideHost, "A host pattern covers hosts that anyone can own"},
	{WideVariable, "A variable that is passed on holds a secret or injects code"},
	{WideTool, "A setting or rule approves a whole class of tools"},
	{PastedSecret, "A secret stands in the file"},
	{WritableFile, "Other users can change the file"},
	{UnusedAcceptance, "An accepted finding no longer occurs"},
}

func (c Check) index() int {
	for i, known := range checks {
		if known.Check == c {
			return i
		}
	}
	return -1
}

// A Finding is one weakness at one place.
type Finding struct {
	Severity Severity `json:"severity"`
	Check    Check    `json:"check"`
	// Rule is the rule or setting at fault, in its file's notation, with secrets masked.
	Rule    string `json:"rule"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	// Witness is a harmless command, path or URL that the rules let through, and
	// that shows the hole. It is empty where there is nothing to show.
	Witness string `json:"witness"`
	// Narrower holds rules to use instead, in the file's notation.
	Narrower []string `json:"narrower,omitempty"`
	Advice   string   `json:"advice"`
	// Reason says why the finding was accepted, if it was.
	Reason string `json:"reason,omitempty"`
}

// A Report is the outcome of an audit.
type Report struct {
	Version int       `json:"version"`
	Files   []Audited `json:"files"`
	// Findings stand in the order of files and lines.
	Findings []Finding `json:"findings"`
	Accepted []Finding `json:"accepted"`
	// Errors tell of files that couldn't be audited.
	Errors []string `json:"errors"`
}

// An Audited is a file that was read.
type Audited struct {
	File string `json:"file"`
	// Format is "gatekeeper", an agent's name, or "empty".
	Format string `json:"format"`
	Rules  int    `json:"rules"`
}

// Reaches reports whether a finding that wasn't accepted is at least as severe as threshold.
func (r *Report) Reaches(threshold Severity) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity >= threshold })
}
