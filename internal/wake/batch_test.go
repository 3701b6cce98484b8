package wake

import (
	"errors"
	"reflect"
	"testing"
	"testing/synctest"
)

func TestCallersThatWaitShareARunInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran [][]int
		release, failure := make(chan struct{}), errors.New("the second group fails")
		b := Batch[int]{Most: 5, Run: func(items []int) error {
			<-release
			if ran = append(ran, items); len(ran) == 2 {
				return failure
			}
			return nil
		}}
		failed := make([]bool, 6)
		for i, weight := range []int{1, 2, 3, 1, 9, 1} {
			go func() { failed[i] = errors.Is(b.Do(i, weight), failure) }()
			synctest.Wait()
		}
		close(release)
		synctest.Wait()
		if want := [][]int{{0}, {1, 2}, {3}, {4}, {5}}; !reflect.DeepEqual(ran, want) || !reflect.DeepEqual(failed, []bool{false, true, true, false, false, false}) {
			t.Errorf("ran %v, want %v; failed %v", ran, want, failed)
		}
	})
}

func TestAPanicFailsThoseWhoSharedTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, errs := make(chan struct{}), make([]error, 3)
		b := Batch[int]{Most: 5, Run: func([]int) error {
			<-release
			panic("halfway")
		}}
		for i := range errs { // the last joins the second
			go func() {
				defer func() { _ = recover() }()
				errs[i] = b.Do(i, 1)
			}()
			synctest.Wait()
		}
		close(release)
		if synctest.Wait(); errs[2] == nil {
			t.Error("work that panicked was said to be done")
		}
	})
}
