//go:build e2e

package agentrules

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

// codexCheck asks the Codex that the tests in e2e/ install. It has a scratch
// home, no other variables and no network.
func codexCheck(t *testing.T, home, rules string, words []string) (decision string, err error) {
	cache, _ := os.UserCacheDir()
	programs, _ := filepath.Glob(cache + "/gatekeeper-e2e/node_modules/@openai/codex-linux-*/vendor/*/bin/codex")
	if len(programs) == 0 {
		testbed.Lacks(t, "Codex (run the tests in e2e/ first)")
	}
	codex := exec.Command(programs[0], append([]string{"execpolicy", "check", "--resolve-host-executables", "--rules", rules, "--"}, words...)...)
	codex.Env, codex.Dir = []string{"HOME=" + home}, home
	codex.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getgid(), Size: 1}},
	}
	output, err := codex.Output()
	if err != nil {
		return "", err
	}
	answer := struct{ Decision string }{"none"}
	err = json.Unmarshal(output, &answer)
	return answer.Decision, err
}

func TestCodexAgrees(t *testing.T) {
	bed := testbed.New(t, nil)
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	program := func() string { return pick("git", "git", "git", "rm", "/usr/bin/git", "/opt/git", "./git", "Git") }
	argument := func() string { return pick("push", "push", "-f", "a b", "*", "") }
	seen := map[string]int{}
	for range 40 {
		text := pick("", "", `host_executable(name = "git", paths = ["/usr/bin/git"])`+"\n", `host_executable(name = "git", paths = [])`+"\n")
		for range 1 + random.IntN(6) {
			pattern := []string{pick(fmt.Sprintf("%q", program()), fmt.Sprintf("[%q, %q]", program(), program()))}
			for range random.IntN(3) {
				pattern = append(pattern, pick(fmt.Sprintf("%q", argument()), fmt.Sprintf("[%q, %q]", argument(), argument())))
			}
			text += fmt.Sprintf("prefix_rule(pattern = [%s]%s)\n", strings.Join(pattern, ", "), pick("", `, decision = "prompt"`, `, decision = "forbidden"`))
		}
		bed.Write("a.rules", text)
		set := setOf(t, text)
		for range 15 {
			words := []string{program()}
			for range random.IntN(4) {
				words = append(words, argument())
			}
			want, err := codexCheck(t, bed.Home, bed.Path("a.rules"), words)
			got := "none"
			if r := set.Command(JoinWords(words)); r != nil {
				got = codexDecisions[r.Verdict]
			}
			if seen[want]++; got != want || err != nil {
				t.Errorf("%q: got %s, Codex has %s (%v), under\n%s", words, got, want, err, text)
			}
		}
	}
	if t.Log(seen); len(seen) != 4 {
		t.Error("the cases must reach every decision")
	}
}

func TestCodexAcceptsTheSameFiles(t *testing.T) {
	bed := testbed.New(t, nil)
	for _, text := range []string{
		codexSample,
		"def deny(*words):\n    prefix_rule(list(words), 'forbidden')\ndeny('git', 'push')\n",
		"SUBS = ['push'] + ['pull']\n[prefix_rule(['git', s], decision = 'prompt') for s in SUBS]\n",
		"sub = 'push'\nprefix_rule(['git', f'{sub}'], 'forbidden')\n",
		"network_rule(host = 'example.com', protocol = 'https', decision = 'deny')\n",
		"prefix_rule([])", "prefix_rule(['git', []])", "prefix_rule(['git', 1])", "prefix_rule('git')", "prefix_rule(['git'], 'deny')",
		"prefix_rule(['git'], match = ['ls'])", "prefix_rule(['git'], not_match = [['git', 'x']])", "prefix_rule(['git'], reason = 'x')",
		"prefix_rule(['git'], justification = ' ')",
	} {
		bed.Write("a.rules", text)
		want, codexErr := codexCheck(t, bed.Home, bed.Path("a.rules"), []string{"git", "push"})
		file, err := ReadFile(bed.Path("a.rules"))
		if accepted := err == nil && len(file.Problems) == 0; accepted != (codexErr == nil) {
			t.Errorf("%q: got %v, Codex has %v", text, err, codexErr)
		} else if accepted && want != "none" && codexDecisions[Set{Agent: Codex, Rules: file.Rules}.Command("git push").Verdict] != want {
			t.Errorf("%q: Codex has %s", text, want)
		}
	}
}
