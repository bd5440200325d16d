package replay

import (
	"cmp"
	"os"
	"slices"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate/auditlog"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
)

// A Command is one line in one folder, with how often the log holds it.
type Command struct {
	// Text is as it was logged, with its secrets masked.
	Text, Dir, Workspace string
	Times                int
	// Asked counts the times that it needed an approval, and Approved those that it got one.
	Asked, Approved int
	// Refusals holds what the sandbox refused it, in the log's words.
	Refusals map[string]Refused
}

// Refused counts the runs that met a refusal, and those of them that failed.
type Refused struct{ Times, Failed int }

// A History is the commands of the log's newest records, the commonest first.
type History struct {
	Commands []*Command
	// Skipped counts the records that hold no text, or whose folder is gone.
	Skipped int
}

// ReadHistory reads at most limit records, or all for 0.
func ReadHistory(env []string, limit int) (History, error) {
	dirs, err := locations.For(env)
	if err != nil {
		return History{}, err
	}
	log := auditlog.Open(dirs.State)
	defer log.Close()
	var history History
	known := map[[3]string]*Command{}
	err = log.Each(auditlog.Filter{Tool: auditlog.Shell, Limit: limit}, func(r auditlog.Record) error {
		key := [3]string{r.Command, r.Dir, r.Workspace}
		c := known[key]
		if c == nil {
			if _, err := os.Stat(r.Dir); err != nil || r.Command == "" {
				history.Skipped++
				return nil //nolint:nilerr // A folder that is gone only makes this record unusable.
			}
			c = &Command{Text: r.Command, Dir: r.Dir, Workspace: r.Workspace, Refusals: map[string]Refused{}}
			known[key], history.Commands = c, append(history.Commands, c)
		}
		c.count(r)
		return nil
	})
	slices.SortStableFunc(history.Commands, func(a, b *Command) int { return cmp.Compare(b.Times, a.Times) })
	return history, err
}

func (c *Command) count(r auditlog.Record) {
	if r.Event == auditlog.Run && r.Approval != "" {
		c.Approved++
	}
	for _, refusal := range r.Refusals {
		count := c.Refusals[refusal]
		if count.Times++; r.ExitCode != nil && *r.ExitCode != 0 {
			count.Failed++
		}
		c.Refusals[refusal] = count
	}
	// The hook's record of a hooked run has been counted.
	if r.Hooked {
		return
	}
	c.Times++
	if r.Verdict == effect.Ask || r.Approval != "" {
		c.Asked++
	}
}
