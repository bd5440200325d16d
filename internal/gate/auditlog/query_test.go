package auditlog

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatekeeper/gatekeeper/effect"
)

// fill writes count rows, a minute apart and up to now, and shows each record to
// visit as a reader should see it.
func fill(t testing.TB, l *Log, count int, visit func(Record)) {
	random := rand.New(rand.NewPCG(1, 1))
	start := time.Now().UTC().Truncate(time.Minute).Add(-time.Duration(count) * time.Minute)
	must(t, os.MkdirAll(l.dir, 0o700))
	var batch []byte
	seq := 0
	write := func(r Record) {
		body, err := json.Marshal(r)
		must(t, err)
		batch, seq = fmt.Appendf(batch, "%d %s\n", version, body), seq+1
	}
	for seq < count {
		r := Record{
			Time: start.Add(time.Duration(seq) * time.Minute), Event: Hook, Verdict: effect.Allow, Tool: Shell,
			Agent: []string{"codex", "claude-code"}[random.IntN(2)], Workspace: "/home/me/app", Dir: "/home/me/app",
			Program: fmt.Sprint("program", int(random.ExpFloat64()*15)), CommandSHA256: strings.Repeat("0", 64),
		}
		r.Command = fmt.Sprint(r.Program, " --some-flag src/file", seq, ".go | head -50")
		if roll := random.IntN(20); roll < 2 {
			r.Verdict, r.Rule = effect.Verdict(roll), fmt.Sprint("rule", random.IntN(8))
		} else if roll < 12 {
			r.Event, r.ID, r.Hooked = Run, fmt.Sprintf("%012d", seq), roll < 10
		}
		write(r)
		number := int64(seq)
		if r.Event == Run && seq < count {
			r.Outcome = Outcome{ExitCode: new(random.IntN(10) / 9), DurationMS: random.Int64N(2 << random.IntN(16))}
			write(Record{ID: r.ID, Time: r.Time, Event: finished, Agent: r.Agent, Tool: r.Tool, Program: r.Program, Verdict: r.Verdict, Outcome: r.Outcome})
		}
		r.Seq = number
		visit(r)
		if len(batch) > 3<<20 || seq >= count {
			must(t, os.WriteFile(l.path(spoolFile), batch, 0o600))
			must(t, l.Fold())
			batch = batch[:0]
		}
	}
}

func plainlyFiltered(records []Record, f Filter) []Record {
	is := func(want, got string) bool { return want == "" || want == got }
	return slices.DeleteFunc(slices.Clone(records), func(r Record) bool {
		return !is(f.Verdict, r.Verdict.String()) || !is(f.Agent, r.Agent) || !is(f.Tool, r.Tool) || !is(f.Program, r.Program) ||
			r.Time.Before(f.Since) || !f.Until.IsZero() && r.Time.After(f.Until) || r.Seq <= f.After || f.Before > 0 && r.Seq >= f.Before
	})
}

func plainStats(records []Record) (s Stats) {
	verdicts, programs, failing := map[effect.Verdict]int64{}, map[string]int64{}, map[string]int64{}
	rules := map[effect.Verdict]map[string]int64{effect.Allow: {}, effect.Ask: {}, effect.Deny: {}}
	var durations []int64
	for _, r := range records {
		if !r.Hooked {
			s.Decisions++
			verdicts[r.Verdict]++
			programs[r.Program]++
			rules[r.Verdict][r.Rule]++
		}
		if r.ExitCode != nil {
			durations = append(durations, r.DurationMS)
			s.Durations.TotalMS += r.DurationMS
			s.Failures += int64(*r.ExitCode)
			failing[r.Program] += int64(*r.ExitCode)
		}
	}
	maps.DeleteFunc(failing, func(_ string, n int64) bool { return n == 0 })
	s.Allow, s.Ask, s.Deny, s.Runs = verdicts[effect.Allow], verdicts[effect.Ask], verdicts[effect.Deny], int64(len(durations))
	s.Programs, s.AskRules, s.DenyRules, s.FailingPrograms = top(programs), top(rules[effect.Ask]), top(rules[effect.Deny]), top(failing)
	if slices.Sort(durations); len(durations) > 0 {
		percentile := func(percent int) int64 {
			value, scale := durations[(len(durations)*percent+99)/100-1], int64(1)
			for value >= 10*scale {
				scale *= 10
			}
			return value / scale * scale
		}
		s.Durations.MedianMS, s.Durations.P95MS, s.Durations.LongestMS = percentile(50), percentile(95), slices.Max(durations)
	}
	return s
}

func TestBlocksAnswerAsAPlainScanWould(t *testing.T) {
	t.Parallel()
	l := newLog(t)
	var records []Record
	fill(t, l, 3*blockSize+100, func(r Record) { records = append(records, r) })
	early, late := records[len(records)/5].Time, records[len(records)*4/5].Time
	check := func(f Filter) {
		t.Helper()
		want := plainlyFiltered(records, f)
		if got, err := l.Stats(f); f.Before+f.After == 0 && (err != nil || !reflect.DeepEqual(got, plainStats(want))) {
			t.Errorf("stats for %+v: %v\n got %+v\nwant %+v", f, err, got, plainStats(want))
		}
		if f.Limit > 0 && f.After > 0 {
			want = want[:min(len(want), f.Limit)]
		} else if f.Limit > 0 {
			want = want[max(0, len(want)-f.Limit):]
		}
		if got := query(t, l, f); !reflect.DeepEqual(got, want) {
			t.Errorf("%+v: got %d records, and not the %d wanted", f, len(got), len(want))
		}
	}
	for _, f := range []Filter{
		{}, {Limit: 5}, {Verdict: "deny", Limit: 900}, {Agent: "codex", Program: "program70"}, {Tool: "other"}, {Program: "program90", Limit: 9999},
		{Since: early, Until: late, Verdict: "ask"}, {Until: early, Limit: 3},
		{Before: blockSize + 2, Limit: 7}, {After: blockSize - 3, Limit: 7}, {After: 2*blockSize - 1, Before: 2*blockSize + 9},
	} {
		check(f)
	}
	wantSound(t, l)

	l.SetRetention(time.Since(records[len(records)/2].Time))
	add(t, l, Record{Event: Control})
	pruned := wantSound(t, l).Pruned
	records = slices.DeleteFunc(records, func(r Record) bool { return r.Seq <= pruned })
	if pruned < blockSize {
		t.Fatalf("only %d records were pruned", pruned)
	}
	check(Filter{Tool: Shell, Limit: 5})

	tamper(t, l, "DELETE FROM sums WHERE verdict = 'deny'")
	wantProblem(t, l, "", "the sums of records")
}

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m": "2026-03-10T09:30:00Z", "1.5d": "2026-03-08T23:00:00Z", "2026-03-01": "2026-02-28T23:00:00Z",
		"2026-03-01 14:30": "2026-03-01T13:30:00Z", "2026-03-01T14:30:00-02:00": "2026-03-01T16:30:00Z",
		"d": "", "-1h": "", "999999d": "", "yesterday": "",
	} {
		got, err := ParseTime(text, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format(time.RFC3339) != want {
			t.Errorf("%q: got %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestTextShowsControlCharactersEscaped(t *testing.T) {
	const hostile = "a\x1b[2K\nb"
	text := Record{Event: Run, Agent: hostile, Tool: hostile, Command: hostile, Reason: hostile}.Text() + Stats{Programs: []Count{{hostile, 1}}}.Text()
	if strings.Count(text, `a\x1b[2K\nb`) != 5 {
		t.Errorf("got %q", text)
	}
}

func BenchmarkMillionRecords(b *testing.B) {
	l := newLog(b)
	fill(b, l, 1_000_000, func(Record) {})
	monthAgo := time.Now().AddDate(0, -1, 0)
	for name, f := range map[string]Filter{
		"all": {}, "denied": {Verdict: "deny"}, "rare": {Program: "program140"}, "none": {Agent: "nobody"}, "old": {Since: monthAgo.AddDate(-1, 0, 0), Until: monthAgo},
	} {
		f.Limit = 50
		b.Run("log/"+name, func(b *testing.B) {
			for b.Loop() {
				query(b, l, f)
			}
		})
		b.Run("stats/"+name, func(b *testing.B) {
			for b.Loop() {
				_, err := l.Stats(f)
				must(b, err)
			}
		})
	}
}
