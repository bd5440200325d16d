package wire

import (
	"encoding/binary"
	"errors"
)

// A codec writes fields or reads them, so that one list of fields serves both
// ways. JSON would mangle paths that are not UTF-8, and gob takes longer to warm
// up than a whole launch.
type codec struct {
	data    []byte
	reading bool
	broken  bool
}

func encode(prefix []byte, m *Message) []byte {
	c := codec{data: prefix}
	m.code(&c)
	return c.data
}

func decode(data []byte) (*Message, error) {
	c, m := codec{data: data, reading: true}, new(Message)
	m.code(&c)
	if c.broken || len(c.data) > 0 {
		return nil, errors.New("malformed message")
	}
	return m, nil
}

func (c *codec) ints(fields ...*int) {
	for _, field := range fields {
		if !c.reading {
			c.data = binary.AppendVarint(c.data, int64(*field))
		} else if value, n := binary.Varint(c.data); n > 0 {
			*field, c.data = int(value), c.data[n:]
		} else {
			c.broken = true
		}
	}
}

func (c *codec) bools(fields ...*bool) {
	for _, field := range fields {
		var n int
		if *field {
			n = 1
		}
		if c.ints(&n); c.reading {
			*field = n != 0
		}
	}
}

// length codes a count of things that take at least a byte each.
func (c *codec) length(n int) int {
	c.ints(&n)
	if c.reading && (n < 0 || n > len(c.data)) {
		c.broken = true
		return 0
	}
	return n
}

func (c *codec) texts(fields ...*string) {
	for _, field := range fields {
		if n := c.length(len(*field)); c.reading {
			*field, c.data = string(c.data[:n]), c.data[n:]
		} else {
			c.data = append(c.data, *field...)
		}
	}
}

func lists[T any](c *codec, code func(...*T), fields ...*[]T) {
	for _, field := range fields {
		if n := c.length(len(*field)); c.reading && n > 0 {
			*field = make([]T, n)
		}
		for i := range *field {
			code(&(*field)[i])
		}
	}
}
