package promises

import (
	"fmt"
	"testing"
)

func TestARenamedThingIsABrokenPromise(t *testing.T) {
	gone, fresh := compare([]string{"b --old", "a"}, []string{"b --new", "a", "a"})
	if got := fmt.Sprint(gone, fresh); got != "[b --old] [b --new]" {
		t.Error(got)
	}
}
