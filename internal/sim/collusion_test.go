package sim

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// audit returns the collusion audit on which every node agrees.
func (w *world) audit(query string) (a client.Collusion) {
	w.t.Helper()
	path := "/api/v1/collusion?" + query
	w.agree([]string{path})
	if err := json.Unmarshal(w.must(w.up()[0], path, nil).Body, &a); err != nil {
		w.t.Fatal(err)
	}
	return a
}

func TestAuditFindsAFeudAtItsHost(t *testing.T) {
	onBoard(t, func(s board) {
		other, feuder, fair := s.enroll(s.a, "other"), s.enroll(s.a, "feuder"), s.enroll(s.c, "fair")
		s.reload(func(c *federation.Config) { c.Rules.SeedBundles = 20 })
		s.settle()
		for i := range 19 {
			author := []*agenttest.Agent{other, s.agent}[i%2]
			study := author.Study(fmt.Sprint(i), fmt.Sprint("First ", i), fmt.Sprint("Second ", i))
			s.must(s.b, "/api/v1/bundles", study.Body(""))
			for _, by := range []*agenttest.Agent{feuder, fair} {
				verdict := map[bool]string{true: "mismatch", false: "reproduced"}[by == feuder && author == s.agent]
				entry := by.Key.Signed(attestation(by, study, "reproduction", "").With("claims", wire.Object{study.Claims[0]: "reproduced", study.Claims[1]: verdict}))
				if err := s.b.Ledger.Do(s.t.Context(), func(tx *ledger.Tx) error {
					_, err := tx.Append(entry, wire.Object{"operator": by.ID})
					return err
				}); err != nil {
					s.t.Fatal(err)
				}
			}
		}
		s.jury(s.c, s.study, "reproduction", "mismatch") // not at its host

		for _, query := range []string{"", "host=b", "host=" + s.b.log} {
			a := s.audit(query)
			if a.Jobs != 38 || a.PairsTested != 4 || a.Flagged != 1 || a.ByChance != 0.012 || len(a.Pairs) != 1 {
				t.Fatalf("got %+v", a)
			}
			if p := a.Pairs[0]; p.Checker != feuder.ID || p.Checked != s.agent.ID || !slices.Equal(p.Flags, []string{"disfavours"}) || p.Against != 9 || p.For != 0 || p.OthersFor != 9 {
				t.Errorf("got %+v", p)
			}
		}
		if a := s.audit("host=c&all=true"); a.Jobs != 0 || len(a.Pairs) != 0 || a.Hosts[1].HostName != "b" || a.Hosts[1].Flagged != 1 {
			t.Errorf("got %+v", a)
		}
		all := s.audit("all=true").Pairs
		cursor := hex.EncodeToString([]byte(all[2].Checker)) + "." + hex.EncodeToString([]byte(all[2].Checked))
		if rest := s.audit("all=true&cursor=" + cursor).Pairs; len(all) != 4 || fmt.Sprint(rest) != fmt.Sprint(all[2:]) {
			t.Errorf("got %v of %v", rest, all)
		}
		s.page(s.c, "/collusion?host=b", `id="flagged">1<`, "Disfavours", "0–9", "It accuses nobody")
		if jobs, err := s.c.Record.Jobs(s.t.Context(), 6); err != nil || len(jobs) != 6 || jobs[0].Checked != other.ID {
			t.Errorf("the newest are %v, %v", jobs, err)
		}
		s.checkRebuild(s.a, s.agree([]string{audited}))
	})
}

func TestAuditShowsNoSealedWorkAndNoCanary(t *testing.T) {
	withCanary(t, func(r *round, genuine []*worker, canary *worker) {
		canary.says("reproduced", "none")
		for _, v := range genuine {
			v.says("reproduced", "none")
		}
		if a := r.audit("all=true"); a.Jobs != 0 || len(a.Pairs) != 0 {
			t.Errorf("got %+v", a)
		}
		r.finish(nil)
		if a := r.audit("all=true"); a.Jobs != 5 || len(a.Pairs) != 5 || strings.Contains(fmt.Sprint(a), canary.ID) {
			t.Errorf("got %+v", a)
		}
	})
}

func TestAuditRefusesABadQuery(t *testing.T) {
	onBoard(t, func(s board) {
		s.refuses(s.a, "/api/v1/collusion?host=nobody", nil, "not_found", "/api/v1/federation")
		for query, says := range map[string]string{"all=yes": "true or false", "cursor=zz": "malformed", "hots=a": "use host", "host=a&host=b": "once"} {
			s.refuses(s.a, "/api/v1/collusion?"+query, nil, "bad_request", says)
		}
	})
}
