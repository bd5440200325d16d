package unconfined

import (
	"strings"
	"testing"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/sandbox"
)

func TestItRunsOnlyWhatAsksForNoSandbox(t *testing.T) {
	var output strings.Builder
	command := sandbox.Command{Stdout: &output, Plan: sandbox.Plan{
		Text: "echo $WORD; cd /usr; exit 3", Dir: "/", Env: []string{"WORD=hello"}, TempDir: t.TempDir(), ReportDir: true,
	}}
	if _, err := New().Run(t.Context(), command); err == nil || output.Len() > 0 {
		t.Errorf("a plan that needs a sandbox ran: %q", output.String())
	}
	command.Tier = sandbox.Unconfined
	if result, err := New().Run(t.Context(), command); err != nil || result.ExitCode != 3 || result.Dir != "/usr" || output.String() != "hello\n" {
		t.Errorf("got %+v, %v and %q", result, err, output.String())
	}
	command.Text, command.Limits.Timeout = "while :; do :; done", 20*time.Millisecond
	if result, _ := New().Run(t.Context(), command); result.ExitCode != sandbox.ExitTimedOut {
		t.Errorf("past its time: %+v", result)
	}
}
