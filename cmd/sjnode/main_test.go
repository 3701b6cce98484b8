package main

import (
	"os"
	"testing"
)

// TestMain lets the test binary stand in for sjnode, so that tests drive the
// real commands as separate processes.
func TestMain(m *testing.M) {
	if os.Getenv("SJNODE_TEST_AS_MAIN") != "" {
		main()
	}
	os.Exit(m.Run())
}
