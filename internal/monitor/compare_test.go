package monitor

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/replay"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestCompareHeads(t *testing.T) {
	w, fork := written("x"), written("y")
	s, behind := w.Serve(t), w.Serve(t)
	behind.SetSize(3)
	seen := func(head wire.Head, node string) Sighting { return Sighting{w.Log, w.PublicKey, head, node} }
	compare := func(a, b Sighting, node string) Outcome {
		return Compare(t.Context(), a, b, node, remote.Options{Tries: 1}).Outcome
	}
	small, large := w.Heads[0], w.Heads[1]
	expect(t, compare(seen(large, s.URL), seen(small, behind.URL), ""))
	expect(t, compare(seen(large, ""), seen(small, s.URL), ""))
	expect(t, compare(seen(small, ""), seen(large, behind.URL), s.URL))
	expect(t, compare(seen(large, ""), seen(large, ""), ""))
	expect(t, compare(seen(large, ""), seen(fork.Heads[1], ""), ""), "fork")
	expect(t, compare(seen(large, s.URL), seen(fork.Heads[0], ""), ""), "consistency")
	expect(t, compare(seen(large, s.URL), seen(w.SignHead(3, small.Root, replay.Time(7)), ""), ""), "timestamp")
	other := replay.Write("b").Fill(1, "x").Sign()
	for _, b := range []Sighting{seen(small, ""), {other.Log, other.PublicKey, other.Heads[0], s.URL}} {
		if o := compare(seen(large, ""), b, ""); o.Result != Failed {
			t.Errorf("got %+v", o)
		}
	}
	path := filepath.Join(t.TempDir(), "head.json")
	forged := small
	forged.Size++
	for head, ok := range map[wire.Head]bool{small: true, forged: false, other.Heads[0]: false} {
		if err := WriteJSON(path, seen(head, s.URL)); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadSighting(path); (err == nil) != ok || ok && got != seen(head, s.URL) {
			t.Errorf("size %d of %s: %v", head.Size, head.Log, err)
		}
	}
}

func at(text string) time.Time {
	t, _ := wire.ParseTime(text)
	return t
}

func TestRecordedComparisons(t *testing.T) {
	rec := replay.Load(t, "only-logs")
	first, second := dial(replay.Load(t, "honest").Serve(t).URL), dial(rec.Serve(t).URL)
	for _, want := range rec.Comparisons {
		var problems []string
		for _, list := range []struct {
			check   string
			indexes []uint64
		}{{"not_on_second", want.NotOnSecond}, {"not_on_first", want.NotOnFirst}, {"copies_differ", want.CopiesDiffer}, {"false_copy", want.FalseCopy}} {
			for _, index := range list.indexes {
				problems = append(problems, label(list.check, &index))
			}
		}
		stepwise := Store{Dir: t.TempDir()}
		// Nothing is overdue on a log that is not read to its head.
		expect(t, CompareLogs(t.Context(), first, second, stepwise, at(want.Now), Options{MaxEntries: new(uint64(20))}).Outcome)
		for _, store := range []Store{newStore(t), stepwise} {
			r := CompareLogs(t.Context(), first, second, store, at(want.Now), Options{})
			expect(t, r.Outcome, problems...)
			if r.Matched != want.Matched || r.WaitingOnFirst != want.WaitingOnFirst || r.WaitingOnSecond != want.WaitingOnSecond {
				t.Errorf("at %s: got %d, %d, %d", want.Now, r.Matched, r.WaitingOnFirst, r.WaitingOnSecond)
			}
		}
	}
}

func TestComparisonFindings(t *testing.T) {
	bundle, late := wire.Object{"type": "bundle"}, wire.Object{"type": "late"}
	a := replay.Write("a").
		Append(bundle, wire.Object{"operator": "one", "claims": true, "sealed": wire.Object{"index": 1.0, "salt": "s"}}).
		Append(wire.Object{"type": "other"}, wire.Object{"sealed": wire.Object{"index": 1.0, "salt": "s"}, "claims": true}).
		Append(late, nil).Append(late, nil).Sign()
	b := replay.Write("b").
		Append(wire.Object{"type": "other"}, wire.Object{"sealed": wire.Object{"index": 2.0, "salt": "s"}}).
		Append(bundle, wire.Object{"operator": "two"}).Sign().Append(late, nil).Sign()
	a.Copies = map[uint64][]replay.Copy{0: {{Log: a.Log, Index: 1}, {Log: b.Log, Index: 0}}, 2: {{Log: b.Log, Index: 2}}}
	first, second, store := a.Serve(t), b.Serve(t), newStore(t)
	compare := func() *LogsReport {
		return CompareLogs(t.Context(), dial(first.URL), dial(second.URL), store, at(replay.Time(1e6)), Options{})
	}
	second.SetSize(2)
	r := compare()
	expect(t, r.Outcome, "not_on_second@2", "false_copy@2", "copies_differ@0", "false_copy@0")
	expectNote(t, r.Outcome, "repeats its entry 2")
	second.After()
	r = compare()
	if expect(t, r.Outcome, "copies_differ@0", "false_copy@0"); r.Matched != 3 || r.Problems[0].Log != a.Log {
		t.Errorf("got %+v", r)
	}
	second.SetSize(2)
	r = compare()
	if expect(t, r.Outcome, "shrank", "copies_differ@0", "false_copy@0"); r.Problems[0].Log != b.Log {
		t.Errorf("blamed %s", r.Problems[0].Log)
	}
}

func TestComparisonNeedsTwoSoundLogs(t *testing.T) {
	first := dial(written("x").Serve(t).URL)
	compare := func(second *remote.Client) Outcome {
		return CompareLogs(t.Context(), first, second, newStore(t), time.Time{}, Options{}).Outcome
	}
	if o := compare(first); o.Result != Failed {
		t.Errorf("one log twice gave %s", o.Result)
	}
	untimed := replay.Write("b").Append(wire.Object{"type": "new"}, wire.Object{"timestamp": "soon"}).Sign()
	expect(t, compare(dial(untimed.Serve(t).URL)), "leaf@0")
	for _, name := range []string{"bad-root", "bad-signed-entry-swapped", "bad-ml-dsa-half"} {
		rec := replay.Load(t, name)
		want := slices.DeleteFunc(labels(rec.Expect.Problems), func(l string) bool { return l == "signature@2" }) // not this tool's rule
		expect(t, compare(dial(rec.Serve(t).URL)), want...)
	}
}
