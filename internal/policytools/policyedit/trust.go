package policyedit

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/gatekeeper/gatekeeper/internal/gate"
	"github.com/gatekeeper/gatekeeper/internal/policytools/policyview"
	"github.com/gatekeeper/gatekeeper/internal/store/filecache"
	"github.com/gatekeeper/gatekeeper/internal/store/locations"
	"github.com/gatekeeper/gatekeeper/internal/store/trust"
	"github.com/gatekeeper/gatekeeper/policies"
)

// Trust says what the project's policy would loosen and then, unless dryRun is set, pins it.
func Trust(out io.Writer, here policies.Sources, dryRun bool) error {
	dirs, err := locations.For(here.Env)
	file, noProject := projectFile(here)
	if err := errors.Join(err, noProject); err != nil {
		return err
	}
	content, err := filecache.Read(file, 1<<20)
	if filecache.Missing(err) {
		return fmt.Errorf("there is no %s to trust: `gatekeeper init` writes one", file)
	} else if err != nil {
		return err
	}
	before, err := gate.NewTrial(gate.Scenario{Sources: here, AssumeSandbox: true})
	if err != nil {
		return err
	}
	here.AssumeTrust = true
	after, err := gate.NewTrial(gate.Scenario{Sources: here, AssumeSandbox: true})
	if err != nil {
		return err
	}
	// What is pinned must be what was shown.
	if again, _ := filecache.Read(file, 1<<20); after.Policy.Stale() || !bytes.Equal(again, content) {
		return fmt.Errorf("%s changed while it was being read: try again", file)
	}
	if changes := policyview.Diff(before, after); len(changes) > 0 || dryRun {
		policyview.PrintChanges(out, changes)
	}
	if dryRun {
		return nil
	}
	if err := trust.Pin(dirs.TrustFile, file, content); err != nil {
		return err
	}
	fmt.Fprintf(out, "Trusted %s until it changes. `gatekeeper trust --revoke` takes that back.\n", file)
	return nil
}

// Revoke takes back the trust in the project's policy.
func Revoke(out io.Writer, here policies.Sources) error {
	dirs, err := locations.For(here.Env)
	file, noProject := projectFile(here)
	if err := errors.Join(err, noProject); err != nil {
		return err
	}
	if err := trust.Revoke(dirs.TrustFile, file); err != nil {
		return err
	}
	fmt.Fprintf(out, "%s is not trusted, and can only tighten.\n", file)
	return nil
}
