// Package allowance describes one thing that the user has allowed: for good, as
// an [[allow]] table of their policy, or for one conversation of an agent.
package allowance

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
)

// A Kind says what an allowance gives. It is also the key that holds the value in an [[allow]] table.
type Kind string

// The kinds of allowance.
const (
	Host    Kind = "host"    // any command may reach the host
	Port    Kind = "port"    // any command may reach that port of this machine
	Read    Kind = "read"    // any command may read the path
	Write   Kind = "write"   // any command may read and write the path
	Env     Kind = "env"     // any command sees the variable
	Command Kind = "command" // an allow rule with this match
)

// An Allowance is one thing that needs no more asking.
type Allowance struct {
	// ID names a saved allowance, for revoking it.
	ID    string `json:"id,omitempty"`
	Kind  Kind   `json:"kind"`
	Value string `json:"value"`
	// Project is the workspace that it holds for. If it is empty, it holds everywhere.
	Project string `json:"project,omitempty"`
	// Expires is zero for an allowance that lasts until it is revoked.
	Expires time.Time `json:"expires,omitzero"`
	// Note says where the allowance came from.
	Note string `json:"note,omitempty"`
}

// Expired reports whether the allowance has ended by now.
func (a Allowance) Expired(now time.Time) bool { return !a.Expires.IsZero() && !now.Before(a.Expires) }

// Key is the same for allowances that give the same in the same project.
func (a Allowance) Key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", a.Kind, a.Value, a.Project))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:5]))
}

// String says what is allowed, in the words of `gatekeeper allow`.
func (a Allowance) String() string { return string(a.Kind) + " " + a.Value }

// TOML writes the allowance as a table that can follow any policy.
func (a Allowance) TOML() string {
	var text strings.Builder
	text.WriteString("[[allow]]\n")
	add := func(key, value string) {
		if value == "" {
			return
		}
		if key != string(Port) || strings.Trim(value, "0123456789") != "" {
			value = tomldoc.Quote(value)
		}
		fmt.Fprintf(&text, "%-7s = %s\n", key, value)
	}
	add("id", a.ID)
	add(string(a.Kind), a.Value)
	add("project", a.Project)
	if !a.Expires.IsZero() {
		add("expires", a.Expires.UTC().Format(time.RFC3339))
	}
	add("note", a.Note)
	return text.String()
}

// FromTable reads an [[allow]] table as it is written, and leaves its faults to the policy's loader.
func FromTable(table *tomldoc.Value) (a Allowance) {
	for _, item := range table.Items {
		switch item.Key {
		case "id":
			a.ID = item.Text
		case "project":
			a.Project = item.Text
		case "expires":
			a.Expires, _ = time.Parse(time.RFC3339, item.Text)
		case "note":
			a.Note = item.Text
		default:
			a.Kind, a.Value = Kind(item.Key), item.Text
		}
	}
	if a.ID == "" {
		a.ID = a.Key()
	}
	return a
}
