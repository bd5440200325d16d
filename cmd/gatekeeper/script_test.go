package main

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
)

func TestScripts(t *testing.T) { clitest.RunScripts(t, "testdata/script") }
