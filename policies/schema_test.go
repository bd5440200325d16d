package policies

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
)

var update = flag.Bool("update", false, "write policy.schema.json anew")

type object = map[string]any

// amountPatterns are the usual spellings of each amount. The reader takes a few more.
var amountPatterns = map[string]string{
	"duration": `^([0-9.]+ ?d|([0-9.]+ ?(ms|s|m|h) ?)+)$`,
	"size":     `^[0-9.]+ ?([kKmMgGtT]i?)?[bB]$`,
	"rate":     `^[0-9]+ ?/ ?(s|sec|second|m|min|minute|h|hour)$`,
}

func tableSchema[T any](fields []field[T], required ...string) object {
	properties := object{}
	for _, f := range fields {
		schema := valueSchema(f.key, f.shape)
		if f.doc != "" {
			schema["description"] = f.doc
		}
		properties[f.key] = schema
	}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	if required != nil {
		schema["required"] = required
	}
	return schema
}

func valueSchema(key string, s shape) object {
	if s.list {
		s.list = false
		list := object{"type": "array", "items": valueSchema(key, s)}
		if s.name == "rule" || s.name == "effect" || s.name == "allow" {
			return list
		}
		return object{"anyOf": []any{list, valueSchema(key, s)}}
	}
	name, neverOff := strings.CutSuffix(s.name, ", never off")
	amount := object{"type": "string", "pattern": amountPatterns[name]}
	switch name {
	case "text":
		return object{"type": "string", "minLength": 1}
	case "choice":
		return object{"enum": s.choices}
	case "switch":
		return object{"type": "boolean"}
	case "version":
		return object{"const": formatVersion}
	case "port":
		return object{"type": "integer", "minimum": 1, "maximum": 65535}
	case "rule":
		return tableSchema(ruleFields(), "verdict")
	case "effect":
		return tableSchema(effectFields(), "kind", "verdict")
	case "allow":
		return tableSchema(allowFields())
	case "settings":
		return tableSchema(settingFields(key))
	case "mcp":
		return tableSchema(mcpFields())
	case "bundles":
		return object{"type": "object", "additionalProperties": tableSchema(bundleFields())}
	case "servers":
		return object{"type": "object", "additionalProperties": tableSchema(serverFields())}
	case "count":
		amount = object{"type": "integer", "minimum": 1}
	}
	if neverOff {
		return amount
	}
	return object{"anyOf": []any{amount, object{"const": off}}}
}

// The schema is made from the tables that the reader itself goes by.
func TestSchemaIsCurrent(t *testing.T) {
	schema := tableSchema(fileFields(), "version")
	maps.Copy(schema, object{"$schema": "http://json-schema.org/draft-07/schema#", "title": "gatekeeper policy"})
	want, _ := json.MarshalIndent(schema, "", "  ")
	if *update {
		_ = os.WriteFile("policy.schema.json", append(want, '\n'), 0o644)
	}
	if got, _ := os.ReadFile("policy.schema.json"); string(got) != string(want)+"\n" {
		t.Error("policy.schema.json is stale: run go test ./policies -run Schema -update")
	}
}

func TestSchemaTakesTheAmountsThatTheReaderDoes(t *testing.T) {
	for _, s := range settings() {
		pattern, ok := amountPatterns[strings.TrimSuffix(s.shape.name, ", never off")]
		for _, text := range []string{"90s", "1h30m", "30d", "1.5GiB", "2 MB", "100B", "600/min", "10/s", "4G", "600", "5/day", "soon"} {
			r := &reader{}
			s.read(r, &tomldoc.Value{Kind: tomldoc.String, Text: text})
			if ok && regexp.MustCompile(pattern).MatchString(text) != (len(r.faults) == 0) {
				t.Errorf("%s = %q: the schema and the reader disagree", s.key, text)
			}
		}
	}
}

func TestTheManualLoadsAndNamesEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../docs/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range strings.Split(string(manual), "```toml\n")[1:] {
		text, _, _ := strings.Cut(block, "```")
		if _, err := loadText(text); err != nil {
			t.Errorf("an example in the manual: %v", err)
		}
	}
	words := slices.Concat(keysOf(ruleFields()), keysOf(effectFields()), keysOf(bundleFields()), keysOf(serverFields()),
		effectFields()[0].shape.choices, effectFields()[1].shape.choices)
	for _, s := range settings() {
		words = append(words, s.table+"."+s.key)
	}
	for _, word := range words {
		if !strings.Contains(string(manual), "`"+word+"`") {
			t.Errorf("docs/policy.md doesn't mention `%s`", word)
		}
	}
}

func keysOf[T any](fields []field[T]) (keys []string) {
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	return keys
}
