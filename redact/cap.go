package redact

import (
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"
)

// A Cap passes on the head of a stream as it comes, and the tail on Close.
// Put it behind a [Writer], as in r.Writer(NewCap(w, limit)): secrets are then
// masked before the cut, which so can't expose a part of one.
//
// Deprecated: Cap serves gatekeeper's limit on output, and redacts nothing. It keeps working.
type Cap struct {
	out      io.Writer
	headLeft int64
	tailSize int64
	tail     []byte
	cut      int64
}

// NewCap returns a Cap that lets limit bytes through to out, half from each
// end, and a line that says how many were cut. A limit of 0 means none.
//
// Deprecated: NewCap serves gatekeeper's limit on output. It keeps working.
func NewCap(out io.Writer, limit int64) *Cap {
	if limit <= 0 {
		return &Cap{out: out, headLeft: 1<<63 - 1}
	}
	return &Cap{out: out, headLeft: limit - limit/2, tailSize: limit / 2}
}

func (c *Cap) Write(p []byte) (int, error) {
	head := int(min(int64(len(p)), c.headLeft))
	c.headLeft -= int64(head)
	if head < len(p) {
		head = wholeUnits(p, head)
	}
	if head > 0 {
		if n, err := c.out.Write(p[:head]); err != nil {
			return n, err
		}
	}
	c.tail = append(c.tail, p[head:]...)
	// Trimming only at twice the size keeps the copying linear.
	if int64(len(c.tail))/2 > c.tailSize+maxPlaceholder {
		c.dropFront(len(c.tail) - int(c.tailSize) - maxPlaceholder)
	}
	return len(p), nil
}

// Close writes the tail. It doesn't close the underlying writer.
func (c *Cap) Close() error {
	if over := int64(len(c.tail)) - c.tailSize; over > 0 {
		c.dropFront(wholeUnits(c.tail, int(over)))
	}
	if len(c.tail) == 0 && c.cut == 0 {
		return nil
	}
	if c.cut > 0 {
		note := "\n[gatekeeper: %d bytes of output were cut here. To see them, write the output to a file and read it in parts.]\n"
		if _, err := fmt.Fprintf(c.out, note, c.cut); err != nil {
			return err
		}
	}
	_, err := c.out.Write(c.tail)
	c.tail = nil
	return err
}

func (c *Cap) dropFront(n int) {
	c.cut += int64(n)
	c.tail = c.tail[:copy(c.tail, c.tail[n:])]
}

const maxPlaceholder = 128

// wholeUnits moves a cut back so that it splits no character or placeholder.
func wholeUnits(p []byte, cut int) int {
	from := max(0, cut-maxPlaceholder)
	if i := bytes.LastIndexAny(p[from:cut], "[]"); i >= 0 && bytes.HasPrefix(p[from+i:], []byte(placeholderOpen)) {
		return from + i
	}
	for back := 0; back < utf8.UTFMax && back <= cut && cut < len(p); back++ {
		if utf8.RuneStart(p[cut-back]) {
			return cut - back
		}
	}
	return cut
}
