package sim

import (
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(300) // a story's heap is small, and not worth collecting often
	m.Run()
}
