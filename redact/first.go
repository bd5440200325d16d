package redact

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/betterleaks/betterleaks/config"
	"github.com/pelletier/go-toml/v2"
)

type valueSet struct{ byName map[string]string }

func newValueSet(values map[string]string) *valueSet { return &valueSet{values} }

// SecretsIn returns the secret values, by name, in a file such as .env.
func SecretsIn(content []byte) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(string(content)) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			found[name] = strings.Trim(value, `"'`)
		}
	}
	return found
}

type rule struct {
	ID, Regex, Confidence, Path string
	SkipReport                  bool
	Keywords                    []string
}

var rules = sync.OnceValue(func() []rule {
	var file struct{ Rules []rule }
	if err := toml.Unmarshal([]byte(config.DefaultConfig), &file); err != nil {
		panic(err)
	}
	return file.Rules
})

// A Writer masks what is written to it.
type Writer struct {
	r      *Redactor
	out    io.Writer
	held   []byte
	report Report
	mu     sync.Mutex
}

// Writer returns a Writer to out. Close it to get the last bytes.
func (r *Redactor) Writer(out io.Writer) *Writer { return &Writer{r: r, out: out} }

func (w *Writer) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	return len(p), w.emit(bytes.LastIndexByte(w.held, '\n') + 1)
}

// Close writes what is held back. It doesn't close the underlying writer.
func (w *Writer) Close() error { return w.emit(len(w.held)) }

// Report says what was found so far.
func (w *Writer) Report() Report { return w.report }

// Mask adds a value for later writes. It may be called from any goroutine.
func (w *Writer) Mask(name, value string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.r = w.r.With(map[string]string{name: value})
}

func (w *Writer) emit(n int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n == 0 {
		return nil
	}
	text := w.held[:n]
	w.held = w.held[n:]
	mask := func(pattern *regexp.Regexp, kind string) {
		text = pattern.ReplaceAllFunc(text, func([]byte) []byte {
			w.report.count(kind, 1)
			return appendPlaceholder(nil, kind)
		})
	}
	for _, set := range w.r.values {
		for name, value := range set.byName {
			if len(value) >= 8 {
				mask(regexp.MustCompile(regexp.QuoteMeta(strings.ToValidUTF8(value, ""))), kindOf(name))
			}
		}
	}
	lower := bytes.ToLower(text)
	for _, rule := range rules() {
		for _, keyword := range rule.Keywords {
			if rule.Confidence == "high" && rule.Path == "" && !rule.SkipReport && bytes.Contains(lower, []byte(keyword)) {
				mask(regexp.MustCompile(rule.Regex), rule.ID)
			}
		}
	}
	for _, pattern := range w.r.patterns {
		mask(pattern, "pattern")
	}
	_, err := w.out.Write(text)
	return err
}
