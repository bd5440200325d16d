package inject

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	// minMasked is the shortest text that is masked. A shorter one would turn up in downloads by chance.
	minMasked = 6
	gramSize  = 4
)

// A swap is a spelling of a secret, and as many bytes to show in its place.
type swap struct{ real, fake []byte }

func newSwap(real, fake string) swap {
	if len(fake) != len(real) {
		fake = strings.Repeat("x", len(real))
	}
	return swap{[]byte(real), []byte(fake)}
}

// spellingsOf lists the ways in which servers send a header back.
func spellingsOf(value, placeholder string) (swaps []swap) {
	inJSON := func(text string) string {
		quoted, _ := json.Marshal(text)
		return string(quoted[1 : len(quoted)-1])
	}
	spellers := []func(string) string{
		func(text string) string { return text }, url.QueryEscape, url.PathEscape, inJSON, strings.ToUpper, strings.ToLower,
		strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "/", `\/`).Replace,
		func(text string) string { return hex.EncodeToString([]byte(text)) },
	}
	// What stands before a value decides its base64, but for the groups of three bytes that lie wholly inside it.
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for skipped := range min(3, len(value)) {
			spellers = append(spellers, func(text string) string {
				text = text[skipped:]
				return encoding.EncodeToString([]byte(text[:len(text)/3*3]))
			})
		}
	}
	for _, spell := range spellers {
		next := newSwap(spell(value), spell(placeholder))
		if !slices.ContainsFunc(swaps, func(s swap) bool { return bytes.Equal(s.real, next.real) }) {
			swaps = append(swaps, next)
		}
	}
	return swaps
}

// A masker replaces spellings of secrets, and keeps every length.
type masker struct {
	swaps             []swap
	shortest, longest int
	// grams has a bit for each run of four bytes in a spelling. A download is only sampled against it.
	grams [1 << 10]uint64
	// inToken marks the bytes that may be part of a spelling.
	inToken [256]bool
}

func gramAt(text []byte, at int) uint32 {
	return binary.LittleEndian.Uint32(text[at:]) * 2654435761 >> 16
}

func newMasker(swaps []swap) *masker {
	m := &masker{shortest: bufferSize, longest: 1}
	for b := '!'; b <= '~'; b++ {
		m.inToken[b] = true
	}
	for _, s := range swaps {
		if len(s.real) < minMasked {
			continue
		}
		m.swaps, m.shortest, m.longest = append(m.swaps, s), min(m.shortest, len(s.real)), max(m.longest, len(s.real))
		for at, b := range s.real {
			if m.inToken[b] = true; at+gramSize <= len(s.real) {
				gram := gramAt(s.real, at)
				m.grams[gram/64] |= 1 << (gram % 64)
			}
		}
	}
	return m
}

// mask replaces the spellings that start before end: a later one may turn out to be part of a longer one.
// Its stride is such that every spelling holds one whole sample.
func (m *masker) mask(text []byte, end int) {
	for at := 0; at+gramSize <= len(text); at += m.shortest - gramSize + 1 {
		if gram := gramAt(text, at); m.grams[gram/64]&(1<<(gram%64)) == 0 || !m.inToken[text[at]] || !m.inToken[text[at+1]] {
			continue
		}
		for _, s := range m.swaps {
			from := max(0, at+gramSize-len(s.real))
			near := text[from:min(len(text), at+len(s.real))]
			if found := bytes.Index(near, s.real); found >= 0 && from+found < end {
				copy(near[found:], s.fake)
			}
		}
	}
}

func (m *masker) text(text string) string {
	masked := []byte(text)
	m.mask(masked, len(masked))
	return string(masked)
}

func (m *masker) header(header http.Header) {
	for name, values := range header {
		if lower := strings.ToLower(name); m.text(lower) != lower {
			delete(header, name)
		}
		for i, value := range values {
			values[i] = m.text(value)
		}
	}
}

// unfinished counts the bytes at the end of text that must wait for what follows. It holds back any word,
// since to hold only the start of a secret would tell a guesser which guess was right. A stream of
// binary messages would stall on that, so there only a start of four bytes or more waits.
func (m *masker) unfinished(text []byte, messages bool) (count int) {
	for count < min(len(text), m.longest-1) && m.inToken[text[len(text)-1-count]] {
		count++
	}
	for ; messages && count > 0; count-- {
		end := text[len(text)-count:]
		if count >= gramSize && slices.ContainsFunc(m.swaps, func(s swap) bool { return bytes.HasPrefix(s.real, end) }) {
			break
		}
	}
	return count
}

func (m *masker) reader(from io.Reader, messages bool) io.Reader {
	return &maskedReader{masker: m, from: from, messages: messages}
}

type maskedReader struct {
	*masker
	from     io.Reader
	messages bool
	// buffer has been given out up to start, and may be up to ready. What was given out is kept for a match to begin in.
	buffer       []byte
	start, ready int
	err          error
}

func (r *maskedReader) Read(out []byte) (int, error) {
	for r.start == r.ready {
		if r.err != nil {
			return 0, r.err
		}
		r.fill()
	}
	n := copy(out, r.buffer[r.start:r.ready])
	r.start += n
	return n, nil
}

func (r *maskedReader) fill() {
	dropped := max(0, len(r.buffer)-r.longest)
	// Most answers are small, so the buffer only grows once it has been filled.
	room := min(bufferSize, max(4<<10, 2*len(r.buffer)))
	r.buffer = slices.Grow(r.buffer[:copy(r.buffer, r.buffer[dropped:])], room)
	r.start -= dropped
	var n int
	n, r.err = r.from.Read(r.buffer[len(r.buffer):cap(r.buffer)])
	r.buffer = r.buffer[:len(r.buffer)+n]
	if r.ready = len(r.buffer); !errors.Is(r.err, io.EOF) {
		r.ready = max(r.start, r.ready-r.unfinished(r.buffer, r.messages))
	}
	r.mask(r.buffer, r.ready)
}
