package redact

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/connstring"
	"github.com/gatekeeper/gatekeeper/internal/store/dotenv"
)

// SecretsIn returns the secret values, by name, in the content of a secret
// file: .env, INI, YAML or JSON, a private key, or a single token.
//
// Such files hold plain settings too, which must not be masked everywhere. So
// a value counts if its name says so, if it looks generated, or if it is a URL
// or connection string with a password.
func SecretsIn(content []byte) map[string]string {
	found := fileSecrets{}
	// Binary data can pass for UTF-16, but then has no assignment in it.
	if text := dotenv.Text(content); bytes.IndexByte(content, 0) < 0 || strings.ContainsAny(text, "=:") {
		content = []byte(text)
	}
	content = bytes.TrimSpace(content)
	var document any
	switch {
	case bytes.IndexByte(content, 0) >= 0:
	case starts(content, "{") && json.Unmarshal(content, &document) == nil:
		found.addJSON("", document)
	case starts(content, "-----BEGIN"):
		found.addKeys(string(content))
	case isLoneValue(content):
		found.add("secret", string(content))
	default:
		found.addLines(string(content))
		for _, variable := range dotenv.Parse(content).Variables {
			for _, value := range variable.Readings() {
				found.add(variable.Name, strings.TrimLeft(value, `"'`)) // a quote that is never closed
			}
		}
	}
	return found
}

// isLoneValue tells a file that is one token from one that is NAME=value or NAME=.
func isLoneValue(content []byte) bool {
	unpadded := bytes.TrimRight(content, "=")
	return all(content, isPrint) && bytes.IndexByte(unpadded, '=') < 0 && (len(unpadded) == len(content) || isRandom(unpadded, 16))
}

type fileSecrets map[string]string

func (f fileSecrets) add(name, value string) {
	text := []byte(value)
	secrecy := secrecyOf([]byte(name))
	_, authority, isURL := strings.Cut(value, "://")
	switch {
	case slices.ContainsFunc(connstring.Passwords(value), func(password string) bool { return !isCommon([]byte(password)) }):
	case isCommon(text):
		return
	case isURL:
		// A webhook's secret is its path.
		lastPart := text[skipBack(text, len(text), isWord):]
		credentials, _, hasUser := strings.Cut(authority, "@")
		user, secret, _ := strings.Cut(credentials, ":")
		if (!hasUser || !isChosenPassword([]byte(user), []byte(secret)) && !isRandom([]byte(user), 20)) && !isRandom(lastPart, 20) {
			return
		}
	case strings.Contains(value, "PRIVATE KEY-----"):
	case isLocation(text), secrecy < token && isPublicName(name):
		return
	case secrecy == notSecret && (!isRandom(text, 20) || !all(text, isPrint)), secrecy == possibleKey && isWordy(text):
		return
	}
	unique := name
	for n := 2; f[unique] != "" && f[unique] != value; n++ {
		unique = name + "." + strconv.Itoa(n)
	}
	f[unique] = value
}

// isPublicName reports whether a generated value under this name also stands in code and URLs.
func isPublicName(name string) bool {
	return slices.ContainsFunc(wordsOf([]byte(name)), func(word string) bool {
		return listed(" public publishable id host hostname url bucket region model version sha commit image email address ", word)
	})
}

func (f fileSecrets) addJSON(name string, node any) {
	switch node := node.(type) {
	case string:
		f.add(name, node)
	case []any:
		for _, item := range node {
			f.addJSON(name, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			f.addJSON(key, node[key])
		}
	}
}

// addKeys leaves out the certificates that share a file with a key.
func (f fileSecrets) addKeys(text string) {
	for block := range strings.SplitSeq(text, "-----BEGIN") {
		if label, _, _ := strings.Cut(block, "\n"); strings.Contains(label, "PRIVATE KEY") {
			body, _, _ := strings.Cut(block, "-----END")
			f.add(privateKey, "-----BEGIN"+strings.Replace(body, "KEY BLOCK", "KEY", 1))
		}
	}
}

// addLines also reads settings that are commented out: an old key is often still valid.
func (f fileSecrets) addLines(text string) {
	for text != "" {
		line, rest, _ := strings.Cut(text, "\n")
		split := strings.IndexByte(line, '=')
		if colon := strings.Index(line, ": "); colon >= 0 && (split < 0 || colon < split) {
			split = colon
		}
		if split < 0 {
			text = rest
			continue
		}
		name := []byte(strings.TrimRight(line[:split], " \t\"'"))
		name = name[skipBack(name, len(name), isName):]
		value := strings.TrimSpace(line[split+1:])
		if value != "" && isQuote(value[0]) {
			value, rest = unquote(text[split+1+strings.IndexByte(line[split+1:], value[0]):], value, rest)
		} else if comment := strings.Index(strings.ReplaceAll(value, "\t", " "), " #"); comment >= 0 {
			value = strings.TrimSpace(value[:comment])
		}
		f.add(string(name), value)
		text = rest
	}
}

// unquote reads the quoted value that text starts with, which may span lines. If
// the quote is never closed, the value is the rest of its line.
func unquote(text, restOfLine, nextLines string) (value, rest string) {
	quote := text[0]
	for i := 1; i < len(text); i++ {
		if text[i] == '\\' && quote == '"' {
			i++
		} else if text[i] == quote {
			after, rest, _ := strings.Cut(text[i+1:], "\n")
			if i >= len(restOfLine) && isPrint(byteAt([]byte(after), 0)) {
				break
			}
			if value = text[1:i]; quote == '"' {
				value = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\n`, "\n", `\$`, "$").Replace(value)
			}
			return value, rest
		}
	}
	return restOfLine[1:], nextLines
}
