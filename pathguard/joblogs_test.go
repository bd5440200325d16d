package pathguard

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func TestAWorkspaceReadsOnlyItsOwnJobLogs(t *testing.T) {
	bed := testbed.New(t, nil)
	dirs, _ := locations.For(bed.Env)
	guard, own := guardOf(t, bed, Config{}), dirs.JobLogs(bed.Workspace)
	for _, c := range []struct {
		kind effect.Kind
		path string
		want effect.Zone
	}{
		{effect.Read, own + "/1.log", effect.System},
		{effect.List, own, effect.System},
		{effect.Write, own + "/1.log", effect.Control},
		{effect.Read, parentOf(own), effect.Control},
		{effect.Read, dirs.JobLogs(bed.Path("~/other")), effect.Control},
	} {
		if got := guard.Classify(c.kind, c.path, true); got != c.want {
			t.Errorf("%s %s: got %s", c.kind, c.path, got)
		}
	}
}
