package allowlist_test

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/testkit/judge"
)

func TestAFindThatOnlyMaySelectGitsFilesAsks(t *testing.T) {
	judge.New(t, nil).Expect(t, effect.Ask, "find . -mtime +30 -delete", "find . -empty -delete", "find . -size -9k -delete")
}
