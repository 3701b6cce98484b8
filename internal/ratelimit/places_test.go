package ratelimit

import "testing"

func TestAPlaceIsFreeWhileAnyWaitLastsAndOnceItIsLeft(t *testing.T) {
	var p Places
	want := func(taken int64, when string) {
		if t.Helper(); p.Taken() != taken {
			t.Fatalf("%d places are taken %s", p.Taken(), when)
		}
	}
	ctx, leave, _ := p.Take(t.Context(), 1)
	if _, _, ok := p.Take(t.Context(), 1); ok {
		t.Fatal("two requests have the one place")
	}
	Aside(t.Context())
	want(1, "after a refusal, and a wait of no request's")
	first, second := Aside(ctx), Aside(ctx)
	first()
	want(0, "while one of two waits lasts")
	second()
	want(1, "after both")
	late := Aside(ctx)
	leave()
	late()
	want(0, "after a wait that outlived its request")
}
