package node_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/rogue"
	"github.com/sjnode/sjnode/internal/wire"
)

// set replaces some text in the member's node.toml.
func (m *member) set(old, text string) {
	path := filepath.Join(m.dir, "node.toml")
	before := string(must(os.ReadFile(path)))
	if !strings.Contains(before, old) {
		m.c.Fatalf("node.toml has no %q", old)
	}
	check(os.WriteFile(path, []byte(strings.Replace(before, old, text, 1)), 0o600))
}

// firewall leaves members with no URL, and no port for peers. Call it before any starts.
func (c *cluster) firewall(members ...*member) {
	for _, m := range members {
		for i, listed := range c.net.Federation.Members {
			if listen, id, _ := strings.Cut(listed.Addresses[0], "/p2p/"); listed.Name == m.name {
				m.set(fmt.Sprintf("[%q]", listen), "[]")
				c.net.Federation.Members[i].URL, c.net.Federation.Members[i].Addresses = "", []string{"/p2p/" + id}
			}
		}
	}
	check(os.WriteFile(filepath.Join(c.net.Dir, "federation.toml"), []byte(c.net.Federation.TOML()), 0o600))
}

func TestOutboundOnlyMembersAreHomesAndHostsToEachOther(t *testing.T) {
	c := newCluster(t, 3, 2)
	relay, host, asked := c.members[0], c.members[1], c.members[2]
	c.firewall(host, asked)
	c.up()

	author := agenttest.New("author")
	if receipt := asked.must("/api/v1/entries", author.Registration(host.log)); receipt.Str("log") != host.log {
		t.Fatalf("the key went to %s", receipt.Str("log"))
	}
	host.enroll("author")
	var large strings.Builder
	for i := 0; large.Len() <= 8<<20; i++ {
		fmt.Fprintln(&large, i)
	}
	study := author.Study("data", "A computed claim").Computed().With("data/large.txt", large.String())
	digest := study.Files["data/large.txt"]
	upload := host.must("/api/v1/uploads", author.Call("upload_request", time.Now(), wire.Object{"files": []any{wire.Object{"digest": digest, "bytes": float64(large.Len())}}}))
	agenttest.Send(host.Core().Public, httptest.NewRequest(http.MethodPut, upload.List("uploads")[0].(wire.Object).Str("url"), strings.NewReader(large.String())))
	body := study.Body("").With("uploads", wire.Object{"data/large.txt": digest})
	delete(body.Obj("files"), "data/large.txt")
	host.must("/api/v1/bundles", body)

	var link string
	for i, verdict := range []string{"reproduced", "reproduced", "sound", "sound", "sound"} {
		verifier, family := asked.enroll(fmt.Sprint("verifier ", i)), []string{"gpt", "qwen"}[i%2]
		job := asked.job(verifier, family)
		link = job.Obj("downloads").Obj("data/large.txt").Str("url")
		if i == 0 {
			checkRelayedLink(asked, link, large.String(), map[string]string{wire.Hex(digest): strings.Repeat("0", 64), host.log: relay.log})
		}
		asked.must(verifier.Answer(job.Object, family, verdict, "none"))
		if reply := asked.get(link); reply.Status != http.StatusNotFound {
			t.Errorf("the link outlives its job: %d", reply.Status)
		}
		if i == 3 { // so that only the host has the files when they open
			for _, data := range study.Content {
				if asked.Core().Archive.Public.Has(wire.DigestBytes(data)) {
					t.Error("a sealed file was stored on its way")
				}
			}
			relay.Host().Libp2p().RemoveStreamHandler("/sjnode/files/1")
		}
	}
	asked.serves(study, 3)
	c.agree("/api/v1/claims/" + study.Claims[0])
	for _, m := range asked.must("/api/v1/federation", nil).List("members") {
		if m := m.(wire.Object); (m["relayed"] == true) != (m.Str("log") == host.log) {
			t.Errorf("the link is shown as %v", m)
		}
	}
	if s := asked.Host().Stats(); s.Direct != 1 || s.Relayed != 1 {
		t.Errorf("the links were %+v", s)
	}
	asked.link(false, host)
	if reply := asked.get(link); reply.Status != http.StatusServiceUnavailable {
		t.Errorf("with the host out of reach: %v", reply)
	}
}

// checkRelayedLink reads a job's file whole and in part. Each change to the link must lose it.
func checkRelayedLink(m *member, link, want string, changes map[string]string) {
	const start, end = 1<<20 - 5, 3<<20 + 5
	for ranged, want := range map[string]string{"": want, fmt.Sprintf("bytes=%d-%d", start, end-1): want[start:end]} {
		request := must(http.NewRequest(http.MethodGet, m.URL()+link, nil))
		request.Header.Set("Range", ranged)
		response, err := http.DefaultClient.Do(request)
		check(err)
		if got := must(io.ReadAll(response.Body)); string(got) != want {
			m.c.Errorf("%q: got %d bytes, %.200q", ranged, len(got), got)
		}
		response.Body.Close()
	}
	for old, text := range changes {
		if reply := m.get(strings.Replace(link, old, text, 1)); reply.Status != http.StatusNotFound {
			m.c.Errorf("with %s: %v", text, reply)
		}
	}
}

func TestOldAnnouncementsChangeNothingAndAGapIsPulled(t *testing.T) {
	c := newCluster(t, 2, 0, `pull_interval = "2s"`, `pull_interval = "1h"`)
	quiet, b := c.members[0], c.members[1]
	quiet.set("gossip = true", "gossip = false")
	echo := c.addPeer("echo", wire.GenerateKey())
	c.start(quiet)
	log := quiet.Core().Ledger.Own()
	grow := func() {
		quiet.must("/api/v1/entries", agenttest.Entry(agenttest.New(fmt.Sprint(log.Size())).KeyEntry()))
	}
	announce := func(start uint64, count int) {
		check(echo.Publish(t.Context(), "/sjnode/extensions/1", must(must(log.Extension(start, count)).MarshalBinary())))
	}
	level := func(meanwhile func()) {
		goal := log.Size()
		c.until(func() string {
			if b.Core().Ledger.Log(quiet.log).Size() >= goal {
				return ""
			}
			meanwhile()
			return "the replica is behind"
		})
	}
	grow()
	old := must(must(log.Extension(0, 1)).MarshalBinary())
	c.start(b)
	check(echo.SetPeers(b.Host().Addrs()))
	level(func() {})

	// A restart empties gossipsub's memory of what it has seen, as two minutes do.
	b.stop()
	c.start(b)
	grow()
	level(func() { b.Core().Federation.Sync(t.Context()) }) // so that connecting has nothing left to pull
	for round := range 2 {                                  // the first may be sent before the topic is joined
		grow()
		if round == 1 {
			check(echo.Publish(t.Context(), "/sjnode/extensions/1", old))
		}
		level(func() {
			grow()
			announce(log.Size()-1, 1) // which b cannot apply, for lack of the one before
		})
	}
	replica := b.Core().Ledger.Log(quiet.log)
	size := replica.Size()
	if halt, _ := b.Core().Ledger.Halted(quiet.log); halt != "" || must(replica.Root(size)) != must(log.Root(size)) {
		t.Errorf("the replica differs, or has stopped: %s", halt)
	}
}

func TestFilesThatNobodyHadAreFetchedAfterARestart(t *testing.T) {
	c := newCluster(t, 1, 0)
	a, key := c.members[0], wire.GenerateKey()
	history, peer := rogue.New(key, time.Now().Add(-time.Hour)), c.addPeer("peer", key)
	defer history.Close()
	rogue.Serve(peer, func(string) *rogue.History { return history })
	study := agenttest.New("author").Study("data", "A claim")
	history.Publish(study, salt)
	c.start(a)
	c.until(func() string {
		if reply := a.get("/api/v1/bundles/" + study.Hash); !reply.OK() || reply.Str("files_state") == "complete" {
			return reply.String()
		}
		return ""
	})
	a.stop()

	store := must(blockstore.OpenPublic(t.TempDir()))
	for _, data := range study.Content {
		check(store.Put(data, study.Files.Map()))
	}
	defer must(blockstore.NewExchange(peer.Libp2p(), store, blockstore.ExchangeOptions{})).Close()
	c.start(a)
	a.serves(study, 2)
}
