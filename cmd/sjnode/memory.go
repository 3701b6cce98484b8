package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// memoryLimit is where a node's garbage collector starts to work harder, so that it stays under
// a gibibyte. The databases' tables are mapped files, and are no part of it.
const memoryLimit = 800 << 20

func limitMemory() {
	runtime.MemProfileRate = 8 << 20 // the default costs a busy node a hundredth of its time
	adviseHugePages(memoryLimit)
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
}
