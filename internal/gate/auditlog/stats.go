package auditlog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/gatekeeper/gatekeeper/effect"
)

const topSize = 10

// Stats sum up a part of the log.
type Stats struct {
	// Decisions counts a command once, though both its hook and its run decide.
	Decisions int64 `json:"decisions"`
	Allow     int64 `json:"allow"`
	Ask       int64 `json:"ask"`
	Deny      int64 `json:"deny"`
	// Programs are the most frequent; AskRules and DenyRules, the rules that stopped most.
	Programs  []Count `json:"programs"`
	AskRules  []Count `json:"ask_rules"`
	DenyRules []Count `json:"deny_rules"`
	// Runs counts commands that ran to an end, and Failures those that didn't exit 0.
	Runs            int64     `json:"runs"`
	Failures        int64     `json:"failures"`
	FailingPrograms []Count   `json:"failing_programs"`
	Durations       Durations `json:"durations"`
}

// A Count is how often a name came up.
type Count struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

// Durations are those of runs. The percentiles are cut to their first digit.
type Durations struct {
	MedianMS  int64 `json:"median_ms"`
	P95MS     int64 `json:"p95_ms"`
	LongestMS int64 `json:"longest_ms"`
	TotalMS   int64 `json:"total_ms"`
}

type tally struct {
	Stats
	programs, askRules, denyRules, failing map[string]int64
	buckets                                map[int64]int64
}

// Stats sums up the records that match. It ignores the filter's Limit.
func (l *Log) Stats(filter Filter) (Stats, error) {
	if err := filter.validate(); err != nil {
		return Stats{}, err
	}
	t := tally{Stats{}, map[string]int64{}, map[string]int64{}, map[string]int64{}, map[string]int64{}, map[int64]int64{}}
	err := l.reading(func(db *database) error {
		return db.read(func() error { return t.addBlocks(db, filter) })
	})
	t.Programs, t.AskRules, t.DenyRules, t.FailingPrograms = top(t.programs), top(t.askRules), top(t.denyRules), top(t.failing)
	t.Durations.MedianMS, t.Durations.P95MS = t.percentile(50), t.percentile(95)
	return t.Stats, err
}

func (t *tally) addBlocks(db *database, filter Filter) error {
	blocks, err := db.blocks()
	for i := 0; i < len(blocks) && err == nil; i++ {
		var worthwhile bool
		if b := blocks[i]; filter.covers(b) {
			err = db.each("SELECT "+sumColumns+" FROM sums WHERE block = ?5 AND "+matchNames, t.add, filter.names(b.number)...)
		} else if worthwhile, err = db.mayMatch(filter, b); worthwhile {
			err = db.each(sumRecords+matchRecords+sumGroups, t.add, filter.within(b)...)
		}
	}
	return err
}

// add takes a row of sumColumns.
func (t *tally) add(sum *sqlite3.Stmt) {
	const event, program, verdict, rule, hooked, ending, bucket, count, total, longest = 0, 3, 4, 5, 6, 7, 8, 9, 10, 11
	n := sum.ColumnInt64(count)
	switch Event(sum.ColumnRawText(event)) {
	case Hook, Check, Run:
		if sum.ColumnBool(hooked) {
			return
		}
		t.Decisions += n
		t.programs[sum.ColumnText(program)] += n
		switch sum.ColumnText(verdict) {
		case effect.Allow.String():
			t.Allow += n
		case effect.Ask.String():
			t.Ask += n
			t.askRules[sum.ColumnText(rule)] += n
		default:
			t.Deny += n
			t.denyRules[sum.ColumnText(rule)] += n
		}
	case finished:
		t.Runs += n
		if sum.ColumnInt(ending) != 0 {
			t.Failures += n
			t.failing[sum.ColumnText(program)] += n
		}
		t.buckets[sum.ColumnInt64(bucket)] += n
		t.Durations.TotalMS += sum.ColumnInt64(total)
		t.Durations.LongestMS = max(t.Durations.LongestMS, sum.ColumnInt64(longest))
	}
}

func (t *tally) percentile(percent int64) int64 {
	var seen int64
	for _, bucket := range slices.Sorted(maps.Keys(t.buckets)) {
		if seen += t.buckets[bucket]; seen*100 >= t.Runs*percent {
			return bucket
		}
	}
	return 0
}

func top(counts map[string]int64) []Count {
	list := []Count{}
	for name, count := range counts {
		if name != "" {
			list = append(list, Count{name, count})
		}
	}
	slices.SortFunc(list, func(a, b Count) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name)) })
	return list[:min(len(list), topSize)]
}
