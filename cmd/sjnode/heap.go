package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/pbnjay/memory"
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

// collectSeldom is for a simulation, whose heap is its nodes' disks: it only grows, so most of a
// collection is wasted. Near half of the machine's memory, it collects as often as it must.
func collectSeldom() {
	if total := memory.TotalMemory(); total > 0 && os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(400)
		debug.SetMemoryLimit(int64(total / 2))
	}
}
