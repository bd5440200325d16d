package approvals

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"
	"time"
)

const ticketLength = 20

// The reasons for which a ticket is not honoured.
var (
	ErrNoTicket = errors.New("its ticket is unknown, has expired or was used")
	ErrBeyond   = errors.New("it now does more, or something else, than its ticket was issued for")
)

// How says in which way a person agreed.
type How string

// The ways of agreeing.
const (
	AgentPrompt How = "agent-prompt" // the agent runs the command only if its own prompt is answered yes
	Once        How = "once"
	ForAWhile   How = "for-a-while"
)

type ticket struct {
	Scope Scope `json:"scope"`
	How   How   `json:"how"`
}

// Issue stores a ticket for one run within scope, and returns its id.
func (s Store) Issue(scope Scope, how How, life time.Duration) (id string, err error) {
	err = s.locked(func() error {
		id, err = s.issue(scope, how, life)
		return err
	})
	return id, err
}

func (s Store) issue(scope Scope, how How, life time.Duration) (string, error) {
	id := newID(ticketLength)
	if err := s.write(tickets, id, ticket{scope, how}, s.now().Add(life)); err != nil {
		return "", err
	}
	return id, nil
}

// Redeem spends a ticket on a run. Of several callers, one succeeds.
//
// Inside an agent's own sandbox the store is read-only, and the ticket lasts
// until it expires. There it is the hook that prevents a second use, by taking
// the ticket off any `gatekeeper run` that the agent types.
func (s Store) Redeem(id string, scope Scope) (How, error) {
	if len(id) != ticketLength || strings.Trim(id, idAlphabet) != "" {
		return "", ErrNoTicket
	}
	var stored ticket
	err := s.read(tickets, id, &stored)
	if err == nil && !stored.Scope.Covers(scope) {
		return "", ErrBeyond
	}
	if err == nil {
		if err = s.remove(tickets, id); errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) {
			err = nil
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", ErrNoTicket
	case err != nil:
		return "", err
	}
	return stored.How, nil
}
