package sim

import (
	"bytes"
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/api"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rogue"
	"github.com/sjnode/sjnode/internal/simnet"
	"github.com/sjnode/sjnode/internal/wire"
)

// A target is one node, on the real clock, with an author, a study and a member that it cannot reach.
type target struct {
	*core.Core
	port         *simnet.Port
	agent, other *agenttest.Agent
	study        *agenttest.Study
	failed       atomic.Pointer[string] // the first error that it logged
}

func newTarget(tb testing.TB) *target {
	own, key, peer := member("a")
	other, _, _ := member("rogue")
	config := &federation.Config{Rules: federation.DefaultRules(), Members: []federation.Member{own}} // so that it waits for nobody
	config.Rules.Screens = 0
	state, disk := kv.NewMemory(), new(simnet.Disk)
	public, sealed := disk.Stores(nil)
	x := &target{port: new(simnet.Network).Open(peer, disk), agent: agenttest.New("author"), other: agenttest.New("other")}
	x.study = x.agent.Study("the author's data", "The author's claim")
	err := ledger.Create(state, key)
	if err == nil {
		x.Core, err = core.New(core.Parts{
			Key: key, Role: core.Member, Federation: config, State: state, Record: kv.NewMemory(), Public: public, Sealed: sealed,
			Transport: unplugged{x.port}, Fetch: public.Fetch(x.port), Resolver: anyDomain{},
			Logger: slog.New(slog.NewTextHandler(x, &slog.HandlerOptions{Level: slog.LevelError})),
		})
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(x.Close)
	for _, step := range []struct {
		path string
		body wire.Object
	}{
		{"/api/v1/entries", x.agent.Registration(own.LogID())}, {"/admin/invitations", wire.Object{"operator": x.agent.ID}}, {"/api/v1/bundles", x.study.Body(saltA)},
		{"/api/v1/entries", x.other.Registration(own.LogID())}, {"/admin/invitations", wire.Object{"operator": x.other.ID}},
	} {
		if reply := agenttest.Do(x.Local, step.path, step.body); !reply.OK() {
			tb.Fatal(reply)
		}
	}
	if err := x.Reload(&federation.Config{Rules: config.Rules, Members: []federation.Member{own, other}}); err != nil {
		tb.Fatal(err)
	}
	return x
}

type unplugged struct{ *simnet.Port }

func (unplugged) Call(context.Context, string, string, []byte, int) ([]byte, error) {
	return nil, federation.ErrUnreachable
}

func (x *target) Write(line []byte) (int, error) {
	if !bytes.Contains(line, []byte("a log goes no further")) { // which is for the rogue to cause
		x.failed.CompareAndSwap(nil, new(string(line)))
	}
	return len(line), nil
}

// unharmed checks that the node has filed all that it holds, still signs, and has logged no error.
func (x *target) unharmed(t *testing.T) {
	err := x.Record.CatchUp(t.Context())
	if line := x.failed.Swap(nil); line != nil {
		t.Fatal(*line)
	}
	if reply := agenttest.Do(x.Public, "/api/v1/claims/"+x.study.Claims[0], nil); err != nil || x.Ledger.Err() != nil || !reply.OK() {
		t.Fatal(err, x.Ledger.Err(), reply)
	}
}

// Signatures and keys are beyond a search, so an input names them with these words.
func (x *target) filled(data []byte) []byte {
	return []byte(strings.NewReplacer(
		"$OP", x.agent.ID, "$OTHER", x.other.ID, "$WORDS", wire.Digest(wire.Object{"text": "t", "nonce": nonce}), "$KEY", x.agent.Key.Public(), "$BUNDLE", x.study.Hash, "$CLAIM", x.study.Claims[0], "$LOG", x.Ledger.Own().ID(),
		"$NOW", wire.FormatTime(time.Now()), "$HASH", wire.DigestBytes(nil), "$REPORT", wire.Digest(wire.Object{"report.md": wire.DigestBytes([]byte("r"))}),
	).Replace(string(data)))
}

// signed fills an input in, and has the operator that it names sign the entry that it is, or has.
func (x *target) signed(data []byte) []byte {
	key := x.agent.Key
	if bytes.Contains(data, []byte("$OTHER")) {
		key = x.other.Key
	}
	data = x.filled(data)
	switch body, err := wire.ParseObject(data); {
	case err == nil && body.Obj("entry") != nil:
		return wire.Canonical(body.With("entry", key.Signed(body.Obj("entry"))))
	case err == nil && body.Has("type"):
		return wire.Canonical(key.Signed(body))
	}
	return data
}

const (
	nonce  = "00000000000000000000000000000000"
	stamp  = `"model_family":"claude","model":"m",`
	call   = stamp + `"operator":"$OP","time":"$NOW",`
	report = `"evidence":"$REPORT"},"evidence":{"files":{"report.md":"cg=="}}}`
)

var entrySeeds = []string{
	`{"entry":{"type":"key","key":"$KEY","name":"n","model_families":["claude"]}}`,
	`{"entry":{"type":"identity","kind":"domain","operator":"$OP","domain":"example.org"}}`,
	`{"entry":{` + stamp + `"type":"preregistration","operator":"$OP","plan":"$HASH","report_by":"2099-01-01"}}`,
	`{"entry":{"type":"bundle","bundle":"$BUNDLE"},"files":{"paper.md":"cg=="},"uploads":{"data/x":"$HASH"}}`,
	`{"entry":{` + stamp + `"type":"challenge","challenger":"$OTHER","claim":"$CLAIM","ground":"reproduction",` + report,
	`{"entry":{` + stamp + `"type":"attestation","verifier":"$OTHER","harness":"h","job":"reproduction","bundle":"$BUNDLE","claims":{"$CLAIM":"reproduced"},"hazard":"none",` + report,
	`{"entry":{` + stamp + `"type":"addendum","author":"$OP","bundle":"$BUNDLE","words":"$WORDS"},"words":{"text":"t","nonce":"` + nonce + `"}}`,
	`{"entry":{` + stamp + `"type":"hazard_flag","operator":"$OTHER","bundle":"$BUNDLE","concern":"cyber"}}`,
	`{"entry":{` + stamp + `"type":"void","author":"$OP","sealed":3},"log":"$LOG"}`,
	`{"entry":{` + call + `"type":"lodge_request","commitment":"$HASH","log":"$LOG"}}`,
	`{"entry":{` + call + `"type":"upload_request","files":[{"digest":"$HASH","bytes":1}]}}`,
	`{` + call + `"type":"job_request","can":{"minutes":1,"software":["x"]}}`,
	`{` + call + `"type":"job_release","conflict":true}`,
}

// No body, however well it is signed, gets a 500, an answer that is not I-JSON, or a log that fails.
func FuzzRoutes(f *testing.F) {
	x := newTarget(f)
	paths := slices.DeleteFunc(api.Routes(), func(route string) bool { return !strings.HasPrefix(route, "POST /api/") })
	for _, seed := range entrySeeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		body := x.signed(data)
		for _, route := range paths {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			reply := agenttest.Send(x.Public, httptest.NewRequestWithContext(ctx, http.MethodPost, strings.TrimPrefix(route, "POST "), bytes.NewReader(body)))
			if _, err := wire.Parse(reply.Body); reply.Status == http.StatusInternalServerError || err != nil || ctx.Err() != nil {
				t.Errorf("%s: %v, %v, %v", route, reply, err, x.failed.Load())
			}
			cancel()
		}
		x.unharmed(t)
	})
}

// Nor does any message from a member, under any protocol.
func FuzzPeerMessages(f *testing.F) {
	x := newTarget(f)
	_, _, peer := member("rogue")
	for _, seed := range append(entrySeeds,
		`{"log":"$LOG","start":0,"count":2}`, `{"ticket":"$HASH"}`, `{"operator":"$OP","job":"","total":1,"before":2}`, `{"organization":"$OP","since":"$NOW"}`,
		`{"digest":"$HASH","token":"t","file":"$HASH","offset":0}`, `{"operators":["$OP"],"version":1}`, `"$HASH"`,
	) {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		message := x.signed(data)
		handlers, deliver := x.port.Listeners()
		for _, protocol := range slices.Sorted(maps.Keys(handlers)) {
			_, _ = handlers[protocol](t.Context(), peer, message)
		}
		deliver(peer, message)
		x.unharmed(t)
	})
}

// A leaf that a member logs, and that is signed as well as it can be, is either refused or filed.
func FuzzLeaves(f *testing.F) {
	for _, seed := range entrySeeds {
		body, _ := wire.ParseObject([]byte(strings.ReplaceAll(seed, "$OTHER", "$OP")))
		f.Add(wire.Canonical(wire.Object{"operator": "$OP", "entry": body["entry"]}))
	}
	for _, seed := range []string{
		`{"entry":{"type":"x_cross_log","heads":[{"log":"$LOG","size":1,"root":"` + wire.EmptyRoot + `"}]}}`,
		`{"entry":{"type":"withdrawal","bundle":"$HASH","reason":"hazard"}}`, `{"entry":{"type":"sealed","commitment":"$HASH"}}`,
		`{"entry":{"type":"x_ban","operator":"$OP"}}`, `{"entry":{"type":"x_adoption","operator":"$OP","home":"$LOG"}}`,
		`{"entry":{"type":"bundle","bundle":"$HASH"},"operator":"$OP","claims":["$CLAIM"],"fields":["x"],"replaces":"$BUNDLE"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if leaf, _ := wire.ParseObject(data); leaf.Obj("entry") == nil {
			return
		}
		x := newTarget(t) // a new one each time, since a log that fails goes no further
		leaf, err := wire.ParseObject(x.filled(data))
		entry := leaf.Obj("entry")
		if err != nil || entry == nil {
			return
		}
		listed, key, _ := member("rogue")
		history := rogue.New(key, time.Now())
		defer history.Close()
		history.Claim(x.agent)
		if leaf.Has("operator") {
			entry = x.agent.Key.Signed(entry)
		} else if !strings.HasPrefix(entry.Type(), "x_") {
			entry = key.Signed(entry)
		}
		history.Append(entry, leaf.Without("entry"))
		extension, err := history.Extension(0, 100)
		if err != nil {
			t.Fatal(err)
		}
		if err := x.Ledger.Apply(extension); err != nil {
			if reason, _ := x.Ledger.Halted(listed.LogID()); reason == "" && x.Ledger.Log(listed.LogID()).Size() == 0 && !leaf.Has("timestamp") {
				t.Fatalf("it is neither taken nor halted: %v", err)
			}
		}
		x.unharmed(t)
	})
}
