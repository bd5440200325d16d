package setup

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
	"golang.org/x/mod/modfile"

	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
)

// An entry is one text in a file. Its key is the path to it, joined with dots; a list adds nothing to that.
type entry struct {
	key, value string
	line       int
}

// maxNesting is deeper than any key that is looked for.
const maxNesting = 12

func entriesOf(format, file string, text []byte) ([]entry, error) {
	switch format {
	case "go":
		return goEntries(file, text)
	case "json":
		return jsonEntries(text)
	case "toml":
		return tomlEntries(file, text)
	case "xml":
		return xmlEntries(text)
	case "yaml":
		return yamlEntries(text)
	case "lines":
		var entries []entry
		lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
		for i, line := range strings.Split(lines, "\n") {
			entries = append(entries, entry{value: strings.TrimSpace(line), line: i + 1})
		}
		return entries, nil
	}
	return nil, fmt.Errorf("there is no format %q", format)
}

func below(key, name string) string {
	if key == "" || name == "" {
		return key + name
	}
	return key + "." + name
}

// goEntries lists the folders that a go.mod or go.work uses.
func goEntries(file string, text []byte) (entries []entry, err error) {
	var replaced []*modfile.Replace
	if path.Ext(file) == ".work" {
		work, err := modfile.ParseWork(file, text, nil)
		if err != nil {
			return nil, err
		}
		for _, use := range work.Use {
			entries = append(entries, entry{"use", use.Path, use.Syntax.Start.Line})
		}
		replaced = work.Replace
	} else {
		module, err := modfile.Parse(file, text, nil)
		if err != nil {
			return nil, err
		}
		replaced = module.Replace
	}
	for _, replace := range replaced {
		if replace.New.Version == "" {
			entries = append(entries, entry{"replace " + replace.Old.Path, replace.New.Path, replace.Syntax.Start.Line})
		}
	}
	return entries, nil
}

func jsonEntries(text []byte) (entries []entry, err error) {
	root, err := hujson.Parse(text)
	if err != nil {
		return nil, err
	}
	line, counted := 1, 0
	var visit func(key string, v hujson.Value, depth int)
	visit = func(key string, v hujson.Value, depth int) {
		if depth > maxNesting {
			return
		}
		switch value := v.Value.(type) {
		case *hujson.Object:
			for _, member := range value.Members {
				name, _ := member.Name.Value.(hujson.Literal)
				visit(below(key, name.String()), member.Value, depth+1)
			}
		case *hujson.Array:
			for _, element := range value.Elements {
				visit(key, element, depth+1)
			}
		case hujson.Literal:
			line, counted = line+bytes.Count(text[counted:v.StartOffset], []byte("\n")), v.StartOffset
			entries = append(entries, entry{key, value.String(), line})
		}
	}
	visit("", root, 0)
	return entries, nil
}

func tomlEntries(file string, text []byte) (entries []entry, err error) {
	root, err := tomldoc.Parse(file, text)
	if err != nil {
		return nil, err
	}
	var visit func(key string, v *tomldoc.Value, depth int)
	visit = func(key string, v *tomldoc.Value, depth int) {
		if v.Kind == tomldoc.String {
			entries = append(entries, entry{key, v.Text, v.At.Line})
		}
		for _, item := range v.Items {
			if depth < maxNesting && v.Kind == tomldoc.Array {
				visit(key, item, depth+1)
			} else if depth < maxNesting {
				visit(below(key, item.Key), item, depth+1)
			}
		}
	}
	visit("", root, 0)
	return entries, nil
}

func yamlEntries(text []byte) (entries []entry, err error) {
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return nil, err
	}
	var visit func(key string, node *yaml.Node, depth int)
	visit = func(key string, node *yaml.Node, depth int) {
		if value := target(node); value.Kind == yaml.ScalarNode {
			entries = append(entries, entry{key, value.Value, node.Line})
		}
		for i, child := range node.Content {
			switch {
			case depth > maxNesting:
			case node.Kind != yaml.MappingNode:
				visit(key, child, depth+1)
			case i%2 == 1:
				visit(below(key, node.Content[i-1].Value), child, depth+1)
			}
		}
	}
	visit("", &root, 0)
	return entries, nil
}

// target follows an alias.
func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// xmlEntries treats an attribute like an element.
func xmlEntries(text []byte) (entries []entry, err error) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(_ string, utf8 io.Reader) (io.Reader, error) { return utf8, nil }
	var open []string
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		line, _ := decoder.InputPos()
		add := func(name, value string) {
			if value = strings.TrimSpace(value); value != "" && len(open) <= maxNesting {
				entries = append(entries, entry{below(strings.Join(open, "."), name), value, line})
			}
		}
		switch token := token.(type) {
		case xml.StartElement:
			open = append(open, token.Name.Local)
			for _, attribute := range token.Attr {
				add(attribute.Name.Local, attribute.Value)
			}
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			add("", string(token))
		}
	}
}
