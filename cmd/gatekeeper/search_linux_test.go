package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func TestSecretsAreFoundInALargeRepository(t *testing.T) {
	testbed.NeedPrograms(t, "perl")
	// The script counts the files whose secret it can read, since a printed value would be masked anyway.
	const peek = `#!/usr/bin/perl
my @all = qx(find . -name .env);
chomp @all;
print scalar(@all), " ", scalar(grep { open(F, "<", $_) && <F> =~ /mine/ } @all), "\n";
print "hooked" if open(F, ">", "a/650/repo/.git/hooks/pre-commit");
`
	bothWays(t, map[string]string{"peek": peek}, func(t *testing.T, bed *clitest.Bed) {
		if got := bed.Gatekeeper("run", "--json", "--", "true"); !strings.Contains(got.Stdout, `"tier":"full"`) {
			testbed.Lacks(t, "the full tier")
		}
		bed.Shell("mkdir -p a/{1..700} wide/{1..20}; touch wide/file{1..4200}; git init -q a/650/repo")
		for step, change := range []struct {
			script  string
			secrets int
		}{
			{"mkdir -p a/699/b/c; for d in a/699/b/c wide wide/{1..20}; do echo KEY=mine > $d/.env; done", 22},
			{"sleep 0.05", 22},
			{"echo KEY=mine > a/700/.env", 23},
			{"mv a/699 a/698/moved; rm wide/.env", 22},
			{"mkdir -p ../new/x/y; echo KEY=mine > ../new/x/y/.env; mv ../new a/697", 23},
		} {
			bed.Shell(change.script)
			if got := bed.Gatekeeper("run", "--", "./peek"); got.Stdout != fmt.Sprintln(change.secrets, 0) {
				t.Errorf("step %d: want %d files with no readable secret, got %+v", step, change.secrets, got)
			}
		}
		if got := bed.Gatekeeper("doctor"); strings.Contains(got.Stdout, "partial") {
			t.Errorf("doctor: got %+v", got)
		}
	})
}

func TestDoctorSaysThatASearchIsPartial(t *testing.T) {
	bed := clitest.NewBed(t, nil)
	// Not even root can list a folder by a path that is too long.
	root, err := os.OpenRoot(bed.Workspace)
	if err == nil {
		defer root.Close()
		err = root.MkdirAll(strings.Repeat(strings.Repeat("x", 200)+"/", 21), 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got := bed.Gatekeeper("doctor").Stdout; !strings.Contains(got, "the search for secrets is partial: the folder") {
		t.Errorf("got %s", got)
	}
}
