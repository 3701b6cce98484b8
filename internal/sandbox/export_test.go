package sandbox

import "testing"

// BuildOffline takes the network from the test's builds.
func BuildOffline(t *testing.T) {
	testingOnlyBuildFlags = []string{"--network=none"}
	t.Cleanup(func() { testingOnlyBuildFlags = nil })
}
