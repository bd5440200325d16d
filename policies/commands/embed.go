// Package commands holds the built-in command specs. docs/specs.md has their format.
package commands

import "embed"

// FS holds the spec files, for allowlist.NewSpecs.
//
//go:embed *.toml
var FS embed.FS
