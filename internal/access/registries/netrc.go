package registries

import "strings"

// NetrcLogin returns the username and password that a .netrc file gives for host.
// Its default entry is passed over: that one is for any host at all.
func NetrcLogin(text, host string) map[string]string {
	var words []string
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			words = append(words, strings.Fields(line)...)
		}
	}
	login := map[string]string{}
	for matching := false; len(words) >= 2; {
		key, value := words[0], strings.Trim(words[1], `"`)
		switch {
		case matching && (key == "machine" || key == "default" || key == "macdef"):
			return login
		case key == "machine":
			matching = strings.EqualFold(value, host)
		case matching && key == "login":
			login["username"] = value
		case matching && key == "password":
			login["password"] = value
		case key != "login" && key != "password" && key != "account":
			words = words[1:]
			continue
		}
		words = words[2:]
	}
	return login
}
