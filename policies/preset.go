package policies

import (
	"embed"
	"errors"
	"slices"
	"sync"

	"github.com/gatekeeper/gatekeeper/effect"
)

const standard = "standard"

//go:embed presets/*.toml
var presetFS embed.FS

func presetFile(name string) string { return "preset:" + name }

// presets returns each preset, which is parsed on first use.
var presets = sync.OnceValue(func() map[string]func() *file {
	files := map[string]func() *file{}
	for _, name := range []string{standard, "readonly", "autonomous"} {
		files[name] = sync.OnceValue(func() *file {
			data, unread := presetFS.ReadFile("presets/" + name + ".toml")
			f, err := (&reader{name: presetFile(name), builtin: true}).parse(data)
			if err := errors.Join(unread, err); err != nil {
				panic(err) // the files are part of the program, and the tests load them all
			}
			return f
		})
	}
	return files
})

func preset(name string) *file { return presets()[name]() }

// presetRules returns a preset's rules in order, and none for no name.
func presetRules(name string) []*EffectRule {
	switch name {
	case "":
		return nil
	case standard:
		return preset(standard).effects
	}
	return slices.Concat(preset(name).effects, preset(standard).effects)
}

// presetSettings returns the settings in which a preset differs from the standard one.
func presetSettings(name string) []assignment {
	if name == "" || name == standard {
		return nil
	}
	return preset(name).assignments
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
