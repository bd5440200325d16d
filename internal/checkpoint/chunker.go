package checkpoint

import (
	"errors"
	"io"
	"math/rand/v2"
	"sync"
)

// Large files are cut where their content says, so that an insertion changes one chunk and not all after it.
const (
	minChunk = 16 << 10
	maxChunk = 128 << 10
	// cutBits gives chunks of 48 KiB on average.
	cutBits = 15
)

// gear is the table of the rolling hash. The cuts are part of the format: equal files must have equal lists.
var gear = sync.OnceValue(func() (table *[256]uint64) {
	table = new([256]uint64)
	source := rand.NewPCG(1, 1)
	for i := range table {
		table[i] = source.Uint64()
	}
	return table
})

// eachChunk visits at least one chunk, which is empty for an empty file. The buffer holds two of the largest.
func eachChunk(from io.Reader, buffer []byte, visit func([]byte) error) error {
	for held := 0; ; {
		n, err := io.ReadFull(from, buffer[held:])
		ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !ended {
			return err
		}
		rest := buffer[:held+n]
		for len(rest) > maxChunk {
			length := cut(rest[:maxChunk])
			if err := visit(rest[:length]); err != nil {
				return err
			}
			rest = rest[length:]
		}
		if ended {
			return visit(rest)
		}
		held = copy(buffer, rest)
	}
}

func cut(data []byte) int {
	table := gear()
	var hash uint64
	for i, b := range data[minChunk:] {
		if hash = hash<<1 + table[b]; hash>>(64-cutBits) == 0 {
			return minChunk + i + 1
		}
	}
	return len(data)
}
