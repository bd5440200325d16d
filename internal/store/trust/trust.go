// Package trust pins the content of the project policies that the user has read.
package trust

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/gatekeeper/gatekeeper/internal/store/atomicfile"
)

const formatVersion = 1

// Pins is the trust file.
type Pins struct {
	Version int `json:"version"`
	// SHA256 is keyed by the policy's path: its relative paths would mean something else elsewhere.
	SHA256 map[string]string `json:"sha256"`
}

// Parse reads the trust file's text, which is nil if there is none. The name is for errors.
func Parse(name string, text []byte) (Pins, error) {
	pins := Pins{SHA256: map[string]string{}}
	if text == nil {
		return pins, nil
	}
	err := json.Unmarshal(text, &pins)
	switch {
	case pins.Version > formatVersion:
		return Pins{}, fmt.Errorf("%s has version %d, and this gatekeeper reads version %d: upgrade it", name, pins.Version, formatVersion)
	case err != nil || pins.Version != formatVersion || pins.SHA256 == nil:
		return Pins{}, fmt.Errorf("%s is damaged: delete it, and run `gatekeeper trust` again in each project", name)
	}
	return pins, nil
}

// Trusts reports whether the policy at path is pinned with this very content.
func (p Pins) Trusts(path string, content []byte) bool { return p.SHA256[path] == digest(content) }

// Knows reports whether any content is pinned for path.
func (p Pins) Knows(path string) bool { return p.SHA256[path] != "" }

// Pin trusts the policy at path for as long as it has this content.
func Pin(trustFile, path string, content []byte) error {
	return update(trustFile, func(p Pins) { p.SHA256[path] = digest(content) })
}

// Revoke forgets the policy at path.
func Revoke(trustFile, path string) error {
	return update(trustFile, func(p Pins) { delete(p.SHA256, path) })
}

func update(trustFile string, change func(Pins)) error {
	return atomicfile.Update(trustFile, func(old []byte) ([]byte, error) {
		pins, err := Parse(trustFile, old)
		if err != nil {
			return nil, err
		}
		pins.Version = formatVersion
		change(pins)
		text, err := json.MarshalIndent(pins, "", "  ")
		return append(text, '\n'), err
	})
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
