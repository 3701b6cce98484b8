package sim

import (
	"flag"
	"runtime/debug"
	"testing"
)

var storiesTold bool

func TestMain(m *testing.M) {
	debug.SetGCPercent(300) // a story's heap is small, and not worth collecting often
	if m.Run(); *sampling {
		storiesTold = true
		must(0, flag.Set("test.run", "TestSamplesAreAdded"))
		must(0, flag.Set("test.v", "true"))
		m.Run()
	}
}
