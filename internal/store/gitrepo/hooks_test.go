package gitrepo

import (
	"os"
	"testing"
)

func TestOnlyTheStockLFSHookCounts(t *testing.T) {
	const check = "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { echo >&2 "
	const run = "; exit 2; }\ngit lfs pre-push \"$@\"\n"
	hook := t.TempDir() + "/pre-push"
	for text, want := range map[string]bool{
		check + `"\nmissing\n"` + run:            true,
		check + `"missing"` + run + "make\n":     false,
		check + `"$(make)"` + run:                false,
		check + `"a"; }; make; { echo "b"` + run: false,
	} {
		if err := os.WriteFile(hook, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
		if IsLFSHook(hook) != want {
			t.Errorf("want %v for:\n%s", want, text)
		}
	}
}
