package node_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/diskfree"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

func (m *member) backUp(opts node.BackupOptions) *bytes.Buffer {
	var archive bytes.Buffer
	must(node.Backup(m.c.Context(), m.dir, &archive, opts))
	return &archive
}

func (m *member) choose(route string) agenttest.Reply {
	return agenttest.Do(m.Core().Local, "/admin/restore/"+route, wire.Object{})
}

func (m *member) alarmed(kind alarm.Kind, want bool) {
	m.c.Helper()
	m.c.until(func() string {
		if active := m.Board().Active(); slices.ContainsFunc(active, func(a alarm.Alarm) bool { return a.Kind == kind }) != want {
			return fmt.Sprintf("the alarms of %s are %v", m.name, active)
		}
		return ""
	})
}

func refuses(t *testing.T, reply agenttest.Reply, status int, says string) {
	t.Helper()
	if reply.Status != status || !strings.Contains(reply.Str("error"), says) {
		t.Errorf("got %v, want %d and %q", reply, status, says)
	}
}

// cosign offers a witness the newest checkpoint of a member's log, as if it had seen none.
func (m *member) cosign(of *member) agenttest.Reply {
	log := m.Core().Ledger.Log(of.log)
	body := "old 0\n\n" + must(log.Checkpoint(log.Size()))
	return agenttest.Send(m.Core().Public, httptest.NewRequest(http.MethodPost, "/witness/add-checkpoint", strings.NewReader(body)))
}

func TestRestoredNodeWaitsForEveryMemberAndNeverForks(t *testing.T) {
	c := newCluster(t, 3, 0, "# [witnessing]\n# name =", "[witnessing]\nname =")
	c.up()
	lost, near, far := c.members[0], c.members[1], c.members[2]
	author := near.enroll("author")
	kept, withdrawn, later := author.Study("1", "Kept"), author.Study("2", "Withdrawn"), author.Study("3", "Later")
	lost.must("/api/v1/bundles", kept.Body(""))
	near.must("/api/v1/bundles", withdrawn.Body(""))
	lost.serves(withdrawn, 3)
	near.serves(kept, 3)
	archive := lost.backUp(node.BackupOptions{Key: true, Public: new(true)})

	// Only far hears of the last entries.
	c.settle()
	near.stop()
	receipt := lost.must("/api/v1/bundles", later.Body("")).Obj("receipt")
	far.serves(later, 2)
	if reply := lost.cosign(far); !reply.OK() {
		t.Fatal(reply)
	}
	lost.stop()
	far.stop()
	check(os.RemoveAll(lost.dir))
	must(node.Restore(lost.dir, archive, node.RestoreOptions{}))
	c.start(near, lost)
	must(node.Withdraw(t.Context(), near.dir, withdrawn.Hash, "rights"))

	refuses(t, lost.choose("resume"), 409, far.name+" has not answered")
	refuses(t, lost.do("/api/v1/entries", agenttest.New("early").Registration(lost.log)), 503, "waits for its administrator")
	refuses(t, lost.get("/api/v1/files/"+withdrawn.Files["claims.json"]), 503, "waits for its administrator")
	refuses(t, lost.cosign(near), 503, "waits for its administrator")
	lost.alarmed(alarm.Stopped, true)
	host, store := outsider(c, lost), must(blockstore.OpenPublic(t.TempDir()))
	defer store.Close()
	exchange := must(blockstore.NewExchange(host.Libp2p(), store, blockstore.ExchangeOptions{}))
	defer exchange.Close()
	fetch := func(s *agenttest.Study) error {
		return exchange.Fetch(t.Context(), blockstore.Sources{Peers: host.Peers()}, 1<<20, s.Files["claims.json"])
	}
	if err := fetch(withdrawn); !errors.Is(err, blockstore.ErrNotFound) {
		t.Errorf("a peer fetched a withdrawn file from the waiting node: %v", err)
	}

	c.start(far)
	c.until(func() string {
		if reply := lost.choose("resume"); !reply.OK() {
			return reply.String()
		}
		return ""
	})
	if lost.get("/api/v1/files/"+withdrawn.Files["claims.json"]).Status != 404 || fetch(withdrawn) == nil || fetch(kept) != nil {
		t.Error("it does not serve exactly what is still up")
	}
	if leaf := must(lost.Core().Ledger.Own().Leaf(receipt.Uint("index"))); wire.LeafHash(leaf) != receipt.Str("leaf_hash") {
		t.Errorf("the receipt's entry is now %s", leaf)
	}
	if reply := lost.cosign(far); reply.Status != http.StatusConflict {
		t.Errorf("the witness has forgotten what it cosigned: %v", reply)
	}
	lost.alarmed(alarm.Stopped, false)
	lost.serves(later, 3)
	next := author.Study("4", "After the restore")
	lost.must("/api/v1/bundles", next.Body(""))
	for _, m := range c.members {
		m.serves(next, 3)
	}
}

func TestOldStateIsNoticedWithNoPeerInReach(t *testing.T) {
	c := newCluster(t, 1, 0)
	m, old := c.members[0], t.TempDir()
	state, last := filepath.Join(m.dir, "state"), filepath.Join(m.dir, "last-head")
	c.start(m)
	author := m.enroll("author")
	m.stop()
	check(os.CopyFS(old, os.DirFS(state)))
	c.start(m)
	receipt := m.must("/api/v1/bundles", author.Study("1", "Lost").Body("")).Obj("receipt")
	kept := must(os.ReadFile(last)) // as a process that is killed now would leave it
	m.stop()
	check(errors.Join(os.RemoveAll(state), os.CopyFS(state, os.DirFS(old)), os.WriteFile(last, kept, 0o600)))

	for range 2 {
		c.start(m)
		refuses(t, m.do("/api/v1/bundles", author.Study("2", "A fork").Body("")), 503, "waits for its administrator")
		refuses(t, m.choose("resume"), 409, fmt.Sprintf("signed a head of size %d, which has not come back", receipt.Obj("tree_head").Uint("size")))
		m.stop()
	}
	c.start(m)
	if reply := m.choose("retire"); !reply.OK() {
		t.Fatal(reply)
	}
	for range 2 {
		m.must("/api/v1/operators/"+author.ID, nil)
		refuses(t, m.do("/api/v1/bundles", author.Study("2", "A fork").Body("")), 503, "stopped signing")
		if own := m.must("/api/v1/federation", nil).List("members")[0].(wire.Object); own.Has("suggested_until") {
			t.Errorf("it would cut entries off a sound log: %v", own)
		}
		m.stop()
		c.start(m)
	}
}

func TestDamagedLastHeadNeedsAChoiceAndAMissingOneDoesNot(t *testing.T) {
	c := newCluster(t, 1, 0)
	m := c.members[0]
	last := filepath.Join(m.dir, "last-head")
	c.start(m)
	m.enroll("first")
	m.stop()
	check(os.WriteFile(last, bytes.Replace(must(os.ReadFile(last)), []byte("size 0"), []byte("size 1"), 1), 0o600))
	c.start(m)
	if status := m.choose("status"); !strings.Contains(status.Str("reason"), "is damaged") || m.choose("resume").OK() || !m.choose("resume?force=true").OK() {
		t.Fatal(status)
	}
	for i := range 2 {
		m.stop()
		if i == 1 {
			check(os.Remove(last))
		}
		c.start(m)
		m.enroll(fmt.Sprint(i))
	}
}

func TestNodeIsReadOnlyBelowItsFloorAndRecovers(t *testing.T) {
	c := newCluster(t, 2, 0)
	tight, other := c.members[0], c.members[1]
	var free atomic.Uint64
	free.Store(2 << 30)
	tight.Node = must(node.Start(tight.dir, node.Pretending(node.Options{}, func(string) (diskfree.Space, error) { return diskfree.Space{Bytes: free.Load()}, nil }, nil)))
	c.start(other)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(c.net.WaitConnected(ctx))
	author := tight.enroll("author")
	kept, withdrawn, later := author.Study("1", "Kept"), author.Study("2", "Withdrawn"), author.Study("3", "Later")
	for _, s := range []*agenttest.Study{kept, withdrawn} {
		tight.must("/api/v1/bundles", s.Body(""))
		other.serves(s, 2)
	}
	upload := tight.must("/api/v1/uploads", author.Call("upload_request", time.Now(), wire.Object{"files": []any{wire.Object{"digest": wire.DigestBytes([]byte("x")), "bytes": 1.0}}}))
	c.settle()

	free.Store(1<<30 - 1)
	tight.alarmed(alarm.Disk, true)
	c.until(func() string {
		return map[bool]string{true: "it is ready for writes"}[tight.get("/api/ready?for=writes").OK()]
	})
	refuses(t, tight.do("/api/v1/bundles", later.Body("")), 503, "short of disk space")
	refuses(t, tight.do("/api/v1/entries", agenttest.New("new").Registration(tight.log)), 503, "short of disk space")
	refuses(t, agenttest.Send(tight.Core().Public, httptest.NewRequest(http.MethodPut, upload.List("uploads")[0].(wire.Object).Str("url"), strings.NewReader("x"))), 503, "short of disk space")
	if err := tight.Core().Archive.Fetch(ctx, "", 1, later.Hash); err == nil || !strings.Contains(err.Error(), "short of disk space") {
		t.Errorf("a fetch gave %v", err)
	}
	size := tight.Core().Ledger.Log(other.log).Size()
	other.must("/api/v1/bundles", later.Body(""))
	if tight.Core().Federation.Sync(ctx); tight.Core().Ledger.Log(other.log).Size() != size {
		t.Error("a replica grew")
	}
	tight.serves(kept, 2)
	must(node.Withdraw(ctx, tight.dir, withdrawn.Hash, "rights"))
	c.until(func() string {
		for _, m := range c.members {
			if m.Core().Archive.Public.Has(withdrawn.Files["claims.json"]) {
				return m.name + " holds a withdrawn file"
			}
		}
		return ""
	})

	free.Store(2 << 30)
	tight.alarmed(alarm.Disk, false)
	tight.serves(later, 2)
	tight.enroll("new")
}

func TestRestoredFollowerResumesOnceItHasHeardTheMembers(t *testing.T) {
	c := newCluster(t, 1, 0)
	c.up()
	host, follower := c.members[0], &member{c: c, name: "follower", dir: t.TempDir()}
	must(node.Init(follower.dir, node.InitOptions{Role: "follower", HTTP: "127.0.0.1:0"}))
	check(os.WriteFile(filepath.Join(follower.dir, "federation.toml"), []byte(c.net.Federation.TOML()), 0o600))
	archive := follower.backUp(node.BackupOptions{Key: true})
	study := host.enroll("author").Study("1", "Later")
	host.must("/api/v1/bundles", study.Body(""))
	follower.dir = t.TempDir()
	must(node.Restore(follower.dir, archive, node.RestoreOptions{}))
	c.start(follower)
	defer follower.stop()
	c.until(func() string { return follower.choose("resume").Str("error") })
	follower.serves(study, 1)
}
