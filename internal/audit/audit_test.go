package audit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

// A protocol type with a schema and no rule would pass with its signature unchecked.
func TestEveryTypeHasItsRule(t *testing.T) {
	for _, typ := range knownTypes {
		if rules[typ] == nil && !strings.HasPrefix(typ, "x_") {
			t.Errorf("%s has no rule", typ)
		}
	}
	for typ := range rules {
		if !slices.Contains(knownTypes, typ) {
			t.Errorf("%s has no schema", typ)
		}
	}
}

func TestExtensionsAreUnknownOutsideAFederation(t *testing.T) {
	var s script
	s.add(crossLog(thisLog))
	s.add(entry(object{"type": "x_new"}))
	s.add(entry(object{"type": "status"}))
	unchecked := []Unchecked{{0, "x_cross_log"}, {1, "x_new"}, {2, "status"}}

	st := newMemory()
	if got := run(t, Log{Key: testLog.Key}, st, 0, s.entries); !reflect.DeepEqual(got, Result{Unchecked: unchecked}) {
		t.Errorf("not federated: %+v", got)
	}
	if last := must(LastTime(st)); !last.IsZero() || len(st.rows) > 0 {
		t.Errorf("unknown types left state: %v", st.rows)
	}
	if got := run(t, testLog, st, 0, s.entries); len(got.Problems) != 1 || !slices.Equal(got.Unchecked, unchecked[1:]) {
		t.Errorf("federated: %+v", got)
	}
	if last := wire.FormatTime(must(LastTime(st))); last != stamp(1) {
		t.Errorf("LastTime = %s", last)
	}
}

func TestOnlyRule12IsMarkedAsSchema(t *testing.T) {
	var s script
	s.add(withdrawal(b1, "newer"))
	s.add(entry(object{}))
	s.add(bundle(alice, alice, b1))
	problems := run(t, testLog, newMemory(), 0, s.entries).Problems
	if len(problems) != 4 || !strings.Contains(problems[0].Reason, `at /entry/reason: "newer" is not allowed`) {
		t.Fatalf("%+v", problems)
	}
	for _, p := range problems {
		if p.Schema != (p.Index == 0) {
			t.Errorf("%+v", p)
		}
	}
}

func TestQueries(t *testing.T) {
	s, st := newScript(), newMemory()
	s.add(adoption(bob, farLog))
	s.add(home(alice, alice, thisLog))
	sealed := s.seal(bundle(alice, alice, b1))
	s.add(void(alice, sealed))
	long := s.add(with(domainIdentity(bob, bob), "organization", strings.Repeat("o", 2<<20)))
	if problems := run(t, testLog, st, 0, s.entries).Problems; problems != nil {
		t.Fatal(problems)
	}
	_, _, owned, err := KeyOwner(st, b1)
	ids := must(Identities(st, op(bob)))
	for name, holds := range map[string]bool{
		"adopted":             must(holds(st, adoptionRows+op(bob))) && !must(holds(st, adoptionRows+op(alice))),
		"homed":               must(holds(st, homeRows+op(alice))) && !must(holds(st, homeRows+op(bob))),
		"voided still waits":  must(Waiting(st, uint64(sealed))) && !must(Waiting(st, 0)),
		"not withdrawn":       !must(Withdrawn(st, b1)),
		"unknown key":         !owned && err == nil,
		"no identities":       must(Identities(st, op(carol))) == nil,
		"identities in order": len(ids) == 2 && ids[0].Kind == "invited" && ids[1].Index == uint64(long) && ids[1].Domain == "lab.example.org",
		"rows stay small":     len(st.rows[operatorRows+op(bob)]) < 2*MaxOrganization,
		"strength":            Stronger("domain", "github") && Stronger("invited", "") && !Stronger("vouched", "vouched"),
	} {
		if !holds {
			t.Error(name)
		}
	}
}

// Retractions and recoveries come in random order, and the model works out
// the answers the slow way.
func TestLongHistoriesAgreeWithAModelAndStayCheap(t *testing.T) {
	const steps, mostReads, mostBytes = 400, 24, 1400
	var (
		random    = rand.New(rand.NewPCG(3, 3))
		s, st     = newScript(), newMemory()
		keys      = []KeyRecord{{0, alice.Public()}}
		current   = alice
		retracted = map[string]float64{}
		bundles   []string
	)
	run(t, testLog, st, 0, s.entries)
	for step := range steps {
		index := s.next()
		if random.IntN(2) == 0 {
			hash := wire.Digest(index)
			s.add(retraction(alice, current, hash))
			retracted[hash], bundles = index, append(bundles, hash)
		} else {
			current = newKey(fmt.Sprint(step))
			since := max(0, index-float64(random.IntN(1<<random.IntN(5))))
			s.add(domainRecovery(alice, current, since))
			keys = append(keys, KeyRecord{uint64(index), current.Public()})
			for hash, at := range retracted {
				if at >= since {
					delete(retracted, hash)
				}
			}
		}
		st.reads = 0
		if problems := run(t, testLog, st, int(index), s.entries[int(index):]).Problems; problems != nil || st.reads > mostReads {
			t.Fatalf("entry %v: %d reads, %v", index, st.reads, problems)
		}
		for _, hash := range bundles {
			st.reads = 0
			if _, want := retracted[hash]; must(Retracted(st, hash)) != want || st.reads > mostReads {
				t.Fatalf("after entry %v, Retracted(%s) is not %v or took %d reads", index, hash, want, st.reads)
			}
		}
	}
	var want KeyRecord
	for n := range uint64(len(s.entries) + 2) {
		if len(keys) > 0 && keys[0].Index < n {
			want, keys = keys[0], keys[1:]
		}
		st.reads = 0
		if got, ok, err := KeyAt(st, op(alice), n); got != want || ok != (n > 0) || err != nil || st.reads > mostReads {
			t.Fatalf("KeyAt(%d) = entry %d, %v, %v after %d reads; want entry %d", n, got.Index, ok, err, st.reads, want.Index)
		}
	}
	for key, value := range st.rows {
		if len(value) > mostBytes {
			t.Errorf("%s holds %d bytes", key, len(value))
		}
	}
}

func TestManyPasskeysCostNoMoreThanOne(t *testing.T) {
	var s script
	s.add(addPasskey(phone, phone))
	for i := range 50 {
		s.add(addPasskey(phone, newDevice(fmt.Sprint(i))))
	}
	st := newMemory()
	run(t, testLog, st, 0, s.entries)
	for i := range 50 {
		index := int(s.add(idea(phone, newDevice(fmt.Sprint(i)))))
		st.reads = 0
		if problems := run(t, testLog, st, index, s.entries[index:]).Problems; problems != nil || st.reads > 4 {
			t.Fatalf("passkey %d: %d reads, %v", i, st.reads, problems)
		}
	}
}

func TestAFailedReadIsAnErrorAndNoVerdict(t *testing.T) {
	s := newScript()
	for _, name := range []string{"28 a recovery cancels the retractions that it disowns", "44 an observer signs with a passkey that it holds"} {
		scripts[name](s)
	}
	sound := newMemory()
	run(t, testLog, sound, 0, s.entries)
	for n := 1; n <= sound.reads; n++ {
		st := newMemory()
		st.fails = n
		if result, err := testLog.Run(st, 0, s.entries); !errors.Is(err, errDisk) || result.Problems != nil {
			t.Fatalf("read %d failed, yet Run = %+v, %v", n, result, err)
		}
	}
}

func TestADamagedRowIsAnErrorAndNoVerdict(t *testing.T) {
	s, sound := newScript(), newMemory()
	run(t, testLog, sound, 0, s.entries)
	index := uint64(s.add(bundle(alice, alice, b1)))
	keyRow := numbered(keyRows+op(alice)+"/", 0)
	check := func(key string, value []byte) {
		st := sound.clone()
		st.Set(key, value)
		if _, err := testLog.Run(st, index, s.entries[index:]); err == nil || !strings.Contains(err.Error(), key) {
			t.Fatalf("with %d bytes at %s, Run gives %v", len(value), key, err)
		}
	}
	check(keyRow, nil)
	for _, key := range []string{timeRow, operatorRows + op(alice), keyRow} {
		value := sound.rows[key]
		check(key, append(slices.Clone(value), 0))
		for n := range min(len(value), 64) {
			check(key, value[:n])
		}
	}
}

// BenchmarkSealedBundle is what the audit adds to a sequencer's work for one
// bundle, whose signatures were verified beforehand.
func BenchmarkSealedBundle(b *testing.B) {
	s, st := newScript(), newMemory()
	start := len(s.entries)
	run(b, testLog, st, 0, s.entries)
	e := with(fullBundle(alice, b1), "timestamp", stamp(s.next()))
	s.add(opening(e, s.seal(e)))
	run(b, testLog, st, start, s.entries[start:])
	b.ReportAllocs()
	for b.Loop() {
		if result, err := testLog.Run(st, uint64(start), s.entries[start:]); err != nil || result.Problems != nil {
			b.Fatal(result, err)
		}
	}
}
