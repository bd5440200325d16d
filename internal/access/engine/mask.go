package engine

import (
	"bytes"
	"encoding/json"
	"iter"
	"maps"
	"regexp"
	"strings"
	"sync"

	"github.com/gatekeeper/gatekeeper/envscrub"
	"github.com/gatekeeper/gatekeeper/redact"
)

// withheld has the form of redact's placeholders, so that it is never written to a file.
const withheld = "[REDACTED-BY-GATEKEEPER:container-env]"

// longestSwitch is the length up to which a value under a harmless name, such as a port, is shown.
const longestSwitch = 5

// A masker takes containers' environments, and other secrets, out of an engine's answers.
// It works outside the sandbox, so that no program in the line ever holds the values.
type masker struct {
	// learn is told each secret that is found in an environment, since a container's log may repeat it.
	learn func(name, value string)

	mu       sync.Mutex
	known    map[string]bool
	redactor *redact.Redactor
}

// mask rewrites the strings of a valid JSON document, and keeps the order of its keys.
func (m *masker) mask(document []byte) []byte {
	var environment []string
	for s := range stringsIn(document) {
		if strings.EqualFold(s.key, "Env") {
			environment = append(environment, s.value)
		}
	}
	redactor := m.knowing(environment)
	var out []byte
	done := 0
	for s := range stringsIn(document) {
		masked := s.value
		switch strings.ToLower(s.key) {
		case "env":
			masked = maskVariable(masked)
		case "createcommand": // podman keeps the arguments of `run`
			if at := assignment().FindStringSubmatchIndex(masked); at != nil && !strings.Contains(masked[:at[2]], " ") {
				masked = masked[:at[2]] + maskVariable(masked[at[2]:])
			}
		case "createdby", "created_by":
			masked = maskBuildStep(masked)
		}
		if masked = redactor.String(masked); masked != s.value {
			quoted, _ := json.Marshal(masked)
			out, done = append(append(out, document[done:s.start]...), quoted...), s.end
		}
	}
	return append(out, document[done:]...)
}

// knowing returns a redactor for the secrets of this environment and of all before it.
func (m *masker) knowing(environment []string) *redact.Redactor {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known == nil {
		m.known, m.redactor = map[string]bool{}, new(redact.Redactor)
	}
	for _, variable := range environment {
		if m.known[variable] {
			continue
		}
		m.known[variable] = true
		_, secrets := envscrub.Scrub([]string{variable}, nil)
		maps.Copy(secrets, redact.SecretsIn([]byte(variable)))
		m.redactor = m.redactor.With(secrets)
		for name, value := range secrets {
			m.learn(name, value)
		}
	}
	return m.redactor
}

// maskVariable shows what a command could see of the user's own environment, and short settings.
// Anything else may be a secret under an unusual name.
func maskVariable(variable string) string {
	name, value, _ := strings.Cut(variable, "=")
	var pass []string
	if len(value) <= longestSwitch {
		pass = []string{"*"}
	}
	if kept, _ := envscrub.Scrub([]string{variable}, pass); value == "" || len(kept) == 1 && kept[0] == variable {
		return variable
	}
	return name + "=" + withheld
}

var assignment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|^--env=|^-\w*?e|\s)([A-Za-z_][\w.]*=)`) })

var buildStep = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^((?:/bin/sh -c #\(nop\) +)?(?:ENV|ARG) |(?:RUN )?\|\d+ )(.*?)( /bin/\w*sh -c .*)?$`)
})

// maskBuildStep masks the variables that a step of an image's history sets or is given.
// Their values are not quoted there, so each reaches to the next name.
func maskBuildStep(step string) string {
	parts := buildStep().FindStringSubmatch(step)
	if parts == nil {
		return step
	}
	out, variables := parts[1], parts[2]
	names := assignment().FindAllStringSubmatchIndex(variables, -1)
	if len(names) == 0 || names[0][2] > 0 {
		// `ENV NAME value`, or an argument with no value.
		name, value, _ := strings.Cut(variables, " ")
		if maskVariable(name+"="+value) != name+"="+value {
			return out + name + " " + withheld + parts[3]
		}
		return step
	}
	for i, name := range names {
		if i+1 < len(names) {
			out += maskVariable(variables[name[2]:names[i+1][0]]) + " "
		} else {
			out += maskVariable(variables[name[2]:])
		}
	}
	return out + parts[3]
}

// A jsonString is a value in a document, with the last key before it.
type jsonString struct {
	key, value string
	start, end int
}

func stringsIn(document []byte) iter.Seq[jsonString] {
	return func(yield func(jsonString) bool) {
		var key string
		for at := 0; at < len(document); at++ {
			if document[at] != '"' {
				continue
			}
			start := at
			for at++; document[at] != '"'; at++ {
				if document[at] == '\\' {
					at++
				}
			}
			var value string
			_ = json.Unmarshal(document[start:at+1], &value)
			if bytes.HasPrefix(bytes.TrimLeft(document[at+1:], " \t\r\n"), []byte(":")) {
				key = value
			} else if !yield(jsonString{key, value, start, at + 1}) {
				return
			}
		}
	}
}
