package monitor

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/sjnode/sjnode/internal/replay"
	"github.com/sjnode/sjnode/internal/wire"
)

// A host is a node that serves a copy of each member's log, and a monitor of it.
type host struct {
	t        *testing.T
	url, dir string
	members  []Member
	copies   []*replay.Server
}

func newHost(t *testing.T, logs ...*replay.Writer) *host {
	h, mux, listed := &host{t: t, dir: t.TempDir()}, http.NewServeMux(), []any{}
	for _, w := range logs {
		s, prefix := w.Serve(t), "/logs/"+w.Log
		mux.Handle(prefix+"/", http.StripPrefix(prefix, httputil.NewSingleHostReverseProxy(must(url.Parse(s.URL)))))
		h.members, h.copies = append(h.members, Member{Name: w.Name, Log: w.Log}), append(h.copies, s)
		listed = append(listed, map[string]string{"name": w.Name, "log": w.Log, "state": "ok"})
	}
	mux.HandleFunc("/api/v1/federation", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{"members": listed})
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

func (h *host) check() *FederationReport {
	return CheckFederation(h.t.Context(), dial(h.url), h.members, h.dir, Options{})
}

func crossLog(w *replay.Writer, size uint64) wire.Object {
	return wire.Object{"type": "x_cross_log", "heads": []any{wire.Object{"log": w.Log, "size": float64(size), "root": w.Root(size)}}}
}

func TestCrossLoggedHeads(t *testing.T) {
	a, fork := written("x"), written("y")
	b := replay.Write("b").Append(crossLog(a, 2), nil).Append(crossLog(a, 3), nil).Append(crossLog(a, 5), nil).Sign().
		Append(crossLog(a, 1), nil).Append(crossLog(fork, 4), nil).Sign()
	h := newHost(t, b, a)
	h.copies[0].SetSize(3)
	h.copies[1].SetSize(3)
	r := h.check()
	expect(t, r.Outcome)
	if expectNote(t, r.Outcome, "beyond what was audited"); r.CrossLogged != 2 {
		t.Errorf("found %d true", r.CrossLogged)
	}
	h.copies[1].After()
	if r = h.check(); r.CrossLogged != 1 || r.Result != OK {
		t.Errorf("the head that waited: %+v", r)
	}
	// These name sizes that earlier runs read, and the false one is never forgotten.
	h.copies[0].After()
	for _, found := range []int{1, 0} {
		r = h.check()
		if expect(t, r.Outcome, "cross_log@4"); r.Problems[0].Log != b.Log || r.CrossLogged != found {
			t.Errorf("got %+v", r)
		}
	}
	h.members, h.dir = nil, t.TempDir()
	expect(t, h.check().Outcome, "cross_log@4")
}

func TestMembersArePinned(t *testing.T) {
	a, b := written("x"), replay.Write("b")
	h := newHost(t, a, b)
	expect(t, h.check().Outcome)
	h.copies[1].Show(a.Recording)
	expect(t, h.check().Outcome, "log_changed")
	h.members[1].Log = replay.Write("absent").Log
	if r := h.check(); r.Result != Failed || r.Members[0].Result != OK {
		t.Errorf("got %+v", r)
	}
}

func TestRetiredMember(t *testing.T) {
	a := written("x")
	h := newHost(t, a)
	expect(t, h.check().Outcome)
	h.members[0].Until = Tree{2, a.Root(2)}
	h.copies[0].SetSize(3)
	for range 2 {
		r := h.check()
		if expect(t, r.Outcome); r.Members[0].Size != 2 {
			t.Errorf("audited %d entries", r.Members[0].Size)
		}
	}
	h.members[0].Until = Tree{3, written("y").Root(3)}
	expect(t, h.check().Outcome, "fork")
}

func exhibit(w *replay.Writer, start, end uint64) wire.Exhibit {
	head := w.Heads[len(w.Heads)-1]
	x := wire.Exhibit{Head: head, Start: start, Root: w.Root(end), Proof: w.Consistency(end, head.Size)}
	for _, e := range w.Entries[start:end] {
		x.Entries = append(x.Entries, wire.RawEntry{Leaf: wire.Canonical(e.Leaf), Signed: wire.Canonical(e.Signed)})
	}
	return x
}

func TestEvidence(t *testing.T) {
	ban := wire.Object{"type": "x_ban", "operator": "op:" + wire.EmptyRoot}
	ending := func(last wire.Object) *replay.Writer {
		return replay.Write("a").Fill(1, "x").Sign().Append(ban, nil).Fill(1, "x").Sign().Append(last, nil).Sign()
	}
	guilty, newer := ending(ban), ending(ban.With("new", true))
	honest := ending(ban.With("operator", "op:"+wire.Hash([]byte("another"))))
	framed, forged := exhibit(honest, 2, 4), exhibit(honest, 2, 4)
	framed.Entries[1].Signed = wire.Canonical(ban)
	forged.Entries = exhibit(guilty, 2, 4).Entries

	for name, tc := range map[string]struct {
		served   uint64 // of the honest log, whose first three entries all share
		exhibits []wire.Exhibit
		verdict  string
		want     []string
	}{
		"a fork":                  {1, []wire.Exhibit{exhibit(guilty, 4, 4), exhibit(honest, 4, 4)}, Proven, []string{"fork"}},
		"a broken rule":           {3, []wire.Exhibit{exhibit(guilty, 2, 4)}, Proven, []string{"ban@3"}},
		"another history":         {4, []wire.Exhibit{exhibit(guilty, 2, 4)}, Proven, []string{"fork"}},
		"out of reach":            {1, []wire.Exhibit{exhibit(guilty, 2, 4)}, Unchecked, nil},
		"a newer version":         {3, []wire.Exhibit{exhibit(newer, 3, 4)}, Unchecked, nil},
		"leaves not under a head": {3, []wire.Exhibit{forged}, Unchecked, nil},
		"entries that pass":       {3, []wire.Exhibit{exhibit(honest, 2, 4)}, Unfounded, []string{"evidence@0"}},
		"entries that passed":     {4, []wire.Exhibit{exhibit(honest, 1, 3)}, Unfounded, []string{"evidence@0"}},
		"a swapped signed entry":  {3, []wire.Exhibit{framed}, Unfounded, []string{"evidence@0"}},
	} {
		t.Run(name, func(t *testing.T) {
			e := wire.Evidence{Key: honest.PublicKey, Kind: wire.EvidenceAudit, Reason: name, Extensions: tc.exhibits}
			if len(tc.exhibits) == 2 {
				e.Kind = wire.EvidenceFork
			}
			accuser := replay.Write("b").Append(e.Entry(), nil).Sign()
			h := newHost(t, accuser, honest)
			h.copies[1].SetSize(tc.served)
			for range 2 { // the second run has only its state to go by
				r := h.check()
				expect(t, r.Outcome, tc.want...)
				if want := (Evidence{accuser.Log, 0, honest.Log, e.Kind, name, tc.verdict}); len(r.Evidence) != 1 || r.Evidence[0] != want {
					t.Fatalf("got %+v", r.Evidence)
				}
				if blamed := map[string]string{Proven: honest.Log, Unfounded: accuser.Log}[tc.verdict]; blamed != "" && r.Problems[0].Log != blamed {
					t.Errorf("blamed %s", r.Problems[0].Log)
				}
			}
			expectNote(t, check(t, h.copies[0], newStore(t), Options{}).Outcome, "accuses "+honest.Log)
		})
	}
}
