package envscrub

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/connstring"
)

// A finding is what is secret about one variable.
type finding struct {
	whole  bool     // the variable is of no use without its secret
	rest   string   // otherwise, the value with its secrets cut out
	values []string // the secrets
}

func inspect(name, value string) finding {
	found := cutFromURLs(value)
	if looksSecret(name) && !isSwitch(value) {
		found.whole = true
		if !locatesSecret(name) && !strings.HasPrefix(value, "~/") && len(found.values) == 0 {
			found.values = []string{value}
		}
	}
	if len(found.values) == 0 {
		found.values = connstring.Passwords(value)
		found.whole = found.whole || len(found.values) > 0
	}
	return found
}

func (f finding) record(name string, secrets map[string]string) {
	count := 0
	for _, value := range f.values {
		if !worthMasking(value) {
			continue
		}
		if count++; count == 1 {
			secrets[name] = value
		} else {
			secrets[name+"#"+strconv.Itoa(count)] = value
		}
	}
}

// looksSecret goes by whole words, so that GIT_AUTHOR_NAME, KEYTIMEOUT and
// TOKENIZERS_PARALLELISM are not caught, and by the endings of run-together
// names such as PGPASSWORD and _authToken.
func looksSecret(name string) bool {
	if name == "PWD" {
		return false
	}
	for word := range strings.FieldsFuncSeq(strings.ToUpper(name), func(r rune) bool { return r < 'A' || r > 'Z' }) {
		switch word {
		case "KEY", "KEYS", "PASS", "PWD", "PW", "PAT", "AUTH", "AUTHORIZATION", "CREDS", "JWT", "BEARER", "COOKIE", "SALT",
			"DSN", "WEBHOOK", "OTP", "IDENT", "MNEMONIC":
			return true
		}
		if hasAnySuffix(word, "TOKEN", "TOKENS", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "SSHPASS",
			"CREDENTIAL", "CREDENTIALS", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY", "AUTHKEY") {
			return true
		}
	}
	return hasAnySuffix(name, "CONNECTION_STRING", "BW_SESSION") || strings.HasPrefix(name, "OP_SESSION_") ||
		strings.HasPrefix(name, "BUNDLE_") && hasAnySuffix(name, "__COM", "__ORG", "__NET", "__IO", "__DEV")
}

// locatesSecret reports whether the variable says where or what a secret is,
// without holding it. Masking its value would garble paths and names.
func locatesSecret(name string) bool {
	return hasAnySuffix(strings.ToUpper(name), "_FILE", "_PATH", "_DIR", "_SOCK", "_HELPER", "_PROVIDER", "_TYPE", "_METHOD",
		"_MODE", "_NAME", "_USER", "_USERNAME", "_HOST", "_DOMAIN", "_ISSUER", "_AUDIENCE", "AUTH_URL", "TOKEN_URL", "APPLICATION_CREDENTIALS") ||
		strings.HasPrefix(name, "GIT_CONFIG_KEY_")
}

func isSwitch(value string) bool {
	switch strings.ToLower(value) {
	case "0", "1", "true", "false", "yes", "no", "on", "off":
		return true
	}
	return false
}

// worthMasking leaves out values that ordinary output is full of.
func worthMasking(value string) bool {
	switch strings.ToLower(value) {
	case "postgres", "password", "changeme", "secret", "example", "default", "development", "production", "testing",
		"localhost", "disabled", "enabled", "required", "undefined", "x-oauth-basic":
		return false
	}
	return len(value) >= 6
}

// cutFromURLs finds the logins and secret query parameters of the URLs in
// value, which may be a list of them or a command line.
func cutFromURLs(value string) finding {
	var found finding
	var rest strings.Builder
	for {
		before, after, ok := strings.Cut(value, "://")
		if !ok {
			break
		}
		rest.WriteString(before + "://")
		end := urlEnd(after)
		rest.WriteString(found.cutQuery(found.cutLogin(after[:end], strings.HasSuffix(before, "ssh"))))
		value = after[end:]
	}
	found.rest = rest.String() + value
	return found
}

// urlEnd finds the end of a URL whose scheme has been read: white space, or the
// scheme of the next one in a list.
func urlEnd(text string) int {
	if next := strings.Index(text, "://"); next >= 0 {
		text = text[:next]
		if separator := strings.LastIndexAny(text, ",|;"); separator >= 0 {
			text = text[:separator]
		}
	}
	if space := strings.IndexAny(text, " \t\r\n"); space >= 0 {
		return space
	}
	return len(text)
}

func (f *finding) cutLogin(address string, overSSH bool) string {
	authority, _, _ := strings.Cut(address, "/")
	at := strings.LastIndexByte(authority, '@')
	if _, port, ok := strings.Cut(authority, ":"); at < 0 && ok && authority[0] != '[' && strings.Trim(port, "0123456789") != "" {
		// What follows the colon is no port, so it is a password with a slash in it.
		at = strings.LastIndexByte(address, '@')
	}
	if at < 0 {
		return address
	}
	user, password, _ := strings.Cut(address[:at], ":")
	if password == "" && overSSH {
		return address
	}
	// Forges take a token in the user's place.
	if len(user) >= 20 {
		f.add(user)
	}
	f.add(password)
	return address[at+1:]
}

func (f *finding) cutQuery(address string) string {
	start := strings.IndexAny(address, "?;")
	if start < 0 {
		return address
	}
	for parameter := range strings.FieldsFuncSeq(address[start+1:], func(r rune) bool { return r == '&' || r == ';' }) {
		if name, value, _ := strings.Cut(parameter, "="); looksSecret(name) || name == "sig" || hasAnySuffix(name, "Signature", "signature") {
			f.whole = true
			f.add(value)
		}
	}
	return address
}

// add records a secret both as the URL spells it and as a program would print it.
func (f *finding) add(secret string) {
	if secret == "" {
		return
	}
	f.values = append(f.values, secret)
	if plain, err := url.PathUnescape(secret); err == nil && plain != secret {
		f.values = append(f.values, plain)
	}
}
