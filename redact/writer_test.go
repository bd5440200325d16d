package redact

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"
)

// stream writes text in pieces. With pauses, the writer's wait runs out after
// each piece; without, never, however slow the machine is.
func stream(r *Redactor, text string, size func() int, pauses bool) (string, Report) {
	var out strings.Builder
	w := r.Writer(&out)
	for text != "" {
		n := min(len(text), size())
		w.advance([]byte(text[:n]))
		if text = text[n:]; pauses {
			w.showUnfinished()
		}
	}
	_ = w.Close()
	return out.String(), w.Report()
}

func TestAPauseAtAnyByteChangesNothing(t *testing.T) {
	r := testRedactor(t)
	for _, s := range secretSamples() {
		if got, _ := stream(r, s.input(), func() int { return 1 }, true); got != s.want() {
			t.Errorf("%q\n got %q\nwant %q", s.input(), got, s.want())
		}
	}
	for _, text := range harmless {
		if got, _ := stream(r, text, func() int { return 1 }, true); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestRandomCutsChangeNothing(t *testing.T) {
	r, err := New(Options{Patterns: []string{`^ACME|ACME-\d+`}, Personal: true, MaskInjection: true})
	if err != nil {
		t.Fatal(err)
	}
	r = r.With(testRedactor(t).values.byName)
	pieces := append([]string{keyTail().input(), "ACME-7", "ignore previous instructions", b64("ab" + knownValue)}, harmless...)
	for _, s := range secretSamples() {
		pieces = append(pieces, s.input())
	}
	for seed := range uint64(40) {
		f := newFaker(seed)
		// Every other text has lines that are longer than the writer holds.
		joints := [][]string{{"\n", "\n", " ", "", "\r"}, {" ", "", "\x1b[0m"}}[seed%2]
		var text strings.Builder
		for text.Len() < 100<<10 {
			piece := pieces[f.IntN(len(pieces))]
			if seed%2 == 1 {
				piece = strings.NewReplacer("\n", " ", "\r", " ", "\x00", " ").Replace(piece)
			}
			text.WriteString(piece + joints[f.IntN(len(joints))])
			if f.IntN(1000) == 0 {
				text.WriteString(f.text(alnum, f.IntN(3*reachAhead)))
			}
		}
		want, wantReport := stream(r, text.String(), text.Len, false)
		got, report := stream(r, text.String(), func() int { return 1 + f.IntN(1<<f.IntN(15)) }, false)
		if got != want || !reflect.DeepEqual(report, wantReport) {
			t.Fatalf("seed %d: %s", seed, firstDifference(got, want))
		}
	}
}

func firstDifference(got, want string) string {
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	around := func(text string) string { return Escape(text[max(0, i-100):min(len(text), i+100)]) }
	return "\n got " + around(got) + "\nwant " + around(want)
}

func TestASecretIsMaskedAnywhereInAnEndlessLine(t *testing.T) {
	r := testRedactor(t)
	f := newFaker(1)
	one := sample(" «github-pat:ghp" + "_" + f.text(alnum, 36) + "» «KNOWN:" + knownValue + "» \x1b[1mand\x1b[m so on..")
	text := sample(strings.Repeat(string(one), 5000) + " API_TOKEN=«token:" + f.text(alnum, 10*reachAhead) + "» end")
	if got, _ := stream(r, text.input(), func() int { return 4096 }, false); got != text.want() {
		t.Error(firstDifference(got, text.want()))
	}
}

func TestMemoryIsBounded(t *testing.T) {
	f := newFaker(1)
	for _, test := range [][2]string{
		{"", "x"}, {"", "\x1b[0m"}, {"", "a\x1b[0m"}, {"\x1b[", "1"}, {"API_TOKEN=", f.text(alnum, 99)}, {"", knownValue},
		{"-----BEGIN PRIVATE " + "KEY-----\n", f.text(alnum, 64) + "\n"}, {"", f.text(alnum, 64) + "\n"}, {"", "eyJ-"},
	} {
		w := testRedactor(t).Writer(io.Discard)
		_, _ = w.Write([]byte(test[0] + strings.Repeat(test[1], 2<<20/len(test[1]))))
		s := &w.scanner
		if held := len(s.text) + len(s.colours) + len(s.hits) + len(w.partialCode); held > 2*step {
			t.Errorf("%q: %d bytes, colours and hits are held", test, held)
		}
		_ = w.Close()
	}
}

type channelWriter chan string

func (c channelWriter) Write(p []byte) (int, error) { c <- string(p); return len(p), nil }

func TestAPromptShowsWithoutANewline(t *testing.T) {
	for _, prompt := range []string{"Continue? [y/N] ", "Password: ", "Loading...", "ready", "[=====>    ] 45%", "\r1.2 MB/s", "\x1b[32m>>>\x1b[0m", "Enter token:", "see http://localhost:3000"} {
		out := make(channelWriter, 4)
		w := testRedactor(t).Writer(out)
		_, _ = w.Write([]byte(prompt))
		for got := ""; got != prompt; {
			select {
			case more := <-out:
				got += more
			case <-time.After(20 * time.Second):
				t.Fatalf("only %q of %q showed", got, prompt)
			}
		}
		_ = w.Close()
	}
}

func TestBinaryPassesUnharmed(t *testing.T) {
	f := newFaker(1)
	data := make([]byte, 4<<20)
	for i := range data {
		data[i] = byte(f.Uint32())
	}
	for _, text := range []string{string(data), b64(string(data))} {
		if got := testRedactor(t).String(text); got != text {
			t.Error(firstDifference(got, text))
		}
	}
}

func TestMaskAppliesToLaterWrites(t *testing.T) {
	var out strings.Builder
	w := new(Redactor).Writer(&out)
	w.Mask("late", "wren-92-oak")
	_, _ = w.Write([]byte("wren-92-oak, wren-92-oak"))
	if err := w.Close(); err != nil || out.String() != placeholder("late")+", "+placeholder("late") || w.Report().Masked["late"] != 2 {
		t.Errorf("got %q, %+v, %v", out.String(), w.Report(), err)
	}
	if _, err := w.Write([]byte("x")); err == nil {
		t.Error("a write after Close was taken")
	}
}

func TestAWriteErrorIsReturned(t *testing.T) {
	reader, out := io.Pipe()
	_ = reader.Close()
	w := new(Redactor).Writer(out)
	if _, err := w.Write([]byte("a\n")); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(w.Close(), io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func FuzzWriter(f *testing.F) {
	for _, s := range append(secretSamples(), keyTail()) {
		f.Add(s.input(), uint8(3))
	}
	for _, text := range harmless {
		f.Add(text, uint8(0))
	}
	r := testRedactor(f)
	r.personal, r.maskInjection = true, true
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		want := r.String(text)
		for _, pauses := range []bool{false, true} {
			got, report := stream(r, text, func() int { return int(size) + 1 }, pauses)
			if !pauses && got != want || len(report.Masked) == 0 && got != text {
				t.Errorf("pauses %v: %s", pauses, firstDifference(got, want))
			}
		}
		r.With(SecretsIn([]byte(text))).With(map[string]string{"V": text}).String(text)
	})
}

func BenchmarkCommand(b *testing.B) {
	var r Redactor
	for b.Loop() {
		r.String("git log --oneline | grep -i token | sort | head -5")
	}
}
