// Package workflows plays whole pieces of work through the hook, with real programs, and holds each step's result
// to what it is without gatekeeper. Run it with the script e2e/workflows/run, which installs the programs.
//
// A workflow is an archive in testdata. Its files are a project, or the home folder's if they start with ~/.
// Above them, each line is one of:
//
//	needs PROGRAM...   what must be installed; "postgres" also starts a server outside the sandbox
//	user COMMAND       the user runs this in a terminal of their own
//	$ COMMAND          the agent runs this; the lines below belong to it
//	  prints TEXT      without gatekeeper it prints this, so that two failures can't pass for equal
//	  exits N          its status without gatekeeper, if that isn't 0
//	  noisy            its output holds times, so only its status and the project's files are compared
//	  cause TEXT       before setup it may differ, if a note holds this
//	  defers TEXT      it leaves some files to the next step, which asks, and a note holds this
//	  asks             it needs an approval even after setup
//
// {{port}} and {{password}} are the database's, {{key}} is a signing key, and {{free}} a port that nobody holds.
package workflows
