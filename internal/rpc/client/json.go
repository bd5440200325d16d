package client

import (
	"bytes"
	"encoding/base64"
	"strconv"
)

// An object is a JSON object in the making. Members with a zero value are left out.
type object []byte

func (o object) with(name string, value []byte) object {
	if len(value) == 0 {
		return o
	}
	if len(o) == 0 {
		o = append(make(object, 0, 64+len(value)), '{')
	} else {
		o[len(o)-1] = ','
	}
	return append(append(append(appendString(o, name), ':'), value...), '}')
}

func (o object) text(name, value string) object {
	if value == "" {
		return o
	}
	return o.with(name, appendString(nil, value))
}

func (o object) number(name string, value int64) object {
	if value == 0 {
		return o
	}
	return o.with(name, strconv.AppendInt(nil, value, 10))
}

func (o object) flag(name string, value bool) object {
	if !value {
		return o
	}
	return o.with(name, []byte("true"))
}

func (o object) data(name string, value []byte) object {
	if value == nil {
		return o
	}
	return o.with(name, append(base64.StdEncoding.AppendEncode([]byte{'"'}, value), '"'))
}

func array[T any](items []T, appendItem func([]byte, T) []byte) []byte {
	if items == nil {
		return nil
	}
	encoded := append(make([]byte, 0, 4096), '[')
	for i, item := range items {
		if i > 0 {
			encoded = append(encoded, ',')
		}
		encoded = appendItem(encoded, item)
	}
	return append(encoded, ']')
}

func appendInt(to []byte, n int) []byte { return strconv.AppendInt(to, int64(n), 10) }

// appendString passes invalid UTF-8 on, which the daemon then refuses.
func appendString(to []byte, text string) []byte {
	const hex = "0123456789abcdef"
	to = append(to, '"')
	for _, c := range []byte(text) {
		switch {
		case c == '"' || c == '\\':
			to = append(to, '\\', c)
		case c < ' ':
			to = append(to, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			to = append(to, c)
		}
	}
	return append(to, '"')
}

// A value is JSON as the daemon's encoder writes it, with no spaces. Whatever
// is missing or of another type reads as zero.
type value []byte

// parts returns an array's elements, or an object's names and values in turn.
func (v value) parts() (parts []value) {
	depth, start, quoted := 0, 1, false
	for i := 0; i < len(v); i++ {
		switch c := v[i]; {
		case quoted && c == '\\':
			i++
		case quoted || c == '"':
			quoted = quoted != (c == '"')
		case c == '{' || c == '[':
			depth++
		case depth == 1 && (c == ',' || c == ':' || c == '}' || c == ']'):
			if i > start {
				parts = append(parts, v[start:i])
			}
			if start = i + 1; c == '}' || c == ']' {
				return parts
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}

// members are an object's names and values in turn.
type members []value

func (v value) members() members { return v.parts() }

func (m members) get(name string) value {
	for i := 0; i+1 < len(m); i += 2 {
		if string(bytes.Trim(m[i], `"`)) == name {
			return m[i+1]
		}
	}
	return nil
}

func (v value) text() string {
	text, _ := strconv.Unquote(string(v))
	return text
}

func (v value) data() ([]byte, error) {
	return base64.StdEncoding.AppendDecode(nil, bytes.Trim(v, `"`))
}

func (v value) number() (int, bool) {
	n, err := strconv.Atoi(string(v))
	return n, err == nil
}
