package policyedit

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
	"github.com/gatekeeper/gatekeeper/policies"
)

// A Binding ties a key of a project's dotenv files to the hosts that it is for.
type Binding struct {
	Key   string
	Hosts []string
}

// Bind saves a bundle for each binding in the user's policy, for this project alone, and returns the file's name.
func Bind(g *gate.Gate, here policies.Sources, bindings []Binding) (string, error) {
	return editPolicy(here.Env, func(_ string, text []byte) ([]byte, error) {
		var keys []string
		project := sha256.Sum256([]byte(here.Workspace)) // another project may bind the same key
		for _, b := range bindings {
			keys = append(keys, b.Key)
			text = Append(text, fmt.Sprintf(
				"[credentials.%s-%x]\nenv      = [%s]\nhosts    = %s\ninject   = true\ndotenv   = true\nprojects = [%s]\n",
				strings.ToLower(b.Key), project[:3], tomldoc.Quote(b.Key), tomldoc.QuoteAll(b.Hosts), tomldoc.Quote(here.Workspace)))
		}
		here.UserText = text
		if _, err := gate.NewTrial(gate.Scenario{Sources: here}); err != nil {
			return nil, err
		}
		return text, g.RecordChange(here.Env, "allow", "bind "+strings.Join(keys, ", "))
	})
}
