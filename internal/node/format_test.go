package node_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

// The fixture stands for the directories that a released sjnode has written, so it never changes.
const fixture = "testdata/format1.tar.gz"

var makeFixture = flag.Bool("make-fixture", false, "write "+fixture+", if it is not there")

// expected is kept beside the directory, and says what its node answered.
type expected struct {
	Time           time.Time
	Log, Peer      string
	Heads          string
	Books          credit.Totals
	Files          []string          // that it serves
	Says           map[string]string // part of the answer at each path
	Sealed, Holder string            // a bundle that waits for its second screen, and the name of who has that job
	Family         string
	Spared         string // a file of sparedSize that its quota left out
}

const sparedSize = 7_900_000

func writeFixture(t *testing.T) {
	c := newCluster(t, 2, 2)
	c.up()
	m, peer := c.members[0], c.members[1]
	check(m.restart("quota.size=10MB"))
	author, families := peer.enroll("author"), []string{"gpt", "qwen"}
	take := func(host *member, i int) (*agenttest.Agent, wire.Object) {
		verifier, family := m.enroll(fmt.Sprint("verifier ", i)), families[i%2] // the same few, since keys are most of the fixture
		return verifier, host.must("/api/v1/jobs", verifier.Call("job_request", time.Now(), wire.Object{"model_family": family}).Obj("entry")).Object
	}
	work := func(host *member, verdicts ...string) {
		for i, verdict := range verdicts {
			verifier, job := take(host, i)
			host.must(verifier.Answer(job, families[i%2], verdict, "none"))
		}
	}
	large := strings.Repeat("A file too large for a pack, and for one block.\n", 25_000)
	opened, retracted := author.Study("opened", "An opened claim").Computed().With("data/large.txt", large), author.Study("retracted", "A retracted claim").Computed()
	spared := strings.Repeat("Too much.\n", sparedSize/10)
	retracted = retracted.With("data/spared.txt", spared)
	withdrawn, sealed := author.Study("withdrawn", "A withdrawn claim"), author.Study("sealed", "A sealed claim").Computed().With("data/large.txt", large[:200_000])
	for i, s := range []*agenttest.Study{opened, retracted} { // the first leaves no room for the second's file
		host := c.members[i]
		host.must("/api/v1/bundles", s.Body(""))
		work(host, "reproduced", "reproduced", "sound", "sound", "sound")
		host.serves(s, 2)
	}
	must(node.Retract(t.Context(), peer.dir, retracted.Hash, "error", "The words of a notice."))
	m.must("/api/v1/bundles", withdrawn.Body(""))
	must(node.Withdraw(t.Context(), m.dir, withdrawn.Hash, "rights"))
	peer.fund(author) // which the addendum draws on
	m.must("/api/v1/addenda", author.Addendum(opened.Hash, "The words of an addendum."))
	work(m, "ok", "ok")
	m.must("/api/v1/bundles", sealed.Body(salt))
	work(m, "reproduced")
	take(m, 1)

	e := expected{Log: m.log, Peer: peer.log, Sealed: sealed.Hash, Holder: "verifier 1", Family: families[1], Spared: wire.DigestBytes([]byte(spared)), Says: map[string]string{
		"/api/v1/claims/" + opened.Claims[0]: `"statuses":["published","reproduced","reviewed"]`,
		"/api/v1/bundles/" + opened.Hash:     "The words of an addendum.",
		"/api/v1/bundles/" + retracted.Hash:  "The words of a notice.",
		"/api/v1/claims?q=opened":            opened.Claims[0],
		"/api/v1/operators/" + author.ID:     peer.log,
	}}
	for _, s := range []*agenttest.Study{opened, retracted} {
		for _, digest := range s.Files {
			if digest != e.Spared {
				e.Files = append(e.Files, digest)
			}
		}
	}
	c.until(func() string { return e.lacking(m) })
	c.settle()
	e.Heads, e.Time = m.heads(), time.Now()
	e.Books = must(credit.Audit(map[string]kv.Store{m.log: m.Core().Ledger.State()}))
	m.stop()

	members := federation.Config{Rules: c.net.Federation.Rules}
	for _, listed := range c.net.Federation.Members { // with no address, so that the test dials nothing
		listed.URL, listed.Addresses = "", []string{listed.Addresses[0][strings.Index(listed.Addresses[0], "/p2p/"):]}
		members.Members = append(members.Members, listed)
	}
	root := t.TempDir()
	dir := filepath.Join(root, "node")
	check(os.Rename(m.dir, dir))
	check(os.WriteFile(filepath.Join(dir, "federation.toml"), []byte(members.TOML()), 0o600))
	check(os.WriteFile(filepath.Join(dir, "node.toml"), []byte("[http]\nlisten = \"127.0.0.1:0\"\n\n[p2p]\nlisten = []\n\n[quota]\nsize = \"10MB\"\n"), 0o600))
	check(os.WriteFile(filepath.Join(root, "expected.json"), must(json.MarshalIndent(e, "", " ")), 0o600))
	check(errors.Join(os.RemoveAll(filepath.Join(dir, "run")), os.RemoveAll(filepath.Join(dir, "snapshots"))))
	var out bytes.Buffer
	zipped := must(gzip.NewWriterLevel(&out, gzip.BestCompression))
	archive := tar.NewWriter(zipped)
	check(fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data := must(os.ReadFile(filepath.Join(root, name)))
		check(archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data))}))
		_, err = archive.Write(data)
		return err
	}))
	check(errors.Join(archive.Close(), zipped.Close(), os.WriteFile(fixture, out.Bytes(), 0o644)))
}

func (e expected) lacking(m *member) string {
	for path, want := range e.Says {
		if reply := m.get(path); !bytes.Contains(reply.Body, []byte(want)) {
			return fmt.Sprintf("%s lacks %s: %v", path, want, reply)
		}
	}
	if size, err := m.Core().Archive.Custody.Spared(e.Spared); size != sparedSize {
		return fmt.Sprintf("the spared file has %d bytes: %v", size, err)
	}
	for _, digest := range e.Files {
		if reply := m.get("/api/v1/files/" + digest); wire.DigestBytes(reply.Body) != digest {
			return fmt.Sprintf("%s is %v", digest, reply)
		}
	}
	return ""
}

func unpackFixture(root string) (e expected) {
	for archive := tar.NewReader(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(fixture)))))); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			check(json.Unmarshal(must(os.ReadFile(filepath.Join(root, "expected.json"))), &e))
			return e
		}
		path := filepath.Join(root, must(filepath.Localize(h.Name)))
		check(errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, must(io.ReadAll(archive)), 0o600)))
	}
}

func TestFormat1(t *testing.T) {
	if _, err := os.Stat(fixture); err != nil && *makeFixture {
		t.Run("make", func(t *testing.T) { t.Run("fixture", writeFixture) }) // the outer waits for the parallel one
	}
	t.Parallel()
	root := t.TempDir()
	e, started := unpackFixture(root), time.Now()
	now := func() time.Time { return e.Time.Add(time.Since(started)) }
	c := &cluster{T: t}
	m := &member{c: c, name: "the fixture", dir: filepath.Join(root, "node"), log: e.Log}
	m.Node = must(node.Start(m.dir, node.Pretending(node.Options{}, nil, now)))
	defer m.stop()
	if heads := m.heads(); heads != e.Heads {
		t.Errorf("the heads are\n%sand were\n%s", heads, e.Heads)
	}
	for _, log := range m.Core().Ledger.Logs() {
		for index := range log.Size() {
			if r := must(m.Core().Ledger.Receipt(log.ID(), index)); !wire.VerifyInclusion(index, log.Size(), r.LeafHash, log.Head().Root, r.InclusionProof) {
				t.Errorf("entry %d of %s has no receipt", index, log.ID())
			}
		}
	}
	if books := must(credit.Audit(map[string]kv.Store{m.log: m.Core().Ledger.State()})); fmt.Sprint(books) != fmt.Sprint(e.Books) || books.Escrow == 0 || books.InFlight == 0 {
		t.Errorf("the book is %+v, and was %+v", books, e.Books)
	}
	c.until(func() string { return e.lacking(m) })

	// The sealed round goes on from its lease, and opens with the verdict that it had kept.
	for i, verdict := range []string{"reproduced", "sound", "sound", "sound"} {
		verifier, family := agenttest.New(e.Holder), []string{e.Family, "gpt"}[i%2]
		if i > 0 {
			verifier = m.enroll(fmt.Sprint("newcomer ", i))
		}
		job := m.must("/api/v1/jobs", verifier.Call("job_request", now(), wire.Object{"model_family": family}).Obj("entry"))
		if job.Str("bundle") != e.Sealed || i == 0 && job.Uint("served") != 2 {
			t.Fatalf("job %d is %v", i, job)
		}
		m.must(verifier.Answer(job.Object, family, verdict, "none"))
	}
	c.until(func() string {
		if reply := m.get("/api/v1/bundles/" + e.Sealed); reply.Str("files_state") != "complete" {
			return reply.String()
		}
		return ""
	})
}
