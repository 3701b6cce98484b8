package scenario

import (
	"fmt"
	"runtime/debug"
	"testing"
	"testing/synctest"
)

// onVirtualClock runs fn where time passes only while every goroutine that it started is waiting.
// Go offers that clock only to tests, and all that it wants of one is a T to hand on.
func onVirtualClock(fn func() error) (err error) {
	synctest.Test(new(testing.T), func(*testing.T) {
		defer func() {
			if p := recover(); p != nil { // most likely in a researcher's agent
				err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
		}()
		err = fn()
	})
	return err
}
