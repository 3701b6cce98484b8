package node_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

// overQuota has a host publish four files of 4 MB, of which the second member has room for two.
// It starts no others.
func overQuota(t *testing.T, nodes int, stay string) (c *cluster, host, small *member, studies []*agenttest.Study) {
	c = newCluster(t, nodes, 0)
	host, small = c.members[0], c.members[1]
	c.start(host)
	check(small.restart("quota.size=10MB", "quota.stay="+stay))
	author := host.enroll("author")
	for i := range byte(4) {
		studies = append(studies, bulky(author, i, 4e6))
		host.must("/api/v1/bundles", studies[i].Body(""))
		small.completes(studies[i])
	}
	small.storesOnly(studies, 0, 1)
	return c, host, small, studies
}

func (m *member) storesOnly(studies []*agenttest.Study, want ...int) {
	m.c.Helper()
	m.c.until(func() string {
		var got []int
		for i, s := range studies {
			if m.stores(s) {
				got = append(got, i)
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Sprintf("%s stores %v, not %v: %+v", m.name, got, want, m.Storage())
		}
		return ""
	})
}

func (m *member) reaches(other *member, reached bool) {
	m.c.until(func() string {
		if slices.Contains(m.Host().Peers(), other.Host().ID()) != reached {
			return "the link has not changed"
		}
		return ""
	})
}

func TestOverTheQuotaFilesAreFetchedWhenReadAndTheLeastUsedGoes(t *testing.T) {
	c, host, small, studies := overQuota(t, 2, "0s")
	// Nothing but reading a file fetches it.
	c.agree("/api/v1/claims/" + studies[3].Claims[0])
	if page := small.must("/studies/"+studies[3].Hash, nil); strings.Contains(string(page.Body), "on its way") {
		t.Error("the page waits for a file")
	}
	head := httptest.NewRecorder()
	small.Core().Public.ServeHTTP(head, httptest.NewRequest(http.MethodHead, "/api/v1/files/"+studies[3].Files[bulk], nil))
	if head.Header().Get("Content-Length") != "4000000" || small.Storage().Fetches != 0 {
		t.Fatalf("HEAD gives %v, after %+v", head.Header(), small.Storage())
	}

	small.answers(studies[0], http.StatusOK, "")
	var readers sync.WaitGroup
	for range 5 {
		readers.Go(func() {
			if reply := small.get("/api/v1/files/" + studies[2].Files[bulk]); !slices.Equal(reply.Body, studies[2].Content[bulk]) {
				t.Errorf("a reader got %d %s", reply.Status, reply.Str("error"))
			}
		})
	}
	readers.Wait()
	small.storesOnly(studies, 0, 2)
	if s := small.Storage(); s.Fetches != 1 || s.Evictions != 1 || s.Cached != 8e6 || s.Disk > s.Quota {
		t.Fatalf("%+v", s)
	}

	// An open file stays, however long ago it was opened.
	open := must(small.Core().Archive.Open(studies[0].Files[bulk]))
	must(open.Read(make([]byte, 1)))
	small.answers(studies[2], http.StatusOK, "")
	small.answers(studies[3], http.StatusOK, "")
	small.storesOnly(studies, 0, 3)
	check(open.Close())

	small.link(false, host)
	small.reaches(host, false)
	small.answers(studies[1], http.StatusServiceUnavailable, "no member in reach")
	small.storesOnly(studies, 0, 3)
	small.link(true, host)

	// Withdrawn here alone, so the host would still supply it.
	must(node.Withdraw(t.Context(), small.dir, studies[1].Hash, "copyright"))
	small.reaches(host, true)
	small.answers(studies[1], http.StatusNotFound, "")

	check(small.restart())
	small.storesOnly(studies, 0, 2, 3)
	check(small.restart("quota.size=10MB"))
	small.storageIs("trimmed", func(s node.Storage) bool { return s.Evictions == 1 && s.Disk <= s.Quota })
}

func TestReadersCannotTurnTheCacheOver(t *testing.T) {
	_, host, small, studies := overQuota(t, 2, "1h")
	for range 3 {
		small.answers(studies[2], http.StatusOK, "")
		small.answers(studies[3], http.StatusOK, "")
		small.answers(studies[0], http.StatusServiceUnavailable, "no room for it just now; try again, or ask its host, "+host.URL())
	}
	if s := small.Storage(); s.Fetches != 2 || s.Evictions != 2 || s.FetchRefusals != 3 {
		t.Fatalf("%+v", s)
	}
	// A job is not refused.
	f := must(small.Core().Rounds.Public.Open(studies[0].Files[bulk]))
	defer f.Close()
	must(f.Read(make([]byte, 1)))
	small.storesOnly(studies, 0, 2, 3)
}

func TestAHostKeepsItsOwnAndWhatItInherits(t *testing.T) {
	c, host, small, studies := overQuota(t, 3, "0s")
	author := small.enroll("local")
	for i := range byte(3) {
		studies = append(studies, bulky(author, 10+i, 4e6))
		small.must("/api/v1/bundles", studies[4+i].Body(""))
	}
	// With the host away, the cached copies may be the last.
	host.stop()
	check(small.restart("quota.size=10MB"))
	small.storageIs("counted", func(s node.Storage) bool { return s.Cached == 8e6 })
	small.answers(studies[2], http.StatusServiceUnavailable, "no member in reach")
	small.storesOnly(studies, 0, 1, 4, 5, 6)
	c.start(host)
	small.storesOnly(studies, 4, 5, 6)
	small.answers(studies[0], http.StatusServiceUnavailable, "larger than this node's cache")

	// A retired member is no peer, so its heir must get its files from a third.
	third := c.members[2]
	c.start(third)
	for _, s := range studies {
		third.completes(s)
	}
	c.settle()
	host.link(false, small, third)
	third.stop()
	head, leaving := host.Core().Ledger.Own().Head(), &c.net.Federation.Members[0]
	leaving.Until, leaving.Successor = &federation.Until{Size: head.Size, Root: head.Root}, small.name
	check(os.WriteFile(filepath.Join(c.net.Dir, "federation.toml"), []byte(c.net.Federation.TOML()), 0o600))
	check(small.Reload())
	small.storageIs("missing files", func(s node.Storage) bool { return s.Missing == 4 })
	c.start(third)
	small.storageIs("whole", func(s node.Storage) bool { return s.Missing == 0 })
	small.storesOnly(studies, 0, 1, 2, 3, 4, 5, 6)
}

func TestFlagsAreTheSameUnderAQuotaOrSaidToBeUnavailable(t *testing.T) {
	c, host, small, _ := overQuota(t, 2, "0s")
	study := host.enroll("tabler").Study("notes", "The rows repeat.").With("data/rows.csv", "a,b,c\n"+strings.Repeat("1234567,2345678,"+strings.Repeat("x", 200)+"\n", 10_000))
	host.must("/api/v1/bundles", study.Body(""))
	small.completes(study)
	small.link(false, host)
	small.reaches(host, false)
	path := "/api/v1/claims/" + study.Claims[0]
	if claim := small.must(path, nil); claim.Object["integrity"] != nil || !strings.Contains(claim.Str("integrity_unavailable"), "no member in reach") {
		t.Fatalf("the flags are %v, and %q", claim.Object["integrity"], claim.Object["integrity_unavailable"])
	}
	if page := small.must("/studies/"+study.Hash, nil); !strings.Contains(string(page.Body), "Not available here") {
		t.Error("the page does not say why it has no flags")
	}
	small.link(true, host)
	if flags := c.agree(path).Obj("integrity"); len(flags.List("data")) == 0 || small.Storage().Fetches != 1 {
		t.Fatalf("the flags are %v, after %+v", flags, small.Storage())
	}
}

func TestAWithdrawalOvertakesAFetchOnDemand(t *testing.T) {
	c, host, small, studies := overQuota(t, 2, "0s")
	c.settle()
	archive, began := small.Core().Archive, make(chan struct{})
	fetch := archive.Fetch
	archive.Fetch = func(ctx context.Context, likely string, maxSize int64, digests ...string) error {
		close(began)
		<-ctx.Done() // and its last block lands all the same
		return fetch(t.Context(), likely, maxSize, digests...)
	}
	read := make(chan agenttest.Reply)
	go func() { read <- small.get("/api/v1/files/" + studies[3].Files[bulk]) }()
	<-began
	must(node.Withdraw(t.Context(), small.dir, studies[3].Hash, "copyright"))
	<-read
	c.until(func() string { return strings.Join(must(archive.Custody.Owners(studies[3].Files[bulk])), " ") })
	if small.answers(studies[3], http.StatusNotFound, ""); small.stores(studies[3]) || small.Storage().Fetches != 1 || !host.stores(studies[3]) {
		t.Fatalf("%+v", small.Storage())
	}
}

func TestChallengesAndTheirEvidenceUnderAQuota(t *testing.T) {
	c, host, small, studies := overQuota(t, 2, "0s")
	challenge := func(at *member, s *agenttest.Study, letter string) (report string) {
		report = strings.Repeat(letter+" is wrong.\n", 150_000)
		challenger := at.enroll("challenger " + letter)
		at.fund(challenger)
		at.must("/api/v1/challenges", challenger.Challenge(s.Claims[0], "reproduction", report))
		return report
	}
	theirs := challenge(host, studies[0], "A")
	c.until(func() string { return small.get("/api/v1/files/" + wire.DigestBytes([]byte(theirs))).Str("error") })
	if s := small.Storage(); s.Fetches != 1 {
		t.Fatalf("the evidence was not spared: %+v", s)
	}
	ours := challenge(small, studies[3], "B") // of a bundle whose file it lacks
	for _, s := range slices.Backward(studies) {
		small.answers(s, http.StatusOK, "")
	}
	if has := small.Core().Archive.Public.Has; !has(wire.DigestBytes([]byte(ours))) || has(wire.DigestBytes([]byte(theirs))) {
		t.Fatalf("it must keep its own evidence alone: %+v", small.Storage())
	}
	c.agree("/api/v1/claims/" + studies[0].Claims[0])
}
