package setup

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/gate/auditlog"
	"github.com/gatekeeper/gatekeeper/internal/lang/address"
	"github.com/gatekeeper/gatekeeper/internal/store/allowance"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/pathguard"
)

const (
	logAge     = 30 * 24 * time.Hour
	logRecords = 20_000
)

// fromLog proposes what was refused to this project's commands. Project code chooses what it
// tries, so the log is trusted no more than the project's files.
func (s *survey) fromLog() {
	dirs, err := locations.For(s.env)
	if err == nil {
		log := auditlog.Open(dirs.State)
		defer log.Close()
		filter := auditlog.Filter{Tool: auditlog.Shell, Since: time.Now().Add(-logAge), Limit: logRecords}
		err = log.Each(filter, func(r auditlog.Record) error {
			if r.Workspace == s.Paths.Workspace() {
				s.fromRecord(r)
			}
			return nil
		})
	}
	if err != nil {
		s.fault("the log", err)
	}
}

func (s *survey) fromRecord(r auditlog.Record) {
	const source = "the log"
	command := fmt.Sprintf("`%.60s`", r.Command)
	if r.Approval != "" {
		for _, port := range r.Grant.Ports {
			s.proposePort(port, source, "approved for "+command)
		}
	}
	detail := "refused to " + command
	for _, refusal := range r.Refusals {
		verb, what, _ := strings.Cut(refusal, " ")
		if port, isPort := address.Port(strings.TrimPrefix(what, "this machine's port ")); isPort {
			s.proposePort(port, source, detail)
			continue
		}
		switch {
		case r.ExitCode == nil || *r.ExitCode == 0:
			// It did without, as with telemetry.
		case verb == "reading":
			if path, err := pathguard.Resolve("/", what); err == nil && !beneath.Is(path, r.Workspace) {
				s.propose(allowance.Read, s.packageAround(path), source, detail)
			}
		case verb == "writing" && !beneath.Is(what, r.Workspace):
			s.propose(allowance.Write, what, source, detail)
		case verb == "reaching" && !strings.ContainsAny(what, "/@"):
			s.needHost(what, source, detail)
		}
	}
}

func (s *survey) needHost(hostPort, source, detail string) {
	host, port := address.SplitHost(hostPort)
	if _, direct := address.ParseIP(host); direct {
		return // from a program that ignores the proxy, which no grant helps
	}
	if port == "" {
		hostPort = net.JoinHostPort(host, "443")
	}
	s.propose(allowance.Host, hostPort, source, detail)
}

// packageAround widens a file to its package, whose other files would be refused next.
func (s *survey) packageAround(path string) string {
	for dir := path; s.vetPlace(dir) == ""; dir = filepath.Dir(dir) {
		if s.isPackage(dir) {
			return dir
		}
	}
	return path
}
