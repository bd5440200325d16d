package setup

import (
	"bytes"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gatekeeper/gatekeeper/internal/gate/auditlog"
	"github.com/gatekeeper/gatekeeper/internal/lang/address"
	"github.com/gatekeeper/gatekeeper/internal/store/allowance"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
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
	for _, withheld := range r.Withheld {
		if name, isVariable := strings.CutPrefix(withheld, "env "); isVariable {
			s.needVariable(name, source)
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
				s.needPath(path, source, detail)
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

// needPath widens a file to its package, whose other files would be refused next. Outside
// a package it proposes no folder, and only a file that it can see to be free of secrets.
func (s *survey) needPath(path, source, detail string) {
	for dir := path; s.vetPlace(dir) == ""; dir = filepath.Dir(dir) {
		if s.isPackage(dir) {
			s.propose(allowance.Read, dir, source, detail)
			return
		}
	}
	if objection := s.vetPlace(path); objection != "" {
		s.leaveOut(allowance.Read, path, source, objection)
	} else if !isPlainText(path) || holdsSecret(path) {
		s.leaveOut(allowance.Read, path, source, "it may hold secrets; if it doesn't, use `gatekeeper allow read`")
	} else {
		s.propose(allowance.Read, path, source, detail)
	}
}

func isPlainText(path string) bool {
	content, err := filecache.Read(path, maxFileSize)
	return err == nil && utf8.Valid(content) && !bytes.Contains(content, []byte{0})
}
