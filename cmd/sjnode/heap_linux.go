package main

import (
	"runtime"
	"syscall"
)

// adviseHugePages asks for huge pages under the heap, where Linux gives them only on request.
// A node reads its memtables at random, and on a virtual machine each miss of the TLB is dear.
// The block is never touched: once it is collected, the heap grows into its addresses.
func adviseHugePages(size int) {
	_ = syscall.Madvise(make([]byte, size), syscall.MADV_HUGEPAGE)
	runtime.GC()
}
