package daemon

import (
	"context"
	"os"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/gate/auditlog"
	"github.com/gatekeeper/gatekeeper/internal/rpc/client"
)

// HookDeadline is how long a hook may take to decide. Agents allow it more.
const HookDeadline = 5 * time.Second

// The bounds on the records of one answer to "log".
const (
	defaultRecords = 100
	maxRecords     = 10_000
)

func (c *connection) dispatch(r request) (any, error) {
	method, known := c.method(r.Method)
	if !known {
		return nil, errorf(client.CodeUnknownMethod, "there is no method %q", r.Method)
	}
	if r.Method != "check" {
		if err := c.peer.checkConfinement(); err != nil {
			return nil, err
		}
	}
	return method(r)
}

func (c *connection) method(name string) (method func(request) (any, error), known bool) {
	s := c.server
	switch name {
	case "check":
		return taking(c.check), true
	case "run":
		return c.startRun, true
	case "cancel", "signal", "resize":
		return c.control, true
	case "hook":
		return taking(c.hook), true
	case "hello":
		return taking(s.hello), true
	case "status":
		return taking(s.status), true
	case "stop":
		return taking(s.stopNow), true
	case "jobs":
		return taking(func(struct{}) (any, error) { return s.gate.Jobs(), nil }), true
	case "kill":
		return taking(s.kill), true
	case "log":
		return taking(s.query), true
	case "log.stats":
		return taking(func(filter auditlog.Filter) (any, error) { return s.auditLog().Stats(filter) }), true
	case "log.verify":
		return taking(func(known knownHead) (any, error) { return s.auditLog().Verify(known.Head) }), true
	}
	return nil, false
}

func taking[Params any](method func(Params) (any, error)) func(request) (any, error) {
	return func(r request) (any, error) {
		var params Params
		if err := r.decode(&params); err != nil {
			return nil, err
		}
		return method(params)
	}
}

// A Checked is the answer to "check".
type Checked struct {
	effect.Decision
	// Warning says that the policy is broken, and that its last good state decided.
	Warning string `json:"warning,omitempty"`
}

func (c *connection) check(params client.CheckParams) (any, error) {
	if err := c.server.complete(&params); err != nil {
		return nil, err
	}
	ruling, err := c.server.gate.Check(c.ctx, requestOf(params))
	if err != nil {
		return nil, err
	}
	c.server.gate.Announce(ruling)
	return Checked{ruling.Decision, ruling.Warning}, nil
}

func (s *server) complete(params *client.CheckParams) error {
	if params.Command == "" && params.Env == nil || params.Dir == "" {
		return errorf(client.CodeInvalidParams, `the params must hold a "command" and a "cwd"`)
	}
	if params.Env == nil {
		params.Env = s.Env
	}
	return nil
}

func requestOf(params client.CheckParams) gate.Request {
	return gate.Request{
		Command:      params.Command,
		Dir:          params.Dir,
		Env:          params.Env,
		Workspace:    params.Workspace,
		Agent:        params.Agent,
		Conversation: params.Conversation,
		Uncontained:  params.Uncontained,
		Extra:        params.Extra,
	}
}

func (c *connection) hook(call client.HookCall) (any, error) {
	if err := c.server.admitBuild(call.Build); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), HookDeadline)
	defer cancel()
	return c.server.Hook(ctx, c.server.gate, call), nil
}

// A Greeting is the answer to "hello".
type Greeting struct {
	Protocol int    `json:"protocol"`
	Version  string `json:"version"`
	PID      int    `json:"pid"`
}

func (s *server) hello(hello client.Hello) (any, error) {
	return Greeting{client.Protocol, s.Version, os.Getpid()}, s.admitBuild(hello.Build)
}

func (s *server) stopNow(struct{}) (any, error) {
	s.stop(errStopped)
	s.leave("stopped")
	return struct{}{}, nil
}

// KillParams names one job, or all commands and jobs.
type KillParams struct {
	Job int  `json:"job,omitempty"`
	All bool `json:"all,omitempty"`
}

func (s *server) kill(params KillParams) (any, error) {
	if params.All {
		s.gate.Runner().KillAll()
		return struct{}{}, nil
	}
	return struct{}{}, s.gate.Runner().Kill(params.Job)
}

type knownHead struct {
	Head string `json:"head"`
}

func (s *server) auditLog() *auditlog.Log { return s.gate.AuditLog(s.dirs.State) }

func (s *server) query(filter auditlog.Filter) (any, error) {
	if filter.Limit == 0 {
		filter.Limit = defaultRecords
	}
	if filter.Limit < 0 || filter.Limit > maxRecords {
		return nil, errorf(client.CodeInvalidParams, `"limit" must be from 1 to %d: page with "before" or "after"`, maxRecords)
	}
	records, err := s.auditLog().Query(filter)
	return append([]auditlog.Record{}, records...), err
}
