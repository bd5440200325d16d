package shebang_test

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/shebang"
)

func TestIsShell(t *testing.T) {
	for text, want := range map[string]bool{
		"#!/usr/bin/env bash\r\n": true, "ls\n": true, "#!/usr/bin/python3\nsh": false, "\x7fELF": false, "": false,
	} {
		if shebang.IsShell(text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func FuzzIsShell(f *testing.F) {
	f.Add("a | b")
	f.Fuzz(func(t *testing.T, text string) {
		if !shebang.IsShell("#!/bin/sh\n" + text) {
			t.Errorf("misread with %q", text)
		}
	})
}
