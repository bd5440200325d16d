// Package jsonedit changes a JSON settings file and leaves every other byte as
// it was: comments, key order, indentation, line ends and a byte order mark.
package jsonedit

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

const (
	byteOrderMark = "\ufeff"
	whitespace    = " \t\r\n"
	// maxBrackets keeps hujson, which recurses without a limit, within the stack.
	maxBrackets = 100_000
)

// A Document is a parsed file whose top level is an object.
type Document struct {
	root            hujson.Value
	mark            string
	indent, newline string
}

// A Node is a value in a document. The zero Node stands for one that is absent,
// and can be read like an empty one. A change to a node makes those below it stale.
type Node struct {
	value *hujson.Value
	doc   *Document
	depth int
}

// Parse reads JSON with comments and trailing commas. A blank text is an empty object.
func Parse(text []byte) (*Document, error) {
	doc := &Document{indent: "  ", newline: "\n"}
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		return nil, errors.New("it is in UTF-16, and must be in UTF-8")
	}
	if rest, ok := bytes.CutPrefix(text, []byte(byteOrderMark)); ok {
		doc.mark, text = byteOrderMark, rest
	}
	if bytes.Contains(text, []byte("\r\n")) {
		doc.newline = "\r\n"
	}
	if len(bytes.Trim(text, whitespace)) == 0 {
		text = []byte("{}" + doc.newline)
	}
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		return nil, errors.New("it is too large or too deeply nested for a settings file")
	}
	var err error
	if doc.root, err = hujson.Parse(bytes.Clone(text)); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	top, ok := doc.root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("its top level is not an object")
	}
	if len(top.Members) > 0 {
		_, space := splitSpace(top.Members[0].Name.BeforeExtra)
		if i := strings.LastIndexByte(space, '\n'); i >= 0 {
			doc.indent = space[i+1:]
		}
	}
	return doc, nil
}

// Root is the top-level object.
func (d *Document) Root() Node { return Node{&d.root, d, 0} }

// Bytes is the text of the document.
func (d *Document) Bytes() []byte { return append([]byte(d.mark), d.root.Pack()...) }

// Exists reports whether the node is in the document.
func (n Node) Exists() bool { return n.value != nil }

// IsObject reports whether the node is an object.
func (n Node) IsObject() bool { return n.Exists() && n.value.Value.Kind() == '{' }

// IsArray reports whether the node is an array.
func (n Node) IsArray() bool { return n.Exists() && n.value.Value.Kind() == '[' }

// IsBare reports whether the node is an object or array that holds nothing, not even a comment.
func (n Node) IsBare() bool {
	if !n.IsObject() && !n.IsArray() {
		return false
	}
	entries, closing := n.entries()
	comment, _ := splitSpace(*closing)
	return len(entries) == 0 && comment == ""
}

// Get finds a member of an object. Of two with one name the last counts, as it does for the agents.
func (n Node) Get(name string) Node {
	if i := n.index(name); i >= 0 {
		return Node{&n.value.Value.(*hujson.Object).Members[i].Value, n.doc, n.depth + 1}
	}
	return Node{}
}

func (n Node) index(name string) int {
	if n.IsObject() {
		for i, member := range slices.Backward(n.value.Value.(*hujson.Object).Members) {
			if member.Name.Value.(hujson.Literal).String() == name {
				return i
			}
		}
	}
	return -1
}

// Items lists the elements of an array.
func (n Node) Items() []Node {
	if !n.IsArray() {
		return nil
	}
	elements := n.value.Value.(*hujson.Array).Elements
	items := make([]Node, len(elements))
	for i := range elements {
		items[i] = Node{&elements[i], n.doc, n.depth + 1}
	}
	return items
}

// Value is the node as encoding/json would decode it, and nil if it is absent.
func (n Node) Value() (value any) {
	if n.Exists() {
		plain := n.value.Clone()
		plain.Standardize()
		_ = json.Unmarshal(plain.Pack(), &value)
	}
	return value
}

// Text is the node's value if that is a string, and else "".
func (n Node) Text() string {
	text, _ := n.Value().(string)
	return text
}

// Add puts value at the end of an array or, under name, at the end of an object.
func (n Node) Add(name string, value any) error {
	entries, closing := n.entries()
	comment, space := splitSpace(*closing)
	margin := n.doc.newline + strings.Repeat(n.doc.indent, n.depth+1)
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if len(entries) > 0 && !strings.Contains(string(entries[0].first.BeforeExtra)+space, "\n") {
		margin = " "
	} else {
		encoder.SetIndent("", n.doc.indent)
	}
	if err := encoder.Encode(value); err != nil {
		return err
	}
	added, err := hujson.Parse([]byte(strings.ReplaceAll(strings.TrimSpace(text.String()), "\n", margin)))
	if err != nil {
		return err
	}
	// To hujson, a last value with a non-nil AfterExtra has a trailing comma.
	if added.AfterExtra = nil; len(entries) > 0 && entries[len(entries)-1].last.AfterExtra != nil {
		added.AfterExtra = hujson.Extra{}
	}
	if len(entries) == 0 && !strings.Contains(space, "\n") {
		space = strings.TrimSuffix(margin, n.doc.indent)
	}
	*closing = hujson.Extra(space)
	switch container := n.value.Value.(type) {
	case *hujson.Array:
		added.BeforeExtra = hujson.Extra(comment + margin)
		container.Elements = append(container.Elements, added)
	case *hujson.Object:
		added.BeforeExtra = hujson.Extra(" ")
		key := hujson.Value{BeforeExtra: hujson.Extra(comment + margin), Value: hujson.String(name)}
		container.Members = append(container.Members, hujson.ObjectMember{Name: key, Value: added})
	}
	return nil
}

// Delete removes a member of an object, if it is there.
func (n Node) Delete(name string) {
	if i := n.index(name); i >= 0 {
		n.Remove(i)
	}
}

// Remove takes out the i'th element or member. A comment before it stays.
func (n Node) Remove(i int) {
	entries, closing := n.entries()
	next := closing
	if i+1 < len(entries) {
		next = &entries[i+1].first.BeforeExtra
	} else if i > 0 && entries[i].last.AfterExtra == nil {
		*closing = slices.Concat(entries[i-1].last.AfterExtra, *closing)
		entries[i-1].last.AfterExtra = nil
	} else if i > 0 {
		entries[i-1].last.AfterExtra = append(hujson.Extra{}, entries[i-1].last.AfterExtra...)
	}
	comment, _ := splitSpace(entries[i].first.BeforeExtra)
	if strings.Contains(comment, "//") && !bytes.HasPrefix(bytes.TrimLeft(*next, "\r"), []byte("\n")) {
		comment += n.doc.newline
	}
	*next = hujson.Extra(comment + string(*next))
	if left, _ := splitSpace(*closing); len(entries) == 1 && left == "" {
		*closing = nil
	}
	switch container := n.value.Value.(type) {
	case *hujson.Array:
		container.Elements = slices.Delete(container.Elements, i, i+1)
	case *hujson.Object:
		container.Members = slices.Delete(container.Members, i, i+1)
	}
}

// An entry is an element, or a member from its name to its value.
type entry struct{ first, last *hujson.Value }

// entries also returns what stands before the closing bracket.
func (n Node) entries() (entries []entry, closing *hujson.Extra) {
	switch container := n.value.Value.(type) {
	case *hujson.Array:
		for i := range container.Elements {
			entries = append(entries, entry{&container.Elements[i], &container.Elements[i]})
		}
		closing = &container.AfterExtra
	case *hujson.Object:
		for i := range container.Members {
			entries = append(entries, entry{&container.Members[i].Name, &container.Members[i].Value})
		}
		closing = &container.AfterExtra
	}
	return entries, closing
}

func splitSpace(extra hujson.Extra) (comment, space string) {
	comment = strings.TrimRight(string(extra), whitespace)
	return comment, string(extra[len(comment):])
}
