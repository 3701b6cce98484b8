package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type rig struct {
	*Source
	sealed files.Sealed
	dir    string
}

func newRig(t *testing.T) rig {
	dir := t.TempDir()
	state := must(kv.Open(filepath.Join(dir, "state"), kv.Options{}))
	sealed, public := must(blockstore.OpenSealed(filepath.Join(dir, "sealed"))), must(blockstore.OpenPublic(filepath.Join(dir, "public")))
	t.Cleanup(func() { check(errors.Join(state.Close(), sealed.Close(), public.Close())) })
	s := &Source{Key: agenttest.Key("log"), State: state, Sealed: sealed, Public: public}
	return rig{s, s.Watch(files.OnDisk(sealed, public)), dir}
}

func (r rig) archive() []byte {
	var out bytes.Buffer
	check(r.Write(&out, Header{Format: 1, Public: true}))
	return out.Bytes()
}

func (r rig) stores() *Stores { return &Stores{r.State, r.Sealed, r.Public} }

func read(archive []byte, to *Stores) (Counts, error) {
	r, err := NewReader(bytes.NewReader(archive))
	if err != nil {
		return Counts{}, err
	}
	return r.ReadInto(to)
}

func TestEveryFlippedBitAndEveryCutIsNamed(t *testing.T) {
	r := newRig(t)
	check(r.State.Commit(map[string][]byte{"row": []byte("value"), "empty": {}}))
	check(r.sealed.Put("b-1", []byte("sealed"), []byte{}))
	archive := r.archive()
	if c := must(read(archive, nil)); c != (Counts{Rows: 2, Sealed: 2}) {
		t.Fatalf("got %+v", c)
	}
	refused := func(what string, data []byte, want string) {
		if _, err := read(data, nil); !errors.As(err, new(Fault)) || !strings.Contains(err.Error(), want) {
			t.Fatalf("%s: got %v, want %q", what, err, want)
		}
	}
	for i := range archive {
		if i > 200 && i < len(archive)-1000 && i%50 != 0 { // the log's public key
			continue
		}
		refused(fmt.Sprint("cut at ", i), archive[:i], fmt.Sprintf("cut short after %d bytes", i))
		flipped := slices.Clone(archive)
		flipped[i] ^= 1 << (i % 8)
		refused(fmt.Sprint("flipped at ", i), flipped, "damaged")
	}
	refused("twice", slices.Concat(archive, archive), "other bytes follow")
}

// forged returns an archive with the right sums around any frames.
func forged(frames func(w *frameWriter)) []byte {
	var out bytes.Buffer
	w := newFrameWriter(&out)
	w.json(kindHeader, Header{Format: 1, PublicKey: agenttest.Key("log").Public()})
	frames(w)
	w.json(kindSummary, Counts{Sealed: 1})
	check(w.out.Flush())
	return out.Bytes()
}

func TestNamesInAnArchiveAreNotTrusted(t *testing.T) {
	r, digest := newRig(t), wire.DigestBytes([]byte("x"))
	with := func(f file, data string) []byte {
		return forged(func(w *frameWriter) { w.json(kindFile, f); w.frame(kindData, []byte(data)) })
	}
	for name, archive := range map[string][]byte{
		"a holder above":   with(file{"../state", digest, 1}, "x"),
		"a holder's child": with(file{"b-1/../..", digest, 1}, "x"),
		"the packs":        with(file{"_packs", digest, 1}, "x"),
		"a path as digest": with(file{"b-1", "sha256:../../log.key", 1}, "x"),
		"other bytes":      with(file{"b-1", digest, 1}, "y"),
		"more bytes":       with(file{"b-1", digest, 1}, "xx"),
		"no end":           with(file{"b-1", digest, 1 << 40}, "x"),
		"gone above":       forged(func(w *frameWriter) { w.frame(kindGone, []byte("..")) }),
		"a long row":       forged(func(w *frameWriter) { w.frame(kindRows, []byte{1, 'k', 200, 1, 'v'}) }),
		"a file too few":   forged(func(*frameWriter) {}),
	} {
		if _, err := read(archive, r.stores()); !errors.As(err, new(Fault)) || len(must(r.Sealed.Holders())) > 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
	must(read(with(file{"b-1", digest, 1}, "x"), r.stores()))
}

// meanwhile is a writer that does something once it has taken some bytes.
type meanwhile struct {
	bytes.Buffer
	do func()
}

func (m *meanwhile) Write(p []byte) (int, error) {
	if do := m.do; do != nil {
		m.do = nil
		do()
	}
	return m.Buffer.Write(p)
}

func TestArchiveIsOneMomentOfANodeThatKeepsWorking(t *testing.T) {
	r, large := newRig(t), bytes.Repeat([]byte("large"), 500_000)
	for i := range 3 { // more than the first write takes
		check(r.State.Commit(map[string][]byte{fmt.Sprint("a", i): large[:900_000], "z": []byte("before")}))
	}
	check(files.NewCustody(r.State, r.Public).Hold("owner", wire.DigestBytes([]byte("public")), wire.DigestBytes([]byte("not fetched"))))
	check(r.Public.Put([]byte("public"), []byte("nobody's")))
	for _, holder := range []string{"b-opens", "b-stays", "b-withdrawn", "b-rots", "q-quarantine", "u-upload"} {
		check(r.sealed.Put(holder, []byte(holder), append([]byte(holder), large...)))
	}
	rotten := filepath.Join(r.dir, "sealed", "b-rots", wire.Hash(append([]byte("b-rots"), large...)))
	check(os.WriteFile(rotten, large, 0o600))

	out := &meanwhile{do: func() { // which would wait for ever if the backup held the stores
		check(r.State.Commit(map[string][]byte{"z": []byte("after"), "zz": {}}))
		check(errors.Join(r.sealed.Publish("b-opens"), r.sealed.Remove("b-opens"), r.sealed.Remove("b-withdrawn")))
	}}
	check(r.Write(out, Header{Format: 1, Public: true}))

	to := newRig(t)
	for range 2 { // the stores may have outlived the state
		if c := must(read(out.Bytes(), to.stores())); c.Gone != 1 || c.Damaged != 1 || c.Public != 1 {
			t.Errorf("got %+v", c)
		}
	}
	if holders := must(to.Sealed.Holders()); !slices.Equal(holders, []string{"b-opens", "b-stays"}) {
		t.Errorf("restored %v", holders)
	}
	for _, data := range [][]byte{[]byte("b-opens"), append([]byte("b-opens"), large...)} {
		f := must(to.Sealed.Open("b-opens", wire.DigestBytes(data)))
		if got := must(io.ReadAll(f)); f.Close() != nil || !bytes.Equal(got, data) {
			t.Errorf("a file came back with %d of %d bytes", len(got), len(data))
		}
	}
	if z := must(to.State.Get("z")); string(z) != "before" || must(to.State.Get("zz")) != nil {
		t.Errorf("the last row is %q", z)
	}
	if !to.Public.Has(wire.DigestBytes([]byte("public"))) || to.Public.Has(wire.DigestBytes([]byte("nobody's"))) {
		t.Error("the public files are not those that the state could erase")
	}
}
