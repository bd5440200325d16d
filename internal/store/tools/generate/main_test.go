package main

import (
	"bytes"
	"os"
	"testing"
)

func TestTheTablesAreCurrent(t *testing.T) {
	want, err := compile("../../../../policies/tools")
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile("../builtin.go"); !bytes.Equal(got, want) {
		t.Error("builtin.go differs from policies/tools: run `go generate ./internal/store/tools`")
	}
}
