package redact

import (
	"bytes"
	"encoding/base64"
)

// narrowestWrap is the least width at which programs wrap base64.
const narrowestWrap = 60

// encodedPrefixes are, in lower case, how a private key and the commonest
// tokens start in base64: as in a kubeconfig or a Kubernetes secret.
var encodedPrefixes = []string{"ls0tls1crudjti", "z2hwx", "z2hvx", "z2hzx", "z2l0ahvix3bh", "z2xwyxqt", "c2st", "c2tf", "eg94", "qutjq", "bnbtx", "zxlk"}

func findEncodedToken(s site) {
	if !s.startsWord(s.at) || isOneOf(byteAt(s.line, s.at-1), "+/") {
		return
	}
	end := skip(s.line, s.at, isBase64)
	s.consider(s.at, end)
	// What comes before an error is still decoded, and that is enough.
	decoded, _ := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(s.line[s.at:end], "="))
	if label, _, _ := bytes.Cut(decoded, []byte("\n")); bytes.Contains(label, []byte("PRIVATE KEY")) && end == len(s.line) && end-s.at >= narrowestWrap {
		s.followEncodedKey(s.offset + s.at)
		s.encodedKey = wrappedKey{s.offset + end, end - s.at}
		s.mask(s.at, end, privateKey, byFormat)
		return
	}
	inner := scanner{Redactor: &Redactor{except: s.except}, text: decoded, report: &Report{}}
	inner.scan(len(decoded))
	if len(inner.hits) > 0 {
		s.mask(s.at, end, inner.hits[0].kind, byFormat)
	}
}

// A wrappedKey is a private key in base64 that may go on after at, in lines of
// width bytes. With a width of 0 there is none.
type wrappedKey struct{ at, width int }

func (s *scanner) followEncodedKey(to int) {
	for k := &s.encodedKey; k.width > 0 && k.at < to; {
		if c := s.text[k.at]; c == '\n' || c == '\r' || isBlank(c) {
			k.at++
			continue
		}
		end := skip(s.text[:min(len(s.text), k.at+nearby)], k.at, isBase64)
		if s.unfinished && end == len(s.text) {
			s.hold(k.at)
		}
		// A last line that is shorter than this holds only the key's footer.
		run := s.text[k.at:end]
		if isLineEnd(byteAt(s.text, end)) && 20 <= len(run) && len(run) <= k.width && !isWordy(run) {
			s.add(hit{k.at, end, privateKey, byFormat})
		}
		if k.at = end; len(run) != k.width {
			k.width = 0
		}
	}
}
