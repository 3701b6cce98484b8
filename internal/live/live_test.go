package live

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

func TestOnlyATestnetsKeyIsMarked(t *testing.T) {
	key := GenerateKey()
	if !Marks(key) || Marks(wire.GenerateKey()) || key.Public() == GenerateKey().Public() {
		t.Fatal("the mark does not tell the keys apart")
	}
	for i := range wire.SecretSize {
		secret := key.Secret()
		secret[i] ^= 1
		if other, err := wire.NewKey(secret); err != nil || Marks(other) {
			t.Fatalf("byte %d is no part of the mark: %v", i, err)
		}
	}
}

// The steps that are kept answer as the whole history would, for any call that could still be fresh.
func TestStepsForgetOnlyWhatNoFreshCallNeeds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var kept, all Steps
	wall := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for range 500 {
		wall = wall.Add(time.Duration(1+random.IntN(1200)) * time.Second)
		by := time.Duration(1+random.IntN(100)) * time.Hour
		kept, all = kept.Then(wall, by), append(all, Step{wall, all.Offset() + by})
		signed := wall.Add(time.Duration(random.IntN(3600)-3000) * time.Second)
		want := time.Duration(0)
		for _, step := range all {
			if !step.At.After(signed) {
				want = step.Offset
			}
		}
		if kept.OffsetAt(signed) != want || kept.Offset() != all.Offset() || len(kept) > 30 {
			t.Fatalf("at %v, %v gives %v, want %v", signed, kept, kept.OffsetAt(signed), want)
		}
	}
}

func TestAClockNeverStepsBack(t *testing.T) {
	if offset := (*Clock)(nil).Steps().Offset(); offset != 0 {
		t.Errorf("a production node is %v ahead", offset)
	}
	var c Clock
	for _, s := range []Steps{{{Offset: time.Hour}}, {{Offset: time.Minute}}, nil} {
		if c.Set(s); c.Steps().Offset() != time.Hour {
			t.Errorf("given %v, it is %v ahead", s, c.Steps().Offset())
		}
	}
}
