package redact

import "encoding/binary"

// A keywordIndex finds many words in one pass, by a hash of their first bytes.
// An automaton would take milliseconds to build, in a process that mostly lives
// for less; this takes microseconds, and scans as fast.
type keywordIndex struct {
	filter [1 << 16 / 64]uint64
	// chains and next link the words of one hash. They hold a word's index plus 1.
	chains [1 << 10]int32
	next   []int32
	words  []string
	// exact is set where case matters. Otherwise the words are in lower case.
	exact bool
}

// anyCase makes letters lower-case. What it does to other bytes only blurs the hash.
const anyCase = 0x20202020

// longHash takes four bytes, and shortHash the three of the shortest words.
func longHash(gram uint32) uint32  { return (gram | anyCase) * 0x9e3779b1 >> 16 }
func shortHash(gram uint32) uint32 { return (gram | anyCase) << 8 * 0x85ebca6b >> 16 }

func gramOf(text []byte) uint32 {
	var padded [4]byte
	copy(padded[:], text)
	return binary.LittleEndian.Uint32(padded[:])
}

// add takes a word of three bytes or more. Words are numbered as they are added.
func (x *keywordIndex) add(word string) {
	gram := gramOf([]byte(word[:min(len(word), 4)]))
	hash := longHash(gram)
	if len(word) == 3 {
		hash = shortHash(gram)
	}
	x.filter[hash/64] |= 1 << (hash % 64)
	chain := &x.chains[hash%uint32(len(x.chains))]
	x.words, x.next = append(x.words, word), append(x.next, *chain)
	*chain = int32(len(x.words))
}

// each visits the words that start in text[from:to], in the order of the text.
func (x *keywordIndex) each(text []byte, from, to int, visit func(word, at int)) {
	for at := x.candidate(text, from, to); at < to; at = x.candidate(text, at+1, to) {
		gram := gramOf(text[at:])
		for i, hash := range [...]uint32{longHash(gram), shortHash(gram)} {
			if x.filter[hash/64]>>(hash%64)&1 == 0 {
				continue
			}
			for n := x.chains[hash%uint32(len(x.chains))]; n > 0; n = x.next[n-1] {
				word := x.words[n-1]
				if (len(word) == 3) == (i == 1) && (x.exact && starts(text[at:], word) || !x.exact && startsFold(text[at:], word)) {
					visit(int(n-1), at)
				}
			}
		}
	}
}

// candidate returns the next place at which a word may start. It is the hot loop.
func (x *keywordIndex) candidate(text []byte, at, to int) int {
	filter := &x.filter
	for last := min(to, len(text)-3); at < last; at++ {
		gram := binary.LittleEndian.Uint32(text[at : at+4])
		long, short := longHash(gram), shortHash(gram)
		if (filter[long/64]>>(long%64)|filter[short/64]>>(short%64))&1 != 0 {
			break
		}
	}
	return at
}
