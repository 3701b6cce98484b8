//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"math"
	"runtime"
)

// Elsewhere than on Linux, containers run in a virtual machine that cannot be looked into.

func openBubblewrap(context.Context) (*Engine, error) { return nil, errors.New("it needs Linux") }

type inside struct{}

func lookInside(int) *inside              { return nil }
func (*inside) close()                    {}
func (*inside) scratch() (tmp, shm int64) { return 0, 0 }
func (*inside) holdsMore(int64) bool      { return false }
func (*inside) unlinked(string) int64     { return 0 }

func freeSpace(string) int64               { return math.MaxInt64 }
func hostKernel() string                   { return "" }
func hostMemory() int64                    { return 0 }
func hostCPUs() []int                      { return upTo(runtime.NumCPU()) }
func hardLimits() (files, processes int64) { return 0, 0 }
