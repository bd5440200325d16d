package gate

import "github.com/gatekeeper/gatekeeper/redact"

// placeholderNotes explain why a command fails that passes on a masked value, such as a token from its own server.
func placeholderNotes(command string) []string {
	if !redact.HasPlaceholder(command) {
		return nil
	}
	return []string{"the command holds a placeholder, which was passed on as it is, and not as the secret that it stands for. " +
		"Only what you are shown is masked, so keep the value inside the shell: `TOKEN=$(curl ... | jq -r .token); " +
		`curl -H "Authorization: Bearer $TOKEN" ...` + "`. For a later command, save it to a file in $TMPDIR and use $(cat FILE)"}
}
