package dotenv

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

const byteOrderMark = "\ufeff"

// An encoding is how a file was saved. Its stand-in is saved alike, so that a loader does the same with both.
type encoding struct {
	marked bool
	// wide is set for UTF-16, which is what PowerShell's > writes.
	wide interface {
		binary.ByteOrder
		binary.AppendByteOrder
	}
}

func decode(content []byte) (text string, e encoding) {
	switch {
	case len(content) < 2:
	case bytes.HasPrefix(content, []byte{0xff, 0xfe}), content[0] != 0 && content[1] == 0:
		e.wide = binary.LittleEndian
	case bytes.HasPrefix(content, []byte{0xfe, 0xff}), content[0] == 0 && content[1] != 0:
		e.wide = binary.BigEndian
	}
	if text = string(content); e.wide != nil {
		units := make([]uint16, len(content)/2)
		for i := range units {
			units[i] = e.wide.Uint16(content[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	text, e.marked = strings.CutPrefix(text, byteOrderMark)
	return text, e
}

func (e encoding) encode(text string) string {
	if e.marked {
		text = byteOrderMark + text
	}
	if e.wide == nil {
		return text
	}
	var content []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		content = e.wide.AppendUint16(content, unit)
	}
	return string(content)
}

// Text returns a file's content as UTF-8, with no byte order mark.
func Text(content []byte) string {
	text, _ := decode(content)
	return text
}
