package auditlog

import (
	"fmt"
	"math"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
)

// A Filter selects records. Its zero value selects all.
type Filter struct {
	// Verdict is "allow", "ask" or "deny".
	Verdict string    `json:"verdict,omitempty"`
	Agent   string    `json:"agent,omitempty"`
	Tool    string    `json:"tool,omitempty"`
	Program string    `json:"program,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
	// Before and After are bounds on Seq, for paging. Neither is included.
	Before int64 `json:"before,omitempty"`
	After  int64 `json:"after,omitempty"`
	// Limit keeps the newest so many records or, with After, the oldest. 0 keeps all.
	Limit int `json:"limit,omitempty"`
}

const (
	// matchNames suits both records and sums, and takes Filter.names.
	matchNames = "?1 IN ('', verdict) AND ?2 IN ('', agent) AND ?3 IN ('', tool) AND ?4 IN ('', program)"
	// matchRecords takes Filter.within.
	matchRecords = "seq BETWEEN ?5 AND ?6 AND " + matchNames + " AND time BETWEEN ?7 AND ?8"
)

func (f Filter) validate() error {
	if f.Limit < 0 || f.Before < 0 || f.After < 0 {
		return fmt.Errorf("limit, before and after can't be negative")
	}
	if f.Verdict == "" {
		return nil
	}
	return new(effect.Verdict).UnmarshalText([]byte(f.Verdict))
}

func (f Filter) names(more ...any) []any {
	return append([]any{f.Verdict, f.Agent, f.Tool, f.Program}, more...)
}

func (f Filter) within(b block, more ...any) []any {
	first, last := f.seqs(b)
	since, until := f.times()
	return append(f.names(first, last, since, until), more...)
}

func (f Filter) seqs(b block) (first, last int64) {
	first, last = max(b.first, min(f.After, b.last)+1), b.last
	if f.Before > 0 {
		last = min(last, f.Before-1)
	}
	return first, last
}

func (f Filter) times() (since, until int64) {
	since, until = math.MinInt64, math.MaxInt64
	if !f.Since.IsZero() {
		since = f.Since.UnixMicro()
	}
	if !f.Until.IsZero() {
		until = f.Until.UnixMicro()
	}
	return since, until
}

// covers reports whether b is sealed and lies wholly within the filter's bounds.
func (f Filter) covers(b block) bool {
	first, last := f.seqs(b)
	since, until := f.times()
	return b.sealed && first == b.first && last == b.last && since <= b.earliest && b.latest <= until
}

// mayMatch reports whether b is worth reading.
func (db *database) mayMatch(f Filter, b block) (bool, error) {
	if first, last := f.seqs(b); first > last || !b.sealed {
		return first <= last, nil
	}
	if since, until := f.times(); b.latest < since || until < b.earliest {
		return false, nil
	}
	found, err := db.number("SELECT 1 FROM sums WHERE block = ?5 AND "+matchNames+" LIMIT 1", f.names(b.number)...)
	return found == 1, err
}

// ParseTime reads a time as people give it: an age such as "90m" or "7d", a
// date, a local date and time, or RFC 3339. The empty text is the zero time.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	age, unit := text, time.Duration(1)
	if last := len(text) - 1; text[last] == 'd' {
		age, unit = text[:last]+"h", 24
	}
	if length, err := time.ParseDuration(age); err == nil && length >= 0 && length < math.MaxInt64/unit {
		return now.Add(-length * unit), nil
	}
	for _, layout := range [...]string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf(`%q is not a time: give an age ("90m", "7d"), a date ("2026-03-01") or both date and time ("2026-03-01 14:30")`, text)
}
