package ratelimit

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

func TestPatientCallerIsSlowedToTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := New[string](600, time.Second), time.Now()
		for i := range 100 + 600 {
			if l.Wait(t.Context(), "a") != 0 || i < 100 && time.Since(start) > 0 {
				t.Fatalf("call %d was refused, or delayed within the burst", i)
			}
		}
		if took := time.Since(start).Round(time.Second); took != time.Minute {
			t.Errorf("a burst and a minute's worth took %v of virtual time", took)
		}
	})
}

func TestFloodIsRefusedAndCostsNoTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New[string](6, time.Second)
		if !l.Allow("a") || l.Allow("a") {
			t.Fatal("the burst is not one")
		}
		var flood sync.WaitGroup
		var told atomic.Int32
		for range 1000 {
			flood.Go(func() {
				if l.Wait(t.Context(), "a") == 10 {
					told.Add(1)
				}
			})
		}
		if flood.Wait(); told.Load() != 1000 || !l.Allow("b") {
			t.Fatalf("%d were told to wait 10 seconds, or another caller suffered", told.Load())
		}
		time.Sleep(10 * time.Second)
		if !l.Allow("a") {
			t.Error("the advised wait was not enough")
		}
	})
}

func TestWaitEndsWithItsContext(t *testing.T) {
	l := New[string](1, time.Hour)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if l.Wait(ctx, "a") != 0 || l.Wait(ctx, "a") == 0 {
		t.Error("want a turn, and then a refusal")
	}
}

func TestMemoryIsBoundedAndNothingIsAllocated(t *testing.T) {
	l := New[int](1<<30, time.Second)
	for i := range maxCallers + 100 {
		l.Allow(i)
	}
	if l.buckets.Len() != maxCallers {
		t.Errorf("%d callers are remembered", l.buckets.Len())
	}
	if n := testing.AllocsPerRun(100, func() { l.Wait(context.Background(), 7) }); n != 0 {
		t.Errorf("%v allocations a call", n)
	}
	if off := New[int](0, 0); !off.Allow(1) || off.Wait(t.Context(), 1) != 0 {
		t.Error("a rate of 0 limits")
	}
}

func TestSite(t *testing.T) {
	for addr, want := range map[string]string{
		"192.0.2.7": "192.0.2.7/32", "::ffff:192.0.2.7": "192.0.2.7/32",
		"2001:db8:1:2ff::9": "2001:db8:1:200::/56", "fe80::1%eth0": "fe80::/56",
	} {
		if got := Site(netip.MustParseAddr(addr)).String(); got != want {
			t.Errorf("%s: got %s, want %s", addr, got, want)
		}
	}
}

func TestOperatorIsCountedOnceForEachRequest(t *testing.T) {
	l := New[string](1, 0)
	first := WithOperators(t.Context(), l)
	if err := errors.Join(Operator(first, "a"), Operator(first, "a"), Operator(t.Context(), "a"), Operator(WithOperators(t.Context(), l), "b")); err != nil {
		t.Fatal(err)
	}
	refusal, ok := errors.AsType[*wire.Refusal](Operator(WithOperators(t.Context(), l), "a"))
	if !ok || refusal.Code != wire.CodeRateLimited || refusal.RetryAfter == 0 {
		t.Errorf("the second request got %v", refusal)
	}
}
