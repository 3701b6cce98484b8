package monitor

import (
	"context"
	"errors"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/replay"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestResumesAnInterruptedRun(t *testing.T) {
	rec := replay.Load(t, "honest")
	s, whole, store := rec.Serve(t), newStore(t), newStore(t)
	expect(t, check(t, s, whole, Options{}).Outcome)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := Check(ctx, dial(s.URL), store, false, Options{Step: 2, Progress: func(_ string, done, _ uint64) {
		if done == 50 {
			cancel()
		}
	}})
	if r.Result != Failed || readState(t, store).Audit.Size != 50 {
		t.Fatalf("the result is %s, with %d entries saved", r.Result, readState(t, store).Audit.Size)
	}
	// A step whose proof does not arrive is not kept.
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.FormValue("first") == "70" {
			w.WriteHeader(http.StatusBadGateway)
		}
		return r.FormValue("first") == "70"
	})
	if r = check(t, s, store, Options{Step: 10}); r.Result != Failed || readState(t, store).Audit.Size != 60 {
		t.Fatalf("the result is %s, with %d entries saved", r.Result, readState(t, store).Audit.Size)
	}
	s.Intercept(nil)
	for _, tc := range [][2]uint64{{0, 60}, {11, 71}, {100, 87}, {100, 87}} {
		r = check(t, s, store, Options{MaxEntries: &tc[0]})
		if expect(t, r.Outcome); r.Size != tc[1] {
			t.Fatalf("audited %d, want %d", r.Size, tc[1])
		}
	}
	if !reflect.DeepEqual(readState(t, whole), readState(t, store)) {
		t.Error("the states differ")
	}
}

func TestMisbehavedOutranksUnfinished(t *testing.T) {
	s := replay.Load(t, "bad-ml-dsa-half").Serve(t)
	answer(s, "/api/v1/log/entries/3/signed", "{}")
	if r := check(t, s, newStore(t), Options{Step: 1}); r.Result != Misbehaved || r.Error == nil {
		t.Errorf("got %+v", r.Outcome)
	}
}

// tally adds up the sizes of the states that a run saves.
type tally struct {
	state State
	total uint64
}

func (*tally) Keep(context.Context, []remote.Entry) ([]Problem, error) { return nil, nil }

func (k *tally) Save() error {
	k.total += k.state.Size()
	return nil
}

func TestSavingIsLinear(t *testing.T) {
	const size = 400
	k := new(tally)
	expect(t, Follow(t.Context(), dial(replay.Write("a").Fill(size, "x").Sign().Serve(t).URL), &k.state, k, Options{Step: 1}).Outcome)
	if k.total < size || k.total > (saveShare+1)*size {
		t.Errorf("saved %d entries' worth of state for %d", k.total, size)
	}
}

func TestRefusesDamagedState(t *testing.T) {
	s, store := written("x").Serve(t), newStore(t)
	expect(t, check(t, s, store, Options{}).Outcome)
	good := string(must(os.ReadFile(store.File)))
	for _, text := range []string{
		"", "{}", good[:len(good)/2], good + "x", strings.Replace(good, `"nodes"`, `"other"`, 1),
		strings.Replace(good, `"audit":{"size":6`, `"audit":{"size":7`, 1), strings.Replace(good, `"size":6`, `"size":9`, 1),
	} {
		if err := os.WriteFile(store.File, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		if r := check(t, s, store, Options{}); r.Result != Failed || !strings.Contains(*r.Error, store.File) {
			t.Errorf("%.40s: got %+v", text, r.Outcome)
		}
	}
}

func TestExtensionStateOutlivesARun(t *testing.T) {
	ban := wire.Object{"type": "x_ban", "operator": "op:" + wire.EmptyRoot}
	for want, w := range map[string]*replay.Writer{
		"ban@1":       replay.Write("a").Append(ban, nil).Sign().Append(ban, nil).Sign(),
		"timestamp@1": replay.Write("a").Append(ban, wire.Object{"timestamp": replay.Time(1)}).Sign().Append(wire.Object{"type": "x_new"}, wire.Object{"timestamp": replay.Time(0)}).Sign(),
	} {
		s, store := w.Serve(t), newStore(t)
		s.SetSize(1)
		expect(t, check(t, s, store, Options{}).Outcome)
		if readState(t, store).Audit.Timestamp != nil {
			t.Error("an x_ leaf's time is in the shared state")
		}
		s.After()
		r := check(t, s, store, Options{})
		if expect(t, r.Outcome, want); r.From != 1 {
			t.Errorf("resumed from %d", r.From)
		}
		// A plain run passes, and hides nothing from the next.
		stale := must(os.ReadFile(sidecarPath(store.File)))
		r = check(t, s, store, Options{Plain: true})
		expect(t, r.Outcome)
		expectNote(t, r.Outcome, "unknown type")
		expect(t, check(t, s, store, Options{}).Outcome, want)
		// Nor does a monitor that knows of no sidecar.
		if err := os.WriteFile(sidecarPath(store.File), stale, 0o644); err != nil {
			t.Fatal(err)
		}
		expect(t, check(t, s, store, Options{}).Outcome, want)
	}
	store := newStore(t)
	expect(t, check(t, written("x").Serve(t), store, Options{}).Outcome)
	if _, err := os.Stat(sidecarPath(store.File)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a log without x_ entries has a sidecar: %v", err)
	}
}
