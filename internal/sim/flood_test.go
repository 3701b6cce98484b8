package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// Each challenge has its claim watch one more subject, its panel. Two logs' worth are more
// than the index watches for one claim.
func TestAFloodedClaimIsExaminedByTheClock(t *testing.T) {
	t.Parallel()
	const batch = 256 // entries in one commit
	simulate(t, 0, 1, func(w *world) {
		w.start(w.machines...)
		a, none := w.machines[0], wire.Digest(wire.Object{})
		s := scene{world: w, a: a, study: w.enroll(a, "author").Study("data", "A flooded claim")}
		s.must(a, "/api/v1/bundles", s.study.Body(saltA))
		challenge := func(by *agenttest.Agent) (entry, leaf wire.Object) {
			entry = wire.Object{"type": "challenge", "challenger": by.ID, "claim": s.study.Claims[0], "ground": "data", "evidence": none}
			return by.Key.Signed(entry), wire.Object{"operator": by.ID}
		}

		// No operator has two homes to choose from, or the claim would watch the logs for
		// receipts, and be examined at every cross-log.
		puppet := agenttest.New("puppet")
		s.rogue.Claim(puppet)
		flood := slices.Repeat([]tlog.Entry{s.rogue.Entry(challenge(puppet))}, batch)
		entry, leaf := challenge(s.enroll(a, "flooder"))
		var own []rules.Ref
		for range record.MaxFacts / batch {
			s.rogue.Raw(flood...)
			err := a.Ledger.Do(t.Context(), func(tx *ledger.Tx) error {
				for range batch {
					index, err := tx.Append(entry, leaf)
					if own = append(own, rules.Ref{Log: a.log, Index: index}); err != nil {
						return err
					}
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		s.settle()
		s.finds("status=contested", s.study.Claims[0])

		// The subjects that sort last go unwatched.
		last := slices.MaxFunc(own, func(a, b rules.Ref) int { return strings.Compare(wire.Digest(a.Place()), wire.Digest(b.Place())) })
		for _, name := range []string{"one", "two"} {
			reviewer := s.enroll(a, name)
			s.log(a, reviewer, wire.Object{
				"type": "challenge_review", "reviewer": reviewer.ID, "challenge": float64(last.Index), "bundle": s.study.Hash, "verdict": "upheld", "evidence": none,
			})
		}
		s.pass(time.Second)
		if statuses := s.must(a, "/api/v1/claims/"+s.study.Claims[0], nil).Strs("statuses"); !slices.Contains(statuses, "refuted") {
			t.Fatalf("it is %v", statuses)
		}
		s.finds("status=refuted") // which shows that the panel was not watched
		s.stop(a)
		a.skew.Store(int64(time.Hour))
		s.start(a)
		s.pass(time.Second)
		s.finds("status=refuted", s.study.Claims[0])
	})
}
