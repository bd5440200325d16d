package policies

import (
	"embed"
	"slices"
	"sync"

	"github.com/gatekeeper/gatekeeper/effect"
)

const standard = "standard"

//go:embed presets/*.toml
var presetFS embed.FS

func presetFile(name string) string { return "preset:" + name }

var presets = sync.OnceValue(func() map[string]*file {
	files := map[string]*file{}
	for _, name := range []string{standard, "readonly", "autonomous"} {
		data, err := presetFS.ReadFile("presets/" + name + ".toml")
		if err == nil {
			files[name], err = (&reader{name: presetFile(name), builtin: true}).parse(data)
		}
		if err != nil {
			panic(err) // the files are part of the program, and every test loads them
		}
	}
	return files
})

// presetRules returns a preset's rules in order, and none for no name.
func presetRules(name string) []*EffectRule {
	switch name {
	case "":
		return nil
	case standard:
		return presets()[standard].effects
	}
	return slices.Concat(presets()[name].effects, presets()[standard].effects)
}

// presetSettings returns the settings in which a preset differs from the standard one.
func presetSettings(name string) []assignment {
	if name == "" || name == standard {
		return nil
	}
	return presets()[name].assignments
}

func fixedFloor() *floor {
	f := &floor{name: presetFile(standard), unconfined: effect.Allow}
	for _, rule := range presetRules(standard) {
		if rule.fixed {
			f.effects = append(f.effects, rule)
		}
	}
	return f
}
