package shellparse_test

import (
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/shellparse"
)

func FuzzScriptKeepsItsBytes(f *testing.F) {
	for _, seed := range []string{"Ren\xe9", "\x1d\r", "\U0010fe41", "\xf4\x8f\xb9", "\xc3\xa9\xc3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got string
		shell := shellparse.Shell{Visit: func(call *shellparse.Call) string {
			if len(call.Args) == 2 {
				got = call.Args[1].Text
			}
			return ""
		}}
		_ = shell.WalkScript(text)
		if strings.ContainsAny(text, "'\x00\n\ufdd0") {
			return
		}
		if err := shell.WalkScript("echo '" + text + "'"); err != nil || got != text {
			t.Errorf("%q came out as %q, %v", text, got, err)
		}
	})
}
