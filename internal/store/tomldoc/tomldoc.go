// Package tomldoc reads TOML into a tree that knows where each value stands.
// The library's own decoder forgets positions and matches keys without regard
// to case, and a policy can afford neither.
package tomldoc

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A Kind is the type of a value, named as an error message would name it.
type Kind string

// The kinds of value.
const (
	String  Kind = "a string"
	Integer Kind = "a whole number"
	Bool    Kind = "true or false"
	Array   Kind = "a list"
	Table   Kind = "a table"
	Other   Kind = "a fraction or date"
)

// A Position counts from 1. Columns count bytes.
type Position struct{ Line, Column int }

// A Value is one node of a document.
type Value struct {
	Kind Kind
	At   Position
	// Text is a string's value, or any other scalar as it was written.
	Text string
	Int  int64
	// Items holds an array's elements, or a table's values in the file's order.
	Items []*Value
	// Key and KeyAt are set on a table's values.
	Key   string
	KeyAt Position

	origin origin
}

// An origin says how a table or array came to be, which decides what may add to it.
type origin uint8

const (
	literal origin = iota
	implied        // by a longer header
	header
	dotted
)

// Get returns a table's value for key, or nil.
func (v *Value) Get(key string) *Value {
	for _, item := range v.Items {
		if item.Key == key {
			return item
		}
	}
	return nil
}

// An Error is a fault at a place in a file.
type Error struct {
	File string
	Position
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// maxKeys bounds a table, since keys are looked up one by one.
const maxKeys = 1000

type builder struct {
	file       string
	parser     unstable.Parser
	lineStarts []int
	// A preset is parsed at each start of the program, so values are allocated in
	// batches, and their strings are cut from one copy of the text.
	text  string
	spare []Value
}

func (b *builder) newValue(v Value) *Value {
	if len(b.spare) == cap(b.spare) {
		b.spare = make([]Value, 0, 32)
	}
	b.spare = append(b.spare, v)
	return &b.spare[len(b.spare)-1]
}

func (b *builder) textOf(node *unstable.Node) string {
	raw := b.text[node.Raw.Offset:][:node.Raw.Length]
	if len(raw) == len(node.Data)+2 {
		raw = raw[1 : len(raw)-1]
	}
	if raw == string(node.Data) {
		return raw
	}
	return string(node.Data)
}

// Parse reads a document, in UTF-8 or UTF-16. The name is only used in errors.
func Parse(name string, data []byte) (*Value, error) {
	data = ToUTF8(data)
	b := &builder{file: name, text: string(data), lineStarts: make([]int, 1, 2+bytes.Count(data, []byte("\n")))}
	for line := range bytes.Lines(data) {
		if line[len(line)-1] == '\n' {
			b.lineStarts = append(b.lineStarts, b.lineStarts[len(b.lineStarts)-1]+len(line))
		}
	}
	b.parser.Reset(data)
	root := &Value{Kind: Table, At: Position{1, 1}}
	current := root
	for b.parser.NextExpression() {
		var err error
		if node := b.parser.Expression(); node.Kind == unstable.KeyValue {
			err = b.assign(current, node)
		} else {
			current, err = b.open(root, node)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := b.parser.Error(); err != nil {
		return nil, b.syntaxError(data, err)
	}
	return root, nil
}

func (b *builder) syntaxError(data []byte, err error) error {
	offset := len(data)
	var fault *unstable.ParserError
	if errors.As(err, &fault) && len(fault.Highlight) > 0 {
		offset = min(max(cap(data)-cap(fault.Highlight), 0), len(data))
	}
	return b.fail(b.position(offset), "not valid TOML: %v%s", err, hintAt(data[offset:]))
}

func (b *builder) fail(at Position, format string, args ...any) error {
	return &Error{b.file, at, fmt.Sprintf(format, args...)}
}

func (b *builder) position(offset int) Position {
	line, _ := slices.BinarySearch(b.lineStarts, offset+1)
	return Position{line, offset - b.lineStarts[line-1] + 1}
}

// descend follows all but the last part of a dotted key, and returns the table
// that it reached with a fresh value for the last part.
func (b *builder) descend(table *Value, node *unstable.Node, by origin) (parent, last *Value, err error) {
	for parts := node.Key(); parts.Next(); {
		if last != nil {
			next := table.Get(last.Key)
			switch {
			case next == nil:
				next, last.origin = last, by
				table.Items = append(table.Items, next)
			case next.origin == literal || by == dotted && next.origin != dotted:
				return nil, nil, b.twice(last, next)
			case next.Kind == Array:
				next = next.Items[len(next.Items)-1]
			}
			table = next
		}
		at := b.position(int(parts.Node().Raw.Offset))
		if len(table.Items) >= maxKeys {
			return nil, nil, b.fail(at, "a table may hold at most %d keys", maxKeys)
		}
		last = b.newValue(Value{Kind: Table, At: at, Key: b.textOf(parts.Node()), KeyAt: at})
	}
	return table, last, nil
}

func (b *builder) twice(again, first *Value) error {
	return b.fail(again.KeyAt, "%q is already set on line %d", again.Key, first.KeyAt.Line)
}

// open handles [name] and [[name]], and returns the table that later keys go to.
func (b *builder) open(root *Value, node *unstable.Node) (*Value, error) {
	parent, fresh, err := b.descend(root, node, implied)
	if err != nil {
		return nil, err
	}
	known := parent.Get(fresh.Key)
	if known == nil {
		known, fresh.origin = fresh, implied
		if node.Kind == unstable.ArrayTable {
			known.Kind, known.origin = Array, header
		}
		parent.Items = append(parent.Items, known)
	}
	switch {
	case node.Kind == unstable.ArrayTable && known.Kind == Array && known.origin == header:
		element := b.newValue(Value{Kind: Table, At: fresh.At, origin: header, Items: make([]*Value, 0, 8)})
		known.Items = append(known.Items, element)
		return element, nil
	case node.Kind == unstable.Table && known.origin == implied:
		known.origin = header
		return known, nil
	}
	return nil, b.twice(fresh, known)
}

func (b *builder) assign(table *Value, node *unstable.Node) error {
	parent, fresh, err := b.descend(table, node, dotted)
	if err != nil {
		return err
	}
	if known := parent.Get(fresh.Key); known != nil {
		return b.twice(fresh, known)
	}
	parent.Items = append(parent.Items, fresh)
	return b.fill(fresh, node.Value())
}

func (b *builder) fill(v *Value, node *unstable.Node) (err error) {
	if node.Raw.Length > 0 {
		v.At = b.position(int(node.Raw.Offset))
	}
	v.Text = b.textOf(node)
	switch node.Kind {
	case unstable.String:
		v.Kind = String
	case unstable.Bool:
		v.Kind = Bool
	case unstable.Integer:
		v.Kind = Integer
		if digits := strings.TrimLeft(v.Text, "+-"); len(digits) > 1 && digits[0] == '0' && digits[1] <= '_' {
			return b.fail(v.At, "not valid TOML: %s has a leading zero", v.Text)
		}
		if v.Int, err = strconv.ParseInt(v.Text, 0, 64); err != nil {
			return b.fail(v.At, "%s is no whole number of 64 bits", v.Text)
		}
	case unstable.Array:
		v.Kind = Array
		for children := node.Children(); err == nil && children.Next(); {
			item := b.newValue(Value{At: v.At})
			v.Items = append(v.Items, item)
			err = b.fill(item, children.Node())
		}
	case unstable.InlineTable:
		v.Kind = Table
		for children := node.Children(); err == nil && children.Next(); {
			err = b.assign(v, children.Node())
		}
	default:
		v.Kind = Other
	}
	return err
}
