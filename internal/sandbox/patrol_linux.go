package sandbox

import (
	"fmt"
	"slices"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/sandbox/undo"
	"github.com/gatekeeper/gatekeeper/internal/sandbox/wire"
)

// The watchdog looks often at first, when servers open their ports and runaways
// show themselves, and then seldom enough to cost a long build nothing.
const (
	firstPatrol   = 50 * time.Millisecond
	longestPatrol = 250 * time.Millisecond
	maxChanges    = 32
)

// patrol enforces the limits, publishes ports and checks protected files, until the tree has ended.
func (c *command) patrol() {
	defer c.publish(nil)
	for pause := firstPatrol; ; pause = min(pause+pause/8, longestPatrol) {
		select {
		case <-c.ended:
			return
		case <-time.After(pause):
		}
		c.workspace.keeper.startAhead()
		usage, _ := c.measure()
		if limit := c.spec.Limits.passedBy(usage); limit != nil && len(usage.PIDs) > 0 {
			c.report(limit.Message, func(r *Result) { r.Exceeded = limit })
			c.kill()
			return
		}
		if c.tier == Full {
			c.publish(usage.Ports)
		}
		if c.suspect != nil {
			c.workspace.watch.Check(c.suspect, activity(usage), false)
		}
	}
}

// measure asks the warden for the tree's usage. It is not known if the warden was lost.
func (c *command) measure() (usage wire.Usage, known bool) {
	if answer := c.ask(&wire.Message{Kind: wire.Measure}); answer != nil && answer.Kind == wire.Measured {
		if !isClosed(c.ended) {
			c.setUsage(answer.Usage)
		}
		return answer.Usage, true
	}
	return c.lastUsage(), isClosed(c.ended) && c.sawEnd
}

func (c *command) setUsage(usage wire.Usage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.usage = usage
}

func (c *command) lastUsage() wire.Usage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.usage
}

// report adds a finding to the result, or to the job's output if Run has returned.
func (c *command) report(message string, add func(*Result)) {
	c.mu.Lock()
	returned := c.returned
	if !returned {
		add(&c.result)
	}
	c.mu.Unlock()
	if returned {
		fmt.Fprintf(&c.jobOutput, "gatekeeper: %s\n", message)
	}
}

func (c *command) reportChange(found undo.Change) {
	change := Change{Path: found.Path, Undone: found.Blamed && found.Err == nil, Aside: found.Aside}
	switch {
	case !found.Blamed:
		change.Message = fmt.Sprintf("The protected file %s changed while the command ran. It was left so, because the command does not seem to have written it.", found.Path)
	case found.Err != nil:
		change.Message = fmt.Sprintf("The protected path %s was changed without a grant, and could not be put back (%v). Check it before using it.", found.Path, found.Err)
	default:
		change.Message = fmt.Sprintf("The protected path %s was changed without a grant, and the change was undone.", found.Path)
	}
	if found.Aside != "" {
		change.Message += " The changed version is now " + found.Aside + "."
	}
	c.report(change.Message, func(r *Result) {
		r.Changes = slices.DeleteFunc(r.Changes, func(old Change) bool { return old.Path == change.Path && !old.Undone })
		if len(r.Changes) < maxChanges {
			r.Changes = append(r.Changes, change)
		}
	})
}
