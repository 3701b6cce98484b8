package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/rogue"
	"github.com/sjnode/sjnode/internal/wire"
)

var pullOnly = []string{"gossip = true", "gossip = false", `pull_interval = "2s"`, `pull_interval = "100ms"`}

func TestLateNodeConvergesWithoutGossip(t *testing.T) {
	c := newCluster(t, 3, 0, pullOnly...)
	a, b, late := c.members[0], c.members[1], c.members[2]
	c.start(a, b)
	study := a.enroll("author").Study("data", "A claim")
	for i := range 300 { // more than one range
		b.must("/api/v1/entries", agenttest.Entry(agenttest.New(fmt.Sprint(i)).KeyEntry()))
	}
	b.must("/api/v1/bundles", study.Body(""))
	a.serves(study, 2)

	// b's log and files outlive its node.
	b.stop()
	c.start(late)
	late.serves(study, 3)
	c.start(b)
	c.agree("/api/v1/claims/" + study.Claims[0])
}

func TestCutOffNodeConvergesWithoutGossip(t *testing.T) {
	c := newCluster(t, 3, 0, pullOnly...)
	a, b, cut := c.members[0], c.members[1], c.members[2]
	c.up()
	author := a.enroll("author")
	cut.link(false, a, b)
	study := author.Study("data", "A claim")
	b.must("/api/v1/bundles", study.Body(""))
	a.serves(study, 2)
	if reply := cut.get("/api/v1/claims/" + study.Claims[0]); reply.OK() {
		t.Fatal("the link was not cut")
	}
	if reply := cut.do("/api/v1/entries", agenttest.New("new").Registration(a.log)); reply.Status != 503 || reply.Uint("retry_after_seconds") == 0 {
		t.Errorf("a call for an unreachable home: %v", reply)
	}
	cut.link(true, a) // and still not to the host
	cut.serves(study, 3)
	b.serves(study, 3)
	c.agree("/api/v1/claims/" + study.Claims[0])
}

func TestGossipAloneBringsNewEntries(t *testing.T) {
	c := newCluster(t, 3, 0, `pull_interval = "2s"`, `pull_interval = "1h"`)
	c.up()
	a, b := c.members[0], c.members[1]
	// Connecting pulls too, so only an entry made after one has arrived tells.
	for i := range 3 {
		n := 0
		size := a.Core().Ledger.Own().Size()
		c.until(func() string { // a message that is sent before the topic is joined is lost
			if n++; b.Core().Ledger.Log(a.log).Size() > size {
				return ""
			}
			a.must("/api/v1/entries", agenttest.Entry(agenttest.New(fmt.Sprint(i, " ", n)).KeyEntry()))
			return "nothing has arrived"
		})
	}
}

func TestBothSidesOfAPartitionPublishAndThenAgree(t *testing.T) {
	c := newCluster(t, 4, 0)
	c.up()
	a, b, x, y := c.members[0], c.members[1], c.members[2], c.members[3]
	first, second := a.enroll("first"), x.enroll("second")
	split := func(connected bool) {
		a.link(connected, x, y)
		b.link(connected, x, y)
	}
	split(false)
	// The first is corroborated on its own side before the second exists.
	winner, loser := first.Study("1", "A shared claim"), second.Study("2", "A shared claim")
	a.must("/api/v1/bundles", winner.Body(""))
	corroborated, _ := wire.ParseTime(*b.serves(winner, 2).Corroborated)
	c.until(func() string {
		if time.Since(corroborated) < 5*time.Millisecond {
			return "the clock has not passed the receipt"
		}
		return ""
	})
	x.must("/api/v1/bundles", loser.Body(""))
	y.serves(loser, 2)
	if got := y.must("/api/v1/claims/"+loser.Claims[0], nil).Str("author"); got != second.ID {
		t.Fatalf("within its side, the author is %s", got)
	}
	// Here the earlier one stays alone, so only the later is corroborated.
	a.link(false, b)
	alone, seen := first.Study("3", "A raced claim"), second.Study("4", "A raced claim")
	a.must("/api/v1/bundles", alone.Body(""))
	x.must("/api/v1/bundles", seen.Body(""))
	y.serves(seen, 2)

	a.link(true, b)
	split(true)
	for _, study := range []*agenttest.Study{winner, loser, alone, seen} {
		for _, m := range c.members {
			m.serves(study, 4)
		}
	}
	for _, want := range []struct {
		first, rival *agenttest.Study
		settled      bool
	}{{winner, loser, true}, {seen, alone, false}} {
		claim := c.agree("/api/v1/claims/" + want.first.Claims[0])
		priority := claim.Obj("priority")
		if claim.Str("author") != want.first.Author.ID || priority["settled"] != want.settled ||
			!slices.Equal(claim.Strs("bundles"), []string{want.first.Hash, want.rival.Hash}) ||
			priority.List("rivals")[0].(wire.Object).Str("author") != want.rival.Author.ID {
			t.Errorf("%s: author %s, settled %v, bundles %v", want.first.Content["claims.json"], claim.Str("author"), priority["settled"], claim.Strs("bundles"))
		}
	}
}

func TestBackdatedCopyWinsNeitherHostNorAuthorship(t *testing.T) {
	c := newCluster(t, 2, 0)
	a, b, key := c.members[0], c.members[1], wire.GenerateKey()
	history := rogue.New(key, time.Now().Add(-24*time.Hour))
	defer history.Close()
	rogue.Serve(c.addPeer("rogue", key), func(string) *rogue.History { return history })
	c.up()
	study := a.enroll("author").Study("data", "An original claim")
	b.must("/api/v1/bundles", study.Body(""))
	honest := a.serves(study, 2)

	plagiarism := agenttest.New("plagiarist").Study("data", "An original claim")
	for _, m := range c.members { // as if fetched, so that only the times can decide
		for _, data := range plagiarism.Content {
			check(m.Core().Archive.Public.Put(data, plagiarism.Files.Map()))
		}
	}
	history.Publish(study, salt)
	history.Publish(plagiarism, salt)
	for _, m := range c.members {
		if copied := m.serves(plagiarism, 3); copied.Claimed >= honest.Claimed {
			t.Fatalf("the copy claims %s, which is not before %s", copied.Claimed, honest.Claimed)
		}
	}
	claim := c.agree("/api/v1/claims/" + study.Claims[0])
	if claim.Str("author") != study.Author.ID || claim.Str("host") != b.log || claim.Obj("priority").Str("claimed") != honest.Claimed || claim.Obj("priority")["settled"] != false {
		t.Errorf("got %v", claim)
	}
	if home := c.agree("/api/v1/operators/" + study.Author.ID).Str("home"); home != a.log {
		t.Errorf("the home is %s", home)
	}
}

func TestIdleLogsDoNotGrow(t *testing.T) {
	c := newCluster(t, 3, 0)
	c.up()
	study := c.members[0].enroll("author").Study("data", "A claim")
	c.members[1].must("/api/v1/bundles", study.Body(""))
	c.until(func() string { // the last thing that is due is c's adoption
		if !slices.Contains(c.members[2].types(), "identity") {
			return "c has not adopted the author"
		}
		return ""
	})
	c.settle()
	before := c.members[0].heads()
	for range 5 {
		for _, m := range c.members {
			m.Core().Federation.Sync(t.Context())
		}
		c.settle()
	}
	if after := c.members[0].heads(); after != before {
		t.Errorf("the logs went from\n%sto\n%s", before, after)
	}
}

func (m *member) types() (types []string) {
	for _, item := range m.must("/api/v1/log/entries?start=0", nil).List("entries") {
		types = append(types, item.(wire.Object).Obj("leaf").Obj("entry").Type())
	}
	return types
}

func TestEntriesGoToTheHomeAndAreSafeToRepeat(t *testing.T) {
	c := newCluster(t, 3, 0)
	c.up()
	home, relay, host := c.members[0], c.members[1], c.members[2]
	agent := agenttest.New("author")
	repeat := func(body wire.Object) {
		t.Helper()
		first := relay.must("/api/v1/entries", body)
		c.settle()
		for _, m := range c.members {
			if again := m.must("/api/v1/entries", body); again.Str("log") != home.log || again.Str("leaf_hash") != first.Str("leaf_hash") {
				t.Errorf("at %s: %v", m.name, again)
			}
		}
	}
	repeat(agent.Registration(home.log))
	repeat(agenttest.Entry(agent.KeyEntry()))
	if reply := agenttest.Do(relay.Core().Local, "/admin/invitations", wire.Object{"operator": agent.ID}); reply.Str("code") != "wrong_node" {
		t.Errorf("an invitation away from the home: %v", reply)
	}
	if reply := home.do("/admin/invitations", wire.Object{"operator": agent.ID}); reply.Status != 404 {
		t.Errorf("an invitation through the public API: %v", reply)
	}
	home.enroll("author")
	old, next := agent.Study("old", "Under the old key"), agenttest.Key("next")
	repeat(agenttest.Entry(agent.Rotation(next)))
	agent.Key = next
	if reply := host.do("/api/v1/bundles", old.Body("")); reply.Str("code") != "bad_signature" {
		t.Errorf("work under a retired key: %v", reply)
	}
	study := agent.Study("new", "Under the new key")
	first := host.must("/api/v1/bundles", study.Body(""))
	for _, m := range c.members {
		m.serves(study, 3)
		if again := m.must("/api/v1/bundles", study.Body(salt)); again.Obj("receipt").Str("leaf_hash") != first.Obj("receipt").Str("leaf_hash") {
			t.Errorf("sent again to %s: %v", m.name, again)
		}
	}
	own := slices.DeleteFunc(host.types(), func(name string) bool { return name == "x_cross_log" })
	if want := []string{"x_adoption", "key", "identity", "key_rotation", "sealed", "bundle"}; !slices.Equal(own, want) {
		t.Errorf("the host's log has %v", own)
	}
}

func TestWhatIsDerivedMayBeLost(t *testing.T) {
	c := newCluster(t, 2, 0)
	c.up()
	a, b := c.members[0], c.members[1]
	study := a.enroll("author").Study("data", "A claim")
	a.must("/api/v1/bundles", study.Body(""))
	b.serves(study, 2)
	for _, lose := range []func() error{
		func() error { return os.RemoveAll(filepath.Join(b.dir, "record")) },
		func() error {
			return os.WriteFile(filepath.Join(b.dir, "record", "MANIFEST"), []byte("damaged"), 0o600)
		},
		func() error { return os.RemoveAll(filepath.Join(b.dir, "files")) },
	} {
		b.stop()
		check(lose())
		c.start(b)
		b.serves(study, 2)
		c.agree("/api/v1/claims/" + study.Claims[0])
	}
}
