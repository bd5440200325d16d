package policyaudit

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

type object = map[string]any

// WriteSARIF writes the report as SARIF 2.1.0. Accepted findings are marked as suppressed.
func (r *Report) WriteSARIF(out io.Writer, toolVersion string) error {
	rules, results, notices := []object{}, []object{}, []object{}
	for _, check := range checks {
		rules = append(rules, object{"id": check.Check, "shortDescription": object{"text": check.summary}})
	}
	for _, f := range slices.Concat(r.Findings, r.Accepted) {
		results = append(results, sarifResult(f))
	}
	for _, text := range r.Errors {
		notices = append(notices, object{"level": "error", "message": sarifMessage(text)})
	}
	return writeJSON(out, object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs": []object{{
			"tool":        object{"driver": object{"name": "gatekeeper", "version": toolVersion, "rules": rules}},
			"invocations": []object{{"executionSuccessful": len(r.Errors) == 0, "toolExecutionNotifications": notices}},
			"results":     results,
		}},
	})
}

func sarifResult(f Finding) object {
	text := f.Rule + " " + f.Message + "."
	if f.Witness != "" {
		text += "\nWitness: " + f.Witness
	}
	text = strings.Join(append([]string{text, f.Advice}, f.Narrower...), "\n")
	uri := url.URL{Path: filepath.Clean(f.File)}
	if filepath.IsAbs(f.File) {
		uri.Scheme = "file"
	}
	result := object{
		"ruleId":    f.Check,
		"ruleIndex": f.Check.index(),
		"level":     map[Severity]string{High: "error", Medium: "warning", Low: "note"}[f.Severity],
		"message":   sarifMessage(text),
		"locations": []object{{"physicalLocation": object{
			"artifactLocation": object{"uri": uri.String()},
			"region":           object{"startLine": f.Line},
		}}},
		"partialFingerprints": object{"ruleText/v1": fmt.Sprintf("%x", sha256.Sum256([]byte(string(f.Check)+"\x00"+f.Rule)))},
		"properties":          object{"severity": f.Severity, "rule": f.Rule, "witness": f.Witness},
	}
	if f.Reason != "" {
		result["suppressions"] = []object{{"kind": "external", "justification": f.Reason}}
	}
	return result
}

// sarifMessage doubles braces, which SARIF reads as placeholders.
func sarifMessage(text string) object {
	return object{"text": strings.NewReplacer("{", "{{", "}", "}}").Replace(text)}
}
