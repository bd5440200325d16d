// Package yamlfile reads and filters the YAML settings files of a user's tools.
package yamlfile

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// IsNamed reports whether a file's name marks it as YAML.
func IsNamed(path string) bool {
	return strings.HasSuffix(path, ".yml") || strings.HasSuffix(path, ".yaml")
}

// name drops the colon with which Ruby writes a symbol.
func name(key *yaml.Node) string { return strings.TrimPrefix(key.Value, ":") }

// Values returns the scalars of the wanted keys, at any depth. Text that isn't YAML has none.
func Values(text string, wanted func(key string) bool) (values []string) {
	var root yaml.Node
	if yaml.Unmarshal([]byte(text), &root) != nil {
		return nil
	}
	var visit func(key string, node *yaml.Node)
	visit = func(key string, node *yaml.Node) {
		if node.Kind == yaml.AliasNode && node.Alias.Kind == yaml.ScalarNode {
			node = node.Alias
		}
		if node.Kind == yaml.ScalarNode && node.Value != "" && node.ShortTag() != "!!null" && wanted(key) {
			values = append(values, node.Value)
		}
		for i, child := range node.Content {
			if node.Kind != yaml.MappingNode {
				visit(key, child)
			} else if i%2 == 1 {
				visit(name(node.Content[i-1]), child)
			}
		}
	}
	visit("", &root)
	return values
}

// Filter returns the first document without its comments, and with each scalar as edit returns it or else left out.
func Filter(text string, edit func(key, value string) (edited string, keep bool)) (string, error) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil || len(root.Content) == 0 {
		return "", err
	}
	kept := map[*yaml.Node]bool{}
	var visit func(key string, node *yaml.Node) bool
	visit = func(key string, node *yaml.Node) bool {
		node.HeadComment, node.LineComment, node.FootComment = "", "", ""
		children, keep := node.Content, true
		node.Content = nil
		switch node.Kind {
		case yaml.AliasNode:
			keep = kept[node.Alias]
		case yaml.ScalarNode:
			node.Value, keep = edit(key, node.Value)
		case yaml.MappingNode:
			for i := 0; i+1 < len(children); i += 2 {
				label := children[i]
				label.HeadComment, label.LineComment, label.FootComment = "", "", ""
				if label.Kind == yaml.ScalarNode && visit(name(label), children[i+1]) {
					node.Content = append(node.Content, label, children[i+1])
				}
			}
		default:
			for _, child := range children {
				if visit(key, child) {
					node.Content = append(node.Content, child)
				}
			}
		}
		kept[node] = keep
		return keep
	}
	if visit("", &root); len(root.Content) == 0 {
		return "", nil
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(&root)
	return out.String(), err
}
