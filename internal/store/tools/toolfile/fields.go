package toolfile

import (
	"maps"
	"slices"

	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
	"github.com/gatekeeper/gatekeeper/internal/store/tools"
)

// A field reads the value of one key.
type field func(*tomldoc.Value)

type fields map[string]field

func (r *reader) table(table *tomldoc.Value, keys fields) {
	for _, v := range table.Items {
		if read := keys[v.Key]; read != nil {
			read(v)
		} else {
			r.fail(v.KeyAt, "unknown key %q %s", v.Key, tomldoc.Suggest(v.Key, slices.Sorted(maps.Keys(keys))))
		}
	}
}

func (r *reader) require(table *tomldoc.Value, keys ...string) {
	for _, key := range keys {
		if table.Get(key) == nil {
			r.fail(table.At, "the table lacks the key %q", key)
		}
	}
}

func (r *reader) tables(header string, read field) field {
	return func(v *tomldoc.Value) {
		notTable := func(item *tomldoc.Value) bool { return item.Kind != tomldoc.Table }
		if v.Kind != tomldoc.Array || slices.ContainsFunc(v.Items, notTable) {
			r.fail(v.KeyAt, "start each %s table with the line [[%s]], in double brackets", v.Key, header)
			return
		}
		for _, item := range v.Items {
			read(item)
		}
	}
}

// valid reports whether v is a string that passes the check, and records the fault if not.
func (r *reader) valid(key string, v *tomldoc.Value, is check) bool {
	if v.Kind != tomldoc.String {
		r.fail(v.At, "%s: want %s, not %s", key, tomldoc.String, v.Kind)
		return false
	}
	fault := isText(v.Text)
	if fault == "" {
		fault = is(v.Text)
	}
	if fault != "" {
		r.fail(v.At, "%s: %q %s", key, v.Text, fault)
	}
	return fault == ""
}

func (r *reader) one(into *string, is check) field {
	return func(v *tomldoc.Value) {
		if r.valid(v.Key, v, is) {
			*into = v.Text
		}
	}
}

func (r *reader) flag(into *bool) field {
	return func(v *tomldoc.Value) {
		if *into = v.Text == "true"; v.Kind != tomldoc.Bool {
			r.fail(v.At, "%s: want %s, not %s", v.Key, tomldoc.Bool, v.Kind)
		}
	}
}

// itemsOf takes a single value for a list of one.
func itemsOf(v *tomldoc.Value) []*tomldoc.Value {
	if v.Kind == tomldoc.Array {
		return v.Items
	}
	return []*tomldoc.Value{v}
}

func (r *reader) each(is check, use func(text string, at tomldoc.Position)) field {
	return func(v *tomldoc.Value) {
		for _, item := range itemsOf(v) {
			if r.valid(v.Key, item, is) {
				use(item.Text, item.At)
			}
		}
	}
}

func (r *reader) list(into *[]string, is check) field {
	return r.each(is, func(text string, _ tomldoc.Position) { add(into, text) })
}

func (r *reader) names(into *tools.Names, is check) field {
	return r.each(is, func(text string, _ tomldoc.Position) { into.Add(text) })
}

func (r *reader) pairs(into *[]tools.Pair, isKey, isValue check) field {
	return func(table *tomldoc.Value) {
		if table.Kind != tomldoc.Table {
			r.fail(table.At, `%s: want a table such as { NAME = "value" }, not %s`, table.Key, table.Kind)
			return
		}
		for _, v := range table.Items {
			key := &tomldoc.Value{Kind: tomldoc.String, At: v.KeyAt, Text: v.Key}
			if r.valid(table.Key, key, isKey) && r.valid(v.Key, v, isValue) {
				add(into, tools.Pair{Name: v.Key, Value: v.Text})
			}
		}
	}
}
