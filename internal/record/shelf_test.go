package record

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// fill gives every field a value of its own, so that one which the codec lacks is noticed.
func fill(t *testing.T, v reflect.Value, next *int) {
	*next++
	switch v.Interface().(type) {
	case string:
		v.SetString(strings.Repeat("é", *next*9))
	case uint64:
		v.SetUint(uint64(*next) << 40)
	case bool:
		v.SetBool(true)
	case time.Time:
		v.Set(reflect.ValueOf(time.Date(1900+*next, 1, 2, 3, 4, 5, 6, time.UTC)))
	default:
		if v.Kind() == reflect.Pointer {
			v.Set(reflect.New(v.Type().Elem()))
			v = v.Elem()
		}
		if v.Kind() != reflect.Struct {
			t.Fatalf("a fact has a %s", v.Type())
		}
		for i := range v.NumField() {
			fill(t, v.Field(i), next)
		}
	}
}

func TestEveryFieldOfAFactIsStored(t *testing.T) {
	var full rules.Fact
	fill(t, reflect.ValueOf(&full).Elem(), new(int))
	for _, fact := range []rules.Fact{{}, full} {
		row, got := string(encodeFact(fact)), rules.Fact{Ref: fact.Ref}
		if err := decodeFact(row, &got); err != nil || !reflect.DeepEqual(got, fact) {
			t.Errorf("stored %+v, and read %+v: %v", fact, got, err)
		}
		for cut := range len(row) {
			if decodeFact(row[:cut], &got) == nil {
				t.Fatalf("%d of %d bytes were read as a fact", cut, len(row))
			}
		}
	}
}

func TestAShelfGivesEachLogsFirstFactsInAnyOrderOfArrival(t *testing.T) {
	logs := []string{"log:" + strings.Repeat("1", 64), "log:" + strings.Repeat("2", 64), "log:" + strings.Repeat("3", 64)}
	members := map[string]string{wire.Scope(logs[0]): logs[0], wire.Scope(logs[2]): logs[2]}
	subject := wire.DigestBytes(nil)
	for seed := range uint64(50) {
		r, record := rand.New(rand.NewPCG(seed, 0)), &Record{shared: &shared{store: kv.NewMemory()}}
		filed := map[rules.Ref]bool{}
		for range r.IntN(80) {
			f, ref := record.filer(), rules.Ref{Log: logs[r.IntN(3)], Index: r.Uint64N(20)}
			filed[ref] = true
			if f.shelve(ofClaim, subject, rules.Fact{Ref: ref, Proof: strings.Repeat("p", 300), Reason: ref.Place()}); f.commit() != nil {
				t.Fatal(f.err)
			}
		}
		most := 1 + r.IntN(20)
		var got, want []string
		for _, log := range []string{logs[0], logs[2]} {
			for index, count := uint64(0), 0; index < 20 && count < most; index++ {
				if ref := (rules.Ref{Log: log, Index: index}); filed[ref] {
					want, count = append(want, fmt.Sprint(ref.Place(), ref.Place())), count+1
				}
			}
		}
		stored, err := record.unshelve(ofClaim, subject, most, members)
		for _, s := range stored {
			var fact rules.Fact
			_ = s.decode(members, &fact)
			got = append(got, fmt.Sprint(fact.Place(), fact.Reason))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("seed %d: read %d facts, want %d: %v", seed, len(got), len(want), err)
		}
	}
}

func TestASketchNeverRulesOutAClaimThatIsAlike(t *testing.T) {
	r, alike, ruledOut := rand.New(rand.NewPCG(1, 1)), 0, 0
	for range 3000 {
		var a, b rules.Stems
		for share, n := r.Float64(), 4+r.IntN(60); n > 0; n-- {
			if stem := r.Uint32(); r.Float64() < share {
				a, b = append(a, stem), append(b, stem)
			} else if r.IntN(2) == 0 {
				a = append(a, stem)
			} else {
				b = append(b, stem)
			}
		}
		switch is, may := rules.Likeness(a, b) > 0, mayBeAlike(sketchOf(shortOf(wire.EmptyRoot), a), b); {
		case is && !may:
			t.Fatalf("%v and %v are alike", a, b)
		case is:
			alike++
		case !may:
			ruledOut++
		}
	}
	if alike < 1000 || ruledOut < 500 {
		t.Errorf("%d were alike, and %d ruled out", alike, ruledOut)
	}
}

func TestClaimsThatAreAlikeMostlyShareAPair(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for kept, least := range map[int]int{10: 800, 14: 990, 20: 1000} { // of 20 stems, and of 1,000 tries
		found := 0
		for range 1000 {
			a, b := make(rules.Stems, 20), make(rules.Stems, 20)
			for i := range a {
				if a[i], b[i] = r.Uint32(), r.Uint32(); i < kept {
					b[i] = a[i]
				}
			}
			if theirs := pairs(b); slices.ContainsFunc(pairs(a), func(key string) bool { return slices.Contains(theirs, key) }) {
				found++
			}
		}
		if t.Log(kept, found); found < least {
			t.Errorf("with %d of 20 stems kept, %d of 1,000 were found", kept, found)
		}
	}
}
