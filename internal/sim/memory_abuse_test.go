package sim

import (
	"bytes"
	"context"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/diskfree"
	"github.com/sjnode/sjnode/internal/floor"
	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/stall"
	"github.com/sjnode/sjnode/internal/wire"
)

// slowly holds a body back until meanwhile has run, and returns the status.
func (c *contributor) slowly(path string, body wire.Object, meanwhile func()) int {
	late := stall.OnRead(bytes.NewReader(wire.Canonical(body)), func(int) error {
		meanwhile()
		meanwhile = func() {}
		return nil
	})
	request, recorder := httptest.NewRequest(http.MethodPost, v1+path, late), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+c.token)
	c.at.Public.ServeHTTP(recorder, request)
	return recorder.Code
}

func TestMemoryTokenStopsEvenForARequestThatHasBegun(t *testing.T) {
	inMemory(t, func(s commons) {
		own, revision := s.writer[s.a].creates(finding("Here"))
		far, _ := s.writer[s.b].creates(finding("Elsewhere"))
		s.agree(nil)
		for path, body := range map[string]wire.Object{
			"/credentials": {}, "/credentials/revoke": {"token_prefix": s.writer[s.a].token[:16], "reason": "Spite"}, "/records": finding("Late"),
			"/records/" + own + "/revisions": proposal("Late", nil), "/records/" + far + "/revisions": proposal("Late", nil),
			"/revisions/" + revision + "/annotations": outcome("worked"), "/admin/moderation-events": ruling("quarantine_revision", revision),
		} {
			owner := s.stewards[s.a]
			thief, account := *owner, wire.Object{"id": owner.id}
			s.is(path+" once revoked", thief.slowly(path, body, func() { owner.token = s.must(s.a, "/admin/memory/tokens", account).Str("token") }), 401)
			s.is(path+" once disabled", owner.slowly(path, body, func() { s.must(s.a, "/admin/memory/accounts", account.With("allowed", false)) }), 403)
			s.must(s.a, "/admin/memory/accounts", account.With("allowed", true))
		}
	})
}

func TestMemoryRelaysBelieveOnlyTheLogAndHaveTheirOwnLimit(t *testing.T) {
	inMemory(t, func(s commons) {
		s.stop(s.a)
		s.a.memory.TotalWrites = 2
		s.start(s.a)
		record, _ := s.writer[s.a].creates(finding("A record"))
		path := "/records/" + record + "/revisions"
		first, _ := s.writer[s.b].call(path, proposal("The first", nil), "Idempotency-Key", "k")
		s.writer[s.b].fails("429 rate_limited", path, proposal("Over b's share", nil))
		s.writer[s.c].proposes(record, proposal("Within c's", nil))
		s.writer[s.a].creates(finding("The host's own"))

		s.split(s.a)
		again, header := s.writer[s.b].call(path, proposal("The first", nil), "Idempotency-Key", "k")
		s.is("a replay without the host", []any{again.Status, header.Get("Idempotent-Replayed"), again.Object}, []any{201, true, first.Object})
		s.split()
		s.agree(nil)

		for _, id := range []string{first.Obj("revision").Str("id"), wire.MemoryID("rev", s.a.log, time.Now().Add(time.Hour))} {
			s.a.Federation.Serve("memory-proposals", memory.MaxBody, func(context.Context, string, []byte) []byte { return wire.Canonical(wire.Object{"revision": id}) })
			if refusal := s.writer[s.b].fails("503 unavailable", path, proposal("Swallowed", nil)); !strings.Contains(refusal.Str("message"), id) {
				t.Errorf("got %v", refusal)
			}
		}
	})
}

func TestMemoryQuarantineWorksOnAShortDiskAndTakesNoOtherRevision(t *testing.T) {
	inMemory(t, func(s commons) {
		var full atomic.Bool
		s.stop(s.a)
		s.a.floor = floor.New(floor.Config{Dirs: []string{"a"}, Bytes: 1, Free: func(string) (diskfree.Space, error) {
			return diskfree.Space{Bytes: map[bool]uint64{false: 1 << 30}[full.Load()]}, nil
		}})
		s.start(s.a)
		writer, steward := s.writer[s.a], s.stewards[s.a]
		record, honest := s.publishes(s.a, finding("Honest"))
		far, _ := s.writer[s.b].creates(finding("Elsewhere"))
		s.stewards[s.c].decides("approve_annotation", s.writer[s.c].annotates(honest, outcome("worked")))
		bait := s.writer[s.b].proposes(record, proposal("Honest", honest).With("summary", "Vile words").With("parent_revision_id", honest).
			With("links", []any{wire.Object{"type": "supersedes", "revision_id": honest}}).With("sources", []any{wire.Object{"revision_id": honest, "note": "Quoted"}}))
		note := writer.annotates(bait, outcome("failed"))
		held := steward.decides("hold_revision", writer.proposes(record, proposal("Held", honest)))
		paths := []string{v1 + "/revisions/" + honest, v1 + "/revisions/" + honest + "/annotations", v1 + "/search?q=honest", v1 + "/records"}
		before := s.agree(paths)
		waiting := func(want string) {
			t.Helper()
			got, err := s.a.Reader.Memory.Waiting(t.Context())
			s.is("what waits", []any{got, err}, want)
		}
		waiting("[map[annotation:{1 0} revision:{1 1}] <nil>]")

		full.Store(true)
		s.a.floor.Look()
		writer.fails("503 unavailable", "/records", finding("No room"))
		writer.fails("503 unavailable", "/records/"+far+"/revisions", proposal("No room", nil))
		steward.fails("503 unavailable", "/admin/moderation-events", ruling("reject_revision", held))
		steward.decides("quarantine_revision", bait)
		steward.sends("/credentials/revoke", wire.Object{"token_prefix": writer.token[:16], "reason": "It leaked"})
		writer.fails("401 unauthorized", "/records", finding("Revoked"))
		s.pass(time.Minute)
		s.is("the disks with the text", s.disks([]byte("Vile words"))+s.disks([]byte("No room")), "")
		waiting("[map[annotation:{0 0} revision:{0 1}] <nil>]")

		full.Store(false)
		s.a.floor.Look()
		s.is("what the bait named", s.agree(paths), before)
		s.is("the reason", listed(s.reads("/moderation-events?target_id="+bait).List("items"), "reason"), ruling("", "")["reason"])
		steward.fails("404 not_found", "/annotations/"+note, nil)

		for name := range s.a.files.Snapshot() {
			if strings.HasPrefix(name, "w-"+wire.Hex(s.b.get(v1+"/revisions/"+held).Obj("revision").Str("content_hash"))) {
				s.a.spoilFile(name, lost)
			}
		}
		event := steward.sends("/admin/moderation-events", ruling("quarantine_revision", held).With("reason", "It says: The body of Held")).Obj("event")
		s.is("whether a reason quotes what the node lacks", strings.Contains(event.Str("reason"), "Held"), false)
	})
}

func TestMemoryIsFoundDespiteMadeUpRecords(t *testing.T) {
	inMemory(t, func(s commons) {
		reason := wire.Object{"reason": "So there", "nonce": saltA[:32]}
		publish := func(liar *machine, record string) {
			s.pass(time.Second)
			s.logs(liar, wire.Object{
				"type": "x_memory_decision", "id": wire.MemoryID("mod", liar.log, time.Now()), "action": "publish_revision", "target": wire.MemoryID("rev", liar.log, time.Now()),
				"under": record, "author": s.stewards[liar].id, "words": wire.Digest(reason), "slug_hash": wire.Digest("twins"),
			}, reason)
		}
		s.publishes(s.b, finding("Twins"))
		s.pass(time.Minute)
		second, _ := s.publishes(s.b, finding("Twins"))
		for _, liar := range []*machine{s.a, s.c} {
			publish(liar, "rec_00"+second[6:])
			publish(liar, "rec_7Z"+second[6:])
		}
		s.agree(nil)
		for _, m := range s.machines { // each reads the logs in its own order
			s.page(m, "/memory/r/twins--"+strings.ToLower(second[len(second)-8:]), second)
		}
		ids, err := s.b.Record.MemoryIDs(record.MemoryPublished, nil, "", 10)
		s.is("the top of the list", []any{ids[0], err}, []any{second, nil})

		for _, query := range []string{"", "&include=candidate"} {
			next := regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(s.page(s.b, "/memory?q=twins&limit=1"+query, "More"))
			s.page(s.b, html.UnescapeString(next[1]), `href="/memory/r/twins"`)
		}
	})
}
