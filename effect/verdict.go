package effect

import (
	"errors"
	"strconv"
)

// A Verdict is the answer to "may this run?". The zero value is Deny, so a
// decision that was never filled in lets nothing through.
type Verdict uint8

// The verdicts, strictest first.
const (
	Deny Verdict = iota
	Ask
	Allow
)

// Stricter returns the stricter of v and other.
func (v Verdict) Stricter(other Verdict) Verdict { return min(v, other) }

func (v Verdict) String() string {
	switch v {
	case Allow:
		return "allow"
	case Ask:
		return "ask"
	default:
		return "deny"
	}
}

// MarshalText writes "allow", "ask" or "deny".
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads "allow", "ask" or "deny", and refuses all else.
func (v *Verdict) UnmarshalText(text []byte) error {
	for _, known := range [...]Verdict{Deny, Ask, Allow} {
		if string(text) == known.String() {
			*v = known
			return nil
		}
	}
	*v = Deny
	return errors.New("unknown verdict " + strconv.Quote(string(text)) + ` (use "allow", "ask" or "deny")`)
}
