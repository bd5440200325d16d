package shellword

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func TestShellsReadBackEveryWord(t *testing.T) {
	words := []string{"", "plain", "=ls", "a b", `\`, `'`, `\'; echo out #`, "~", "é\r\n\t"}
	pieces := []string{`'`, `\`, `"`, "$HOME", "`", "\n", " ", "!", "*", "(", "{a,b}", "#", "x", "%"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		word := ""
		for range random.IntN(8) {
			word += pieces[random.IntN(len(pieces))]
		}
		words = append(words, word)
	}
	for _, shell := range []string{"sh", "bash", "zsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			testbed.NeedPrograms(t, shell)
			cmd := exec.Command(shell, "-c", `printf '%s\000' `+JoinForAnyShell(words...))
			cmd.Env = []string{"HOME=" + t.TempDir()}
			out, err := cmd.Output()
			if err != nil {
				t.Fatal(err)
			}
			got := strings.Split(string(out), "\x00")
			for i, want := range words {
				if got[i] != want {
					t.Fatalf("%s came back as %q, want %q", JoinForAnyShell(want), got[i], want)
				}
			}
		})
	}
}
