package gate

import (
	"slices"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/access/credentials"
	"github.com/gatekeeper/gatekeeper/internal/gate/auditlog"
	"github.com/gatekeeper/gatekeeper/internal/sandbox"
	"github.com/gatekeeper/gatekeeper/redact"
)

func (r *Ruling) applyPolicy() error {
	if call := r.request.MCP; call != nil {
		decision, opinion := r.Policy.DecideMCP(call.Server, call.Tool)
		if r.NoOpinion = !opinion; r.NoOpinion {
			decision = effect.Decision{Verdict: effect.Allow}
		}
		r.decide(decision)
		return nil
	}
	requested, err := r.site.requested(r.request)
	if err != nil {
		return err
	}
	decision := r.Policy.DecideRequest(r.Line, requested, r.Contained)
	if services := r.services(decision); len(services) > 0 {
		requested = append(requested, services...)
		decision = r.Policy.DecideRequest(r.Line, requested, r.Contained)
	}
	// A rule can lend a credential too, so only a decision tells which the line gets.
	if peeks := credentials.Peeks(r.Line, decision.Grant.Credentials, r.request.Env, r.site.env); len(peeks) > 0 {
		judged := r.Line
		judged.Effects = slices.Concat(judged.Effects, peeks)
		decision = r.Policy.DecideRequest(judged, requested, r.Contained)
	}
	r.decide(decision)
	if tier := r.Policy.Sandbox.Tier; r.request.isCommand() && !r.Contained && (tier == string(sandbox.Full) || tier == string(sandbox.Basic)) {
		r.refuse("sandbox.tier", "the policy demands the "+tier+" tier, and this command would run with no sandbox",
			"Tell the user: `gatekeeper doctor` says what is missing here.")
	}
	return nil
}

// A Filter redacts what a tool other than the shell has returned.
type Filter struct {
	*redact.Redactor
	gate   *Gate
	ruling *Ruling
}

// Filter returns the caller's redactor, which also knows the workspace's secret files.
func (g *Gate) Filter(request Request) (filter Filter, err error) {
	defer settle(request.Env, &err)
	ruling, err := g.locate(request)
	if err != nil {
		return Filter{}, err
	}
	return Filter{g.redactorFor(ruling.site, ruling.site.paths.Layout()), g, ruling}, nil
}

// Record notes in the audit log what was found in a tool's result, if anything was.
func (f Filter) Record(found redact.Report) (err error) {
	defer settle(f.ruling.request.Env, &err)
	if len(found.Masked)+len(found.Injection) == 0 {
		return nil
	}
	f.ruling.decide(effect.Decision{Verdict: effect.Allow})
	_, err = f.gate.record(f.ruling, auditlog.Record{
		Event:   auditlog.Hook,
		Hooked:  true, // its decision is counted already
		Outcome: auditlog.Outcome{Redactions: found.Masked, Injection: found.Injection},
	})
	return err
}
