package sim

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/fsck"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/wire"
)

// signedBy follows the manual, and shares no code with the node. The body has no empty member.
func signedBy(operator *agenttest.Agent, author *contributor, target any, body wire.Object) wire.Object {
	statement := wire.Object{"type": "memory_signature", "operator": operator.ID, "author_id": author.id, "target_id": target, "input": wire.Digest(body)}
	return body.With("signature", wire.Object{"operator": operator.ID, "sig": operator.Key.Sign(wire.Canonical(statement))})
}

// logs has a member append what its own intake would refuse.
func (w *world) logs(m *machine, entry, words wire.Object) {
	w.t.Helper()
	commit := func() error {
		return m.Ledger.Do(w.t.Context(), func(tx *ledger.Tx) error { _, err := tx.Append(entry, nil); return err })
	}
	if err := m.Words.Keep(w.t.Context(), wire.Canonical(words), commit); err != nil {
		w.t.Fatal(err)
	}
}

func TestMemoryReportsCountTheOrganizationsThatSigned(t *testing.T) {
	inMemory(t, func(s commons) {
		one, two, three, unproven := s.enroll(s.a, "one"), s.enroll(s.a, "two"), s.enroll(s.c, "three"), agenttest.New("unproven")
		s.must(s.a, "/api/v1/entries", unproven.Registration(s.a.log))
		record, revision := s.publishes(s.a, signedBy(one, s.writer[s.a], nil, finding("Signed")).With("tags", []any{}))
		proposed := s.writer[s.b].proposes(record, signedBy(three, s.writer[s.b], record, proposal("Signed again", revision)))
		for id, signer := range map[string]*agenttest.Agent{revision: one, proposed: three} {
			s.is("the signer", s.reads("/revisions/"+id).Obj("revision").Obj("signature").Str("operator"), signer.ID)
		}
		path, sock := "/revisions/"+revision+"/annotations", s.register(s.b, "Sock")
		sock.fails("403 bad_signature", path, signedBy(one, s.writer[s.a], revision, outcome("worked")))
		sock.fails("403 bad_signature", path, signedBy(one, sock, proposed, outcome("worked")))
		sock.fails("403 bad_signature", path, signedBy(one, sock, revision, outcome("worked")).With("outcome", "failed"))
		sock.fails("403 no_identity", path, signedBy(unproven, sock, revision, outcome("worked")))

		reports := func(by *contributor, signer *agenttest.Agent, body wire.Object) string {
			if signer != nil {
				body = signedBy(signer, by, revision, body)
			}
			return s.stewards[by.at].decides("approve_annotation", by.annotates(revision, body))
		}
		reports(s.writer[s.b], one, outcome("worked"))
		reports(sock, one, outcome("worked"))
		reports(s.writer[s.a], two, outcome("worked"))
		mistaken := reports(s.writer[s.c], three, outcome("failed").With("conditions", wire.Object{"os": "Alpine"}))
		reports(sock, nil, outcome("worked"))
		sock.annotates(revision, outcome("failed")) // which nobody reviews
		tally := func(want string) wire.Object {
			t.Helper()
			got := s.reads("/revisions/" + revision + "/report-history").Obj("this_revision")
			s.is("the tally", fmt.Sprintf("%v worked and %v failed; %v contributors; %v signed; %v organizations, %v for worked", got.Obj("counts")["worked"], got.Obj("counts")["failed"],
				got["contributors"], got["signed"], got["organizations"], got.Obj("organizations_by_outcome")["worked"]), want)
			return got
		}
		s.is("the conditions", listed(tally("4 worked and 1 failed; 4 contributors; 4 signed; 3 organizations, 2 for worked").List("by_conditions"), "conditions"), "map[os:Alpine] map[os:Debian 12]")
		if page := s.page(s.c, "/memory/r/signed", "4 signed, by 3 organizations", "no vote"); strings.Contains(strings.ToLower(page), "verified") {
			t.Error("the page calls something verified")
		}

		sock.fails("400 bad_request", path, outcome("worked").With("supersedes_annotation_id", mistaken))
		held := s.writer[s.c].annotates(revision, outcome("worked").With("supersedes_annotation_id", mistaken))
		tally("4 worked and 1 failed; 4 contributors; 4 signed; 3 organizations, 2 for worked")
		reports(s.writer[s.c], three, outcome("worked").With("supersedes_annotation_id", held))
		s.logs(s.a, wire.Object{"type": "x_group", "agents": []any{wire.Object{"operator": one.ID, "organization": one.ID}, wire.Object{"operator": two.ID, "organization": two.ID}}}, nil)
		tally("5 worked and 0 failed; 4 contributors; 4 signed; 2 organizations, 2 for worked")
		next := agenttest.Key("next")
		s.must(s.a, "/api/v1/entries", agenttest.Entry(one.Rotation(next)))
		s.must(s.c, "/admin/bans", wire.Object{"operator": three.ID})
		tally("5 worked and 0 failed; 4 contributors; 3 signed; 1 organizations, 1 for worked")

		// Every name in a relation is that of something in the document.
		prov := s.reads("/records/" + record + "/provenance")
		for _, kind := range []string{"wasAttributedTo", "wasDerivedFrom", "specializationOf", "used", "wasAssociatedWith", "wasGeneratedBy"} {
			for _, relation := range prov.Obj(kind) {
				for role, name := range relation.(wire.Object).Without("prov:type").Without("prov:time") {
					of := map[string]string{"prov:agent": "agent", "prov:activity": "activity"}[role]
					if of == "" {
						of = "entity"
					}
					if !prov.Obj(of).Has(name.(string)) {
						t.Errorf("%s has %s as %s, which is no %s", kind, name, role, of)
					}
				}
			}
		}
		s.is("the provenance", []int{len(prov.Obj("entity")), len(prov.Obj("activity")), len(prov.Obj("wasDerivedFrom")), len(prov.Obj("wasAttributedTo"))}, []int{1 + 2 + 8, 1 + 6, 1 + 8 + 2, 10 + 4})
	})
}

func TestMemoryIsNotTakenOverByADishonestMember(t *testing.T) {
	inMemory(t, func(s commons) {
		signer := s.enroll(s.a, "signer")
		record, revision := s.publishes(s.a, finding("Mine"))
		candidate := s.writer[s.a].proposes(record, proposal("Mine too", revision))
		signed := s.writer[s.b].annotates(revision, signedBy(signer, s.writer[s.b], revision, outcome("worked")))
		s.stewards[s.b].decides("approve_annotation", signed)
		paths := []string{"/records/" + record, "/records/" + record + "/revisions", "/revisions/" + revision + "/annotations", "/revisions/" + candidate, "/search?q=mine"}
		before := map[string]string{}
		for _, path := range paths {
			before[path] = wire.Digest(s.reads(path))
		}

		liar, reason := s.c, wire.Object{"reason": "So there", "nonce": saltA[:32]}
		mint := func(prefix string) string { s.pass(time.Second); return wire.MemoryID(prefix, liar.log, time.Now()) }
		decide := func(action, target, under string) {
			s.logs(liar, wire.Object{"type": "x_memory_decision", "id": mint("mod"), "action": action, "target": target, "under": under, "author": s.stewards[liar].id, "words": wire.Digest(reason)}, reason)
		}
		revise := func(id, record, base string, content wire.Object) string {
			s.logs(liar, wire.Object{
				"type": "x_memory_revision", "id": id, "record": record, "author": s.writer[liar].id, "base": base, "content_hash": wire.Digest(content), "text_hash": wire.Digest(id),
			}, content)
			return id
		}
		decide("quarantine_revision", revision, record)
		decide("publish_revision", candidate, record)
		decide("quarantine_annotation", signed, revision)
		decide("publish_revision", signed, revision)
		revise(revision, record, candidate, finding("The same ID"))
		decide("publish_revision", revise(mint("rev"), record, revision, finding("Another's record")), record)
		s.logs(liar, wire.Object{"type": "x_memory_access", "subject": s.writer[s.a].id, "allowed": false}, nil)
		// A record of its own, whose base is another's revision, and whose words are that one's.
		id := mint("rev")
		own, theirs := wire.MemoryID("rec", liar.log, wire.ULIDTime(id)), s.reads("/revisions/"+revision).Obj("revision")
		words, _ := liar.Words.Read(theirs.Str("content_hash"))
		copied, _ := wire.ParseObject(words)
		decide("publish_revision", revise(id, own, revision, copied), own)
		s.is("the copy", s.reads("/revisions/" + id).Obj("revision")["withheld_reason"], "unavailable")
		decide("quarantine_revision", id, own)
		annotate := func(author string, signature any) string {
			id := mint("ann")
			content := outcome("worked")
			for name, value := range (wire.Object{
				"schema": "noosphere-annotation/2", "id": id, "revision_id": revision, "author_id": author, "created_at": wire.FormatTime(wire.ULIDTime(id)), "evidence": []any{}, "supersedes_annotation_id": nil,
			}) {
				content[name] = value
			}
			s.logs(liar, wire.Object{"type": "x_memory_annotation", "id": id, "revision": revision, "author": author, "content_hash": wire.Digest(content), "signature": signature}, content)
			decide("approve_annotation", id, revision)
			return id
		}
		leaf, _ := s.b.Ledger.Leaf(s.b.log, s.reads("/annotations/"+signed).Obj("annotation").Obj("logged").Uint("index"))
		annotate(s.writer[s.b].id, leaf.Obj("entry")["signature"])
		for _, path := range paths {
			s.is(path, wire.Digest(s.reads(path)), before[path])
		}
		s.writer[s.a].creates(finding("Still allowed"))

		// It can approve a report of its own contributor, but not lend it another's signature.
		annotate(s.writer[liar].id, leaf.Obj("entry")["signature"])
		tally := s.reads("/revisions/" + revision + "/report-history").Obj("this_revision")
		s.is("the reports, and the signed ones", []any{tally["reports"], tally["signed"]}, "[2 1]")
		call := wire.Object{"record": record, "author": s.writer[s.b].id, "body": proposal("In another's name", revision)}
		if reply, err := liar.Federation.Relay(s.t.Context(), s.a.log, "memory-proposals", wire.Canonical(call)); err != nil || !strings.Contains(string(reply), `"forbidden"`) {
			t.Errorf("the relay got %s, %v", reply, err)
		}
	})
}

func TestMemorySlugsThatCollideAreSettledAlikeEverywhere(t *testing.T) {
	inMemory(t, func(s commons) {
		record, revision := s.writer[s.a].creates(finding("Crème brûlée!"))
		s.page(s.a, "/memory/r/"+strings.ToLower(record), "noindex", "Candidate.")
		s.split(s.a)
		s.stewards[s.a].decides("publish_revision", revision)
		s.pass(time.Second)
		s.publishes(s.b, finding("creme  BRULEE")) // later, but corroborated first
		s.pass(time.Second)
		unslugged, _ := s.publishes(s.c, finding("日本語"))
		s.pass(time.Minute)
		s.split()
		suffixed := "creme-brulee--" + strings.ToLower(record[len(record)-8:])
		s.is("the slugs", listed(s.reads("/records").List("items"), "slug"), strings.Join([]string{strings.ToLower(unslugged), "creme-brulee", suffixed}, " "))
		if page := s.page(s.c, "/memory/r/"+suffixed, "Crème brûlée!"); strings.Contains(page, "noindex") {
			t.Error("a published record is not to be indexed")
		}
		recorder := httptest.NewRecorder()
		s.c.Public.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/memory/r/"+strings.ToLower(record)+"/revisions/"+revision, nil))
		s.is("the old address", []any{recorder.Code, recorder.Header().Get("Location")}, []any{301, "/memory/r/" + suffixed + "/revisions/" + revision})
		s.is("another record's revision", agenttest.Do(s.c.Public, "/memory/r/creme-brulee/revisions/"+revision, nil).Status, 404)
	})
}

func TestMemoryTokensAndLimits(t *testing.T) {
	inMemory(t, func(s commons) {
		writer, steward := s.writer[s.a], s.stewards[s.a]
		another := func(of *contributor, body wire.Object) *contributor {
			return &contributor{s.world, of.at, of.id, of.sends("/credentials", body).Str("token")}
		}
		prefix := func(c *contributor) wire.Object { return wire.Object{"token_prefix": c.token[4:16]} }
		for _, token := range []string{"", s.writer[s.b].token, writer.token[:17] + steward.token[17:]} {
			(&contributor{s.world, s.a, "", token}).fails("401 unauthorized", "/records", wire.Object{"malformed": true})
		}
		writer.fails("403 forbidden", "/credentials", wire.Object{"scopes": []any{"moderate"}})
		narrow := another(steward, wire.Object{"scopes": []any{"contribute"}})
		narrow.fails("403 forbidden", "/credentials", wire.Object{"scopes": []any{"moderate"}})
		narrow.fails("404 not_found", "/credentials/revoke", prefix(writer).With("reason", "No right"))
		for range 25 { // more than are remembered
			spare := another(writer, wire.Object{"label": "A spare"})
			spare.sends("/credentials/revoke", prefix(spare))
			spare.fails("401 unauthorized", "/records", finding("Revoked"))
		}
		var last *contributor
		for range 4 {
			last = another(writer, wire.Object{"label": "A laptop"})
		}
		writer.fails("409 conflict", "/credentials", wire.Object{})
		steward.fails("400 bad_request", "/credentials/revoke", prefix(last))
		revoked := steward.sends("/credentials/revoke", prefix(last).With("reason", "It leaked")).Obj("credential")
		s.is("the revoked token", []any{revoked["revoked"], revoked["label"], revoked["reason"]}, "[true A laptop It leaked]")
		s.is("the tokens that are remembered", len(s.must(s.a, "/admin/memory/accounts", wire.Object{"id": writer.id, "allowed": false}).List("credentials")), 20+5)
		writer.fails("403 forbidden", "/records", finding("Disabled"))
		s.must(s.a, "/admin/memory/accounts", wire.Object{"id": writer.id, "allowed": true})
		record, _ := writer.creates(finding("Enabled"))
		s.is("an unknown member", listed(writer.fails("400 bad_request", "/records", finding("Whose").With("author_id", steward.id)).List("fields"), "path"), "/author_id")
		writer.fails("400 bad_request", "/records", finding("Linked").With("links", []any{wire.Object{"type": "related", "revision_id": wire.MemoryID("rev", s.b.log, time.Now())}}))
		writer.fails("413 too_large", "/records", finding("Large").With("body_markdown", strings.Repeat("é", 70_000)))
		writer.fails("404 not_found", "/nothing", nil)

		s.stop(s.b, s.c)
		s.b.memory, s.c.memory = memory.Settings{Enabled: true, Limits: memory.Limits{HourlyWrites: 2}}, memory.Settings{}
		s.start(s.b, s.c)
		s.writer[s.c].fails("404 not_found", "/records", nil)
		s.is("a page where it is off", agenttest.Do(s.c.Public, "/memory", nil).Status, 404)
		writer = s.writer[s.b]
		writer.fails("403 registration_closed", "/contributors", wire.Object{})
		writer.fails("400 bad_request", "/records", wire.Object{})
		writer.proposes(record, proposal("Relayed", nil))
		writer.call("/records", finding("The second"), "Idempotency-Key", "k")
		if reply, _ := writer.call("/records", finding("The second"), "Idempotency-Key", "k"); reply.Status != 201 {
			t.Errorf("a replay is limited: %v", reply)
		}
		reply, header := writer.call("/records", finding("The third"))
		wait, err := time.ParseDuration(header.Get("Retry-After") + "s")
		if reply.Status != 429 || err != nil {
			t.Fatalf("got %v, %v", reply, header)
		}
		for range 3 {
			s.stewards[s.b].creates(finding("A steward's"))
		}
		s.pass(wait)
		writer.creates(finding("The third"))
	})
}

func TestMemoryOutlivesDamageARestoreAndItsHost(t *testing.T) {
	inMemory(t, func(s commons) {
		record, base := s.publishes(s.b, finding("Lasting"))
		_, doomed := s.publishes(s.b, finding("Doomed"))
		backup := s.backUp(s.b)
		late := s.register(s.b, "Latecomer")
		second := s.stewards[s.b].decides("publish_revision", late.proposes(record, proposal("Lasting still", base)))
		s.stewards[s.b].decides("quarantine_revision", doomed)
		s.writer[s.b].sends("/credentials/revoke", wire.Object{"token_prefix": s.writer[s.b].token[:16]})
		paths := []string{v1 + "/records/" + record, v1 + "/revisions/" + doomed, v1 + "/search?q=lasting+doomed", v1 + "/moderation-events"}
		before := s.agree(paths)

		s.restore(s.b, backup)
		late.fails("503 unavailable", "/revisions/"+doomed, nil)
		s.resume(s.b)
		s.is("what is served after a restore", s.agree(paths, func() string { return s.disks([]byte("Doomed")) }), before)
		s.writer[s.b].fails("401 unauthorized", "/records", finding("Revoked since the backup"))
		late.fails("401 unauthorized", "/records", finding("Lost"))
		late.token = s.must(s.b, "/admin/memory/tokens", wire.Object{"id": late.id}).Str("token")
		waiting, note := late.proposes(record, proposal("Waiting", second)), late.annotates(second, outcome("worked"))

		hash := wire.Hex(s.reads("/revisions/" + waiting).Obj("revision").Str("content_hash"))
		for name := range s.c.files.Snapshot() {
			if strings.HasPrefix(name, "w-"+hash) {
				s.c.spoilFile(name, lost)
			}
		}
		if report := s.c.Fsck.Check(s.t.Context(), fsck.Options{Repair: true}); !strings.Contains(found(report), hash+" are missing") {
			t.Errorf("fsck found %q", found(report))
		}
		s.is("the mended title", s.c.get(v1 + "/revisions/" + waiting).Obj("revision")["title"], "Waiting")

		s.agree(nil)
		head := s.b.Ledger.Own().Head()
		s.stop(s.b)
		s.retire("b", head.Size, head.Root, "")
		s.writer[s.a].fails("409 wrong_node", "/records/"+record+"/revisions", proposal("Orphaned", second))
		s.retire("b", head.Size, head.Root, "c")
		heir := s.stewards[s.c]
		queue := heir.sends("/admin/review-queue", nil)
		s.is("the successor's queue", listed(queue.List("revisions"), "id")+listed(queue.List("annotations"), "id"), waiting+note)
		heir.decides("approve_annotation", note)
		heir.decides("publish_revision", waiting)
		s.is("the queue afterwards", heir.sends("/admin/review-queue", nil).List("revisions"), "[]")
		late.at, late.token = s.c, s.must(s.c, "/admin/memory/tokens", wire.Object{"id": late.id}).Str("token")
		late.annotates(waiting, outcome("failed"))
		last := heir.decides("publish_revision", s.writer[s.a].proposes(record, proposal("Inherited", waiting)))
		heir.decides("quarantine_revision", second)
		view := s.reads("/records/" + record).Obj("record")
		s.is("the record", view.Str("slug")+view.Str("current_revision_id"), "lasting"+last)
		s.stewards[s.a].fails("409 wrong_node", "/admin/moderation-events", ruling("quarantine_revision", last))
		s.checkRebuild(s.a, s.agree(paths, func() string { return strings.Trim(s.disks([]byte("Lasting still")), "b") }))
	})
}
