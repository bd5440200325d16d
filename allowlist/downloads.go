package allowlist

import (
	"slices"
	"strings"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/shellparse"
)

// A source is where the output of a call comes from. A greater one is trusted less.
type source uint8

const (
	noDownload source = iota
	loopback
	elsewhere
)

func (in *invocation) noteDownload() {
	from := noDownload
	for _, e := range in.line.Effects[in.firstEffect:] {
		if e.Kind == effect.Connect && e.Zone == effect.Loopback {
			from = max(from, loopback)
		} else if e.Kind == effect.Connect {
			from = elsewhere
		}
	}
	// A script's request to an unknown host leaves no effect, and a redirect can lead anywhere.
	if from == noDownload || in.given("--location", "--location-trusted") ||
		slices.ContainsFunc(in.operands, func(w word) bool { return strings.HasPrefix(w.Text, anything) }) {
		from = elsewhere
	}
	put(&in.downloads, in.call, max(from, in.downloads[in.call]))
}

// runsDownload reports whether a word that is about to run as code is made of a download.
func (em *emitter) runsDownload(code word) bool {
	if em.sourceOf(code) == noDownload {
		return false
	}
	em.emit(effect.Effect{Kind: effect.RunDownload, Detail: "runs a download that no one has read"}, word{})
	return true
}

// holdsLocalValues reports whether shell text is a written-out command into which a server on loopback has
// put values, such as a token. At worst those are project code.
func (a *analysis) holdsLocalValues(code word) bool {
	start, _, _ := strings.Cut(code.Text, anything)
	start = start[strings.LastIndexAny(start, ";&|\n(`")+1:]
	return strings.Contains(strings.TrimLeft(start, " \t"), " ") && a.sourceOf(code) == loopback
}

func (a *analysis) sourceOf(w word) source {
	if len(a.downloads) == 0 {
		return noDownload
	}
	return a.trace(w, map[*shellparse.Call]bool{})
}

func (a *analysis) trace(w word, seen map[*shellparse.Call]bool) (from source) {
	for _, call := range w.From {
		if seen[call] {
			continue
		}
		seen[call], from = true, max(from, a.downloads[call])
		if call.Stdin != nil {
			from = max(from, a.trace(*call.Stdin, seen))
		}
		for _, arg := range call.Args {
			from = max(from, a.trace(arg, seen))
		}
	}
	return from
}
