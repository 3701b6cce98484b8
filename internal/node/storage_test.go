package node_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/bucket/buckettest"
	"github.com/sjnode/sjnode/internal/diskfree"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

const bulk = "data/bulk.bin"

// bulky returns a study with one file of a size that is its own.
func bulky(a *agenttest.Agent, seed byte, size int64) *agenttest.Study {
	noise := must(io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{seed}), size)))
	return a.Study("notes", fmt.Sprintf("Bulk number %d is noise.", seed)).With(bulk, string(noise))
}

func (m *member) restart(settings ...string) (err error) {
	m.stop()
	m.Node, err = node.Start(m.dir, node.Options{Overrides: node.Overrides{Set: settings}})
	return err
}

func (m *member) storageIs(what string, holds func(node.Storage) bool) {
	m.c.Helper()
	m.c.until(func() string {
		if s := m.Storage(); !holds(s) {
			return fmt.Sprintf("%s is not %s: %+v", m.name, what, s)
		}
		return ""
	})
}

// completes is serves without reading any file.
func (m *member) completes(s *agenttest.Study) {
	m.c.Helper()
	m.c.until(func() string {
		if reply := m.get("/api/v1/bundles/" + s.Hash); reply.Str("files_state") != "complete" {
			return fmt.Sprintf("at %s: %v", m.name, reply)
		}
		return ""
	})
}

func (m *member) answers(s *agenttest.Study, status int, text string) {
	m.c.Helper()
	reply := m.get("/api/v1/files/" + s.Files[bulk])
	if reply.Status != status || !strings.Contains(reply.Str("error"), text) || reply.OK() && string(reply.Body) != string(s.Content[bulk]) {
		m.c.Fatalf("%s answers %d %q, not %d %q", m.name, reply.Status, reply.Str("error"), status, text)
	}
}

func (m *member) stores(s *agenttest.Study) bool { return m.Core().Archive.Public.Has(s.Files[bulk]) }

func inBucket(b *buckettest.Bucket, more ...string) []string {
	return append(more, "s3.endpoint="+b.Endpoint, "s3.bucket="+b.Name, "s3.prefix=n", "s3.credentials_file="+b.CredentialsFile)
}

func TestFilesInABucket(t *testing.T) {
	c := newCluster(t, 2, 0)
	server := buckettest.Start(t)
	b, host, other := server.Bucket(t, minio.MakeBucketOptions{}), c.members[0], c.members[1]
	failsWith := func(text string, err error) {
		t.Helper()
		if said := fmt.Sprint(err); !strings.Contains(said, text) || strings.Contains(said, server.Secret) {
			t.Fatalf("got %v, want %q", err, text)
		}
	}
	moved := func(s node.Storage) bool { return s.Waiting == 0 && s.Unsettled == 0 && s.Problem == "" }

	c.start(host)
	author := host.enroll("author")
	old, fresh := bulky(author, 1, 3<<20), bulky(author, 2, 2<<20)
	host.must("/api/v1/bundles", old.Body(""))
	failsWith("NoSuchBucket", host.restart(append(inBucket(b), "s3.bucket=absent")...))
	check(host.restart(inBucket(b)...))
	host.storageIs("moved", func(s node.Storage) bool { return moved(s) && s.Bucket == 3<<20 })
	failsWith("belongs to the node of "+host.log, other.restart(inBucket(b)...))

	// A peer gets the blocks from the bucket, and a reader any range.
	check(other.restart())
	other.serves(old, 1)
	request := httptest.NewRequest(http.MethodGet, "/api/v1/files/"+old.Files[bulk], nil)
	request.Header.Set("Range", "bytes=1048570-2097160")
	if reply := agenttest.Send(host.Core().Public, request); reply.Status != http.StatusPartialContent || !slices.Equal(reply.Body, old.Content[bulk][1048570:2097161]) {
		t.Fatalf("a range gives %d, with %d bytes", reply.Status, len(reply.Body))
	}

	// In an outage the node starts, takes work, and serves all but what is in the bucket.
	b.Fail(buckettest.Outage)
	check(host.restart(inBucket(b)...))
	host.answers(old, http.StatusServiceUnavailable, "file storage")
	host.must("/api/v1/claims/"+old.Claims[0], nil)
	host.must("/api/v1/bundles", fresh.Body(""))
	host.serves(fresh, 1)
	_, err := node.CheckBucket(t.Context(), host.dir, node.Overrides{})
	failsWith("cannot read n/owner", err)
	_, err = node.Backup(t.Context(), host.dir, io.Discard, node.BackupOptions{Public: new(true)})
	failsWith("cannot read n/files/", err)
	if report := string(must(node.Check(t.Context(), host.dir, true, node.Upkeep{}))); !strings.Contains(report, `"error":"`) || strings.Contains(report, `"detail"`) {
		t.Fatalf("a check must not finish, and must find no damage: %s", report)
	}
	must(node.Withdraw(t.Context(), host.dir, old.Hash, "copyright"))
	host.storageIs("waiting", func(s node.Storage) bool { return s.Bucket == 0 && s.Unsettled > 0 && s.Problem != "" })
	host.answers(old, http.StatusNotFound, "")
	b.Fail(nil)
	host.storageIs("moved", moved)
	must(node.CheckBucket(t.Context(), host.dir, node.Overrides{}))
	if held := b.Holds(""); !slices.Equal(held, []string{"n/files/" + wire.Hex(fresh.Files[bulk]), "n/owner"}) {
		t.Fatalf("the bucket holds %v", held)
	}

	// An object that is lost comes back from a peer.
	other.serves(fresh, 1)
	check(b.Admin.RemoveObject(t.Context(), b.Name, "n/files/"+wire.Hex(fresh.Files[bulk]), minio.RemoveObjectOptions{}))
	if report := string(must(node.Check(t.Context(), host.dir, true, node.Upkeep{}))); !strings.Contains(report, `"ok":true`) {
		t.Fatal(report)
	}
	host.storageIs("moved", func(s node.Storage) bool { return moved(s) && s.Bucket == 2<<20 })
	host.serves(fresh, 1)

	// Trying a restore does not take the prefix from the node that runs.
	var archive bytes.Buffer
	must(node.Backup(t.Context(), host.dir, &archive, node.BackupOptions{Key: true, Public: new(true)}))
	trial := &member{c: c, name: "trial", dir: filepath.Join(t.TempDir(), "trial")}
	must(node.Restore(trial.dir, &archive, node.RestoreOptions{}))
	check(trial.restart(inBucket(b, "http.listen=127.0.0.1:0", "p2p.listen=[]", "federation="+filepath.Join(c.net.Dir, "federation.toml"))...))
	trial.stop()
	must(node.CheckBucket(t.Context(), host.dir, node.Overrides{}))

	failsWith("move_back = true", host.restart())
	check(host.restart(inBucket(b, "s3.move_back=true")...))
	host.storageIs("moved back", moved)
	check(host.restart())
	if host.serves(fresh, 1); b.Holds("n/files/") != nil {
		t.Fatalf("the bucket holds %v", b.Holds(""))
	}

	// Sealed work stays on the disk, while what is public beside it moves.
	c.net.Federation.Rules.Screens = 2
	check(os.WriteFile(filepath.Join(c.net.Dir, "federation.toml"), []byte(c.net.Federation.TOML()), 0o600))
	check(host.restart(inBucket(b)...))
	c.until(func() string { return host.do("/api/v1/bundles", bulky(author, 3, 4<<20).Body("")).Str("error") })
	host.storageIs("moved", moved)
	if held := b.Holds("n/files/"); !slices.Equal(held, []string{"n/files/" + wire.Hex(fresh.Files[bulk])}) {
		t.Fatalf("the bucket holds %v", held)
	}
}

func TestFilesLeaveTheBucketOnlyAboveTheFloor(t *testing.T) {
	host := newCluster(t, 1, 0).members[0]
	b := buckettest.Start(t).Bucket(t, minio.MakeBucketOptions{})
	check(host.restart(inBucket(b)...))
	study := bulky(host.enroll("author"), 1, 2<<20)
	host.must("/api/v1/bundles", study.Body(""))
	host.storageIs("moved", func(s node.Storage) bool { return s.Bucket == 2<<20 && s.Waiting == 0 })
	host.stop()

	var free atomic.Uint64
	free.Store(1<<30 - 1)
	options := node.Options{Overrides: node.Overrides{Set: inBucket(b, "s3.move_back=true")}}
	host.Node = must(node.Start(host.dir, node.Pretending(options, func(string) (diskfree.Space, error) { return diskfree.Space{Bytes: free.Load()}, nil }, nil)))
	host.storageIs("held back", func(s node.Storage) bool { return strings.Contains(s.Problem, "no room") && s.Bucket == 2<<20 })
	free.Store(2 << 30)
	host.storageIs("moved back", func(s node.Storage) bool { return s.Bucket == 0 && s.Problem == "" })
	host.answers(study, http.StatusOK, "")
}

func TestARestoredNodeSortsOutItsBucket(t *testing.T) {
	c := newCluster(t, 2, 0)
	b, host, other := buckettest.Start(t).Bucket(t, minio.MakeBucketOptions{}), c.members[0], c.members[1]
	check(host.restart(inBucket(b)...))
	check(other.restart("quota.size=10MB"))
	author := host.enroll("author")
	// The first two come before the backup, and the odd ones are withdrawn. The third is too large for the other member.
	studies := []*agenttest.Study{bulky(author, 0, 2<<20), bulky(author, 1, 2<<20), bulky(author, 2, 7<<20), bulky(author, 3, 2<<20)}
	var archive *bytes.Buffer
	for i, s := range studies {
		if i == 2 {
			archive = host.backUp(node.BackupOptions{Key: true})
		}
		host.must("/api/v1/bundles", s.Body(""))
		other.completes(s)
	}
	host.storageIs("moved", func(s node.Storage) bool { return s.Bucket == 13<<20 && s.Waiting == 0 })
	b.Fail(buckettest.Outage)
	for _, s := range []*agenttest.Study{studies[1], studies[3]} {
		must(node.Withdraw(t.Context(), host.dir, s.Hash, "rights"))
	}
	c.settle()
	other.storesOnly(studies, 0)
	host.stop()
	b.Fail(nil)

	check(os.RemoveAll(host.dir))
	must(node.Restore(host.dir, archive, node.RestoreOptions{}))
	check(host.restart(inBucket(b)...))
	c.until(func() string { return host.choose("resume").Str("error") })
	host.serves(studies[0], 1)
	host.serves(studies[2], 1) // from the only copy
	host.storageIs("left with one stray", func(s node.Storage) bool { return s.Strays == 1 && s.Waiting == 0 && s.Unsettled == 0 })
	host.stop()
	if s := host.fsck(false, inBucket(b)...); s.Checks.Left() != 1 {
		t.Fatalf("got %+v", s)
	}
	check(host.restart(inBucket(b)...))
	if s := host.fsck(true); !s.OK {
		t.Fatalf("got %+v", s)
	}
	host.storageIs("clean", func(s node.Storage) bool { return s.Strays == 0 && s.Unsettled == 0 })
	host.answers(studies[3], http.StatusNotFound, "")
	if held := b.Holds("n/files/"); len(held) != 2 {
		t.Errorf("the bucket holds %v", held)
	}
	if _, complete, err := host.Core().Fsck.Sealed.Progress("stray", studies[3].Files[bulk]); !complete {
		t.Errorf("it was not set aside: %v", err)
	}
	host.serves(studies[2], 1)
}
