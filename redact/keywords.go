package redact

import "encoding/binary"

// A keywordIndex finds many words in one pass, by a hash of their first bytes.
// An automaton would take milliseconds to build, in a process that mostly lives
// for less; this takes microseconds, and scans as fast.
type keywordIndex struct {
	// stride is how far the scan moves at each step. Above 1, every word must be
	// three bytes longer than that.
	stride int
	// exact is set where case matters. Otherwise the words are in lower case.
	exact bool

	words  []string
	filter [1 << hashBits / 64]uint64
	// chains and next link the words of one hash. They hold a word's index plus 1.
	chains [1 << 10]int32
	next   []int32
}

const (
	hashBits = 17
	// significant keeps five bits of each byte, which makes both cases the same.
	significant = 0x1f1f1f1f
	firstThree  = 0x00ffffff
)

func hashOf(gram uint32) uint32 { return gram & significant * 0x9e3779b1 >> (32 - hashBits) }

// gramOf returns the first four bytes of text, padded with zeros.
func gramOf[Text string | []byte](text Text) uint32 {
	var padded [4]byte
	copy(padded[:], text)
	return binary.LittleEndian.Uint32(padded[:])
}

func (x *keywordIndex) mark(gram uint32) { x.filter[hashOf(gram)/64] |= 1 << (hashOf(gram) % 64) }

func (x *keywordIndex) marked(gram uint32) bool {
	hash := hashOf(gram)
	return x.filter[hash/64]&(1<<(hash%64)) != 0
}

func (x *keywordIndex) chain(gram uint32) *int32 {
	return &x.chains[hashOf(gram)%uint32(len(x.chains))]
}

// add takes a word of three bytes or more. Words are numbered as they are added.
func (x *keywordIndex) add(word string) {
	for offset := range x.stride {
		x.mark(gramOf(word[offset:]))
	}
	for fourth := uint32(0); len(word) == 3 && fourth <= significant>>24; fourth++ {
		x.mark(gramOf(word) | fourth<<24)
	}
	chain := x.chain(gramOf(word))
	x.words, x.next = append(x.words, word), append(x.next, *chain)
	*chain = int32(len(x.words))
}

// each visits the words that start in text[from:to], in the order of the text.
func (x *keywordIndex) each(text []byte, from, to int, visit func(word, at int)) {
	for from < to {
		last := x.candidate(text[:min(len(text), to+x.stride+2)], from+x.stride-1)
		for at := last - x.stride + 1; at <= last && at < to; at++ {
			gram := gramOf(text[at:])
			for i, chain := range [...]*int32{x.chain(gram), x.chain(gram & firstThree)} {
				for n := *chain; n > 0; n = x.next[n-1] {
					word := x.words[n-1]
					if (len(word) == 3) == (i == 1) && (x.exact && starts(text[at:], word) || !x.exact && startsFold(text[at:], word)) {
						visit(int(n-1), at)
					}
				}
			}
		}
		from = last + 1
	}
}

// candidate steps on to the next place that the filter can't rule out. It is the hot loop.
func (x *keywordIndex) candidate(text []byte, at int) int {
	stride := x.stride
	for ; stride == 1 && at+8 <= len(text); at += 4 {
		eight := binary.LittleEndian.Uint64(text[at : at+8])
		switch {
		case x.marked(uint32(eight)):
			return at
		case x.marked(uint32(eight >> 8)):
			return at + 1
		case x.marked(uint32(eight >> 16)):
			return at + 2
		case x.marked(uint32(eight >> 24)):
			return at + 3
		}
	}
	for at+4 <= len(text) && !x.marked(binary.LittleEndian.Uint32(text[at:at+4])) {
		at += stride
	}
	return at
}
