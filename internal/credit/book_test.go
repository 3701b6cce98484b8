package credit

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestSourcesMintOnlyOnTheirConditions(t *testing.T) {
	type act = func(Book, Standing) error
	seed := func(name string) act { return func(b Book, s Standing) error { return b.OpenSeeded(name, s, 9) } }
	weekly := func(name string) act { return func(b Book, s Standing) error { return b.OpenWeekly(name, s, 9) } }
	correct := func(name string, price int64, prompted bool) act {
		return func(b Book, s Standing) error { return b.OpenCorrection(name, s, price, "old", prompted) }
	}
	qualify := func(level int) act { return func(b Book, s Standing) error { return b.Qualify(s, level) } }
	grant := func(amount int64) act {
		return func(b Book, s Standing) error { return b.Grant(s.Operator, "invoice", amount) }
	}
	release := func(jobs int) act { return func(b Book, s Standing) error { return b.Release(s.Operator, jobs) } }
	panel := func(b Book, s Standing) error { return b.PayPanel(s.Operator, "job") }
	seeds := func(count int) (all []act) {
		for i := range count {
			all = append(all, seed(fmt.Sprint(i)))
		}
		return all
	}
	for name, c := range map[string]struct {
		earlier  []act
		wait     time.Duration
		standing func(*Standing)
		act      act
		code     wire.Code
		source   Source
		minted   int64
		gained   int64 // by the balance, which starts at 8
	}{
		"the tenth seeded bundle":  {earlier: seeds(9), act: seed("x"), source: SourceSeed, minted: 9},
		"the eleventh":             {earlier: seeds(10), act: seed("x"), code: wire.CodeNoCredit},
		"seeded, uninvited":        {standing: func(s *Standing) { s.Invited = false }, act: seed("x"), code: wire.CodeNoCredit},
		"seeded, in debt":          {standing: func(s *Standing) { s.Balance = -1 }, act: seed("x"), code: wire.CodeNoCredit},
		"seeded twice":             {earlier: seeds(1), act: seed("0"), code: wire.CodeConflict},
		"weekly":                   {act: weekly("x"), source: SourceWeekly, minted: 9},
		"weekly, able to pay":      {standing: func(s *Standing) { s.Balance = 9 }, act: weekly("x"), code: wire.CodeConflict},
		"weekly, in debt":          {standing: func(s *Standing) { s.Balance = -1 }, act: weekly("x"), code: wire.CodeNoCredit},
		"weekly, one job":          {standing: func(s *Standing) { s.RecentJobs = 1 }, act: weekly("x"), code: wire.CodeNoCredit},
		"weekly, elsewhere":        {standing: func(s *Standing) { s.Minter = false }, act: weekly("x"), code: wire.CodeWrongNode},
		"weekly, too soon":         {earlier: []act{weekly("x")}, wait: week - time.Millisecond, act: weekly("y"), code: wire.CodeNoCredit},
		"weekly, a week on":        {earlier: []act{weekly("x")}, wait: week, act: weekly("y"), source: SourceWeekly, minted: 9},
		"weekly, a colleague":      {earlier: []act{weekly("x")}, standing: func(s *Standing) { s.Operator = bob.ID }, act: weekly("y"), code: wire.CodeNoCredit},
		"weekly, another org":      {earlier: []act{weekly("x")}, standing: func(s *Standing) { s.Organization = "other" }, act: weekly("y"), source: SourceWeekly, minted: 9},
		"a prompted correction":    {act: correct("x", 15, true), source: SourceCorrection, minted: 7, gained: -8},
		"its half is too much":     {act: correct("x", 17, true), code: wire.CodeNoCredit},
		"an unprompted one":        {act: correct("x", 6, false), gained: -6},
		"a second of one bundle":   {earlier: []act{correct("x", 2, true)}, act: correct("y", 6, true), gained: -6},
		"level 1":                  {act: qualify(1), source: SourceQualification, minted: 2, gained: 2},
		"level 2":                  {earlier: []act{qualify(1)}, act: qualify(2), source: SourceQualification, minted: 3, gained: 3},
		"level 3":                  {act: qualify(3), source: SourceQualification, minted: 5, gained: 5},
		"level 4":                  {act: qualify(4), code: wire.CodeInternal},
		"a colleague's pass":       {earlier: []act{qualify(1)}, standing: func(s *Standing) { s.Operator = bob.ID }, act: qualify(1)},
		"a pass elsewhere":         {standing: func(s *Standing) { s.Minter = false }, act: qualify(1), code: wire.CodeWrongNode},
		"a canary":                 {act: func(b Book, s Standing) error { return b.PayCanary(s.Operator, "job", 4) }, source: SourceCanary, minted: 4, gained: 4},
		"an idea screen":           {act: func(b Book, s Standing) error { return b.PayIdeaScreen(s.Operator, "job") }, source: SourceIdeaScreen, minted: 1, gained: 1},
		"a panel":                  {act: panel, source: SourcePanel, minted: 2, gained: 2},
		"a panel again":            {earlier: []act{panel}, act: panel},
		"a grant":                  {act: grant(50), source: SourceGrant, minted: 50},
		"a grant again":            {earlier: []act{grant(50)}, act: grant(50)},
		"a reference used again":   {earlier: []act{grant(50)}, act: grant(51), code: wire.CodeConflict},
		"a negative grant":         {act: grant(-1), code: wire.CodeBadRequest},
		"too large a grant":        {act: grant(MaxAmount + 1), code: wire.CodeBadRequest},
		"a grant after one job":    {earlier: []act{grant(50)}, act: release(1)},
		"a grant after two":        {earlier: []act{grant(50)}, act: release(2), gained: 50},
		"spending what is held":    {earlier: []act{grant(50)}, act: func(b Book, s Standing) error { return b.Open("x", s.Operator, 9) }, code: wire.CodeNoCredit},
		"a charge goes below zero": {act: func(b Book, s Standing) error { return b.Charge("x", s.Operator, 9) }, gained: -9},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 0)
			n, s := w.nodes[0], Standing{Operator: alice.ID, Organization: "org", Invited: true, Minter: true, Balance: 8, RecentJobs: 2}
			n.earn(alice.ID, 8)
			for _, act := range c.earlier {
				w.ok(n.change(func(b Book) error { return act(b, s) }))
			}
			if w.now = w.now.Add(c.wait); c.standing != nil {
				c.standing(&s)
			}
			want, balance, rows := w.audit().BySource, n.balance(s.Operator), dump(n.disk)
			// The change commits even after a refusal, which must have written nothing.
			var err error
			w.ok(n.change(func(b Book) error { err = c.act(b, s); return nil }))
			if w.refused(c.code, err); err != nil && !maps.Equal(rows, dump(n.disk)) {
				t.Error("the refusal changed the book")
			}
			if c.minted != 0 {
				want[c.source] += c.minted
			}
			if got := w.audit().BySource; !maps.Equal(got, want) {
				t.Errorf("minted %v, want %v", got, want)
			}
			n.has(s.Operator, balance+c.gained)
		})
	}
}

func dump(store kv.Store) map[string]string {
	rows := map[string]string{}
	_ = store.Scan(prefix, "", func(key string, value []byte) bool { rows[key] = string(value); return true })
	return rows
}

func TestEscrowPaysOnceAndRefundsOnlyThePayersShare(t *testing.T) {
	w := newWorld(t, 1, 0)
	n := w.nodes[0]
	n.earn(alice.ID, 6)
	w.ok(n.change(func(b Book) error { return b.OpenCorrection("sealed", Standing{Operator: alice.ID}, 11, "old", true) }))
	for range 2 {
		w.ok(n.change(func(b Book) error { return b.Pay("sealed", bob.ID, "job", 3) }))
		w.ok(n.change(func(b Book) error { return b.Burn(bob.ID, "job", MissedCanary) }))
	}
	n.has(bob.ID, -17)
	w.refused(wire.CodeInternal, n.change(func(b Book) error { return b.Pay("sealed", bob.ID, "another", 9) }))
	for range 3 { // each alone would round down to nothing
		w.ok(n.change(func(b Book) error { return b.Refund("sealed", 1) }))
	}
	n.has(alice.ID, 1)
	for range 2 {
		w.ok(n.change(func(b Book) error { return b.Close("sealed") }))
	}
	n.has(alice.ID, 4) // 6/11 of 8
	if totals := w.audit(); totals.Escrow != 0 || totals.Burned != 24 {
		t.Errorf("%+v", totals)
	}
	w.refused(wire.CodeInternal, n.change(func(b Book) error { return b.Pay("sealed", bob.ID, "late", 1) }))

	canary, paid := must(get[client.Movement](n.disk, movementRow(alice.ID, 1))), must(get[client.Movement](n.disk, movementRow(bob.ID, 1)))
	if canary.For, canary.Amount, canary.Balance = "job", 3, 3; canary != paid || strings.Contains(fmt.Sprint(paid), "sealed") {
		t.Errorf("a payee can tell %+v from %+v, or see the escrow", canary, paid)
	}
}

func TestAuditFindsADamagedBook(t *testing.T) {
	for row, value := range map[string]string{
		rowAccount + alice.ID: `{"balance":6,"movements":1}`, rowSupply + burned: "1", rowEscrow + "x": `{"left":1}`,
		rowLine + "peer": `{"sent":1}`, movementRow(alice.ID, 1): "{",
	} {
		w := newWorld(t, 1, 0)
		w.nodes[0].earn(alice.ID, 5)
		w.ok(w.nodes[0].disk.Commit(map[string][]byte{row: []byte(value)}))
		if _, err := Audit(w.stores()); err == nil {
			t.Errorf("%q may be %s", row, value)
		}
	}
}

func TestPay(t *testing.T) {
	for _, c := range []struct {
		jobs       []Job
		minutes    float64
		rate, want int64
	}{
		{[]Job{Screen, CitationCheck, DuplicateCheck, ReplicationMatch, ImportanceRating, AddendumScreen, IdeaScreen}, 600, 10, 1},
		{[]Job{MethodsReview, DomainReview, AdversarialReview, ChallengeReview, HazardReview}, 600, 10, 2},
		{[]Job{Reproduction, ProofCheck}, 0.01, 1, 1},
		{[]Job{Reproduction, ProofCheck}, 60, 1, 1},
		{[]Job{Reproduction, ProofCheck}, 60.5, 1, 2},
		{[]Job{Reproduction, ProofCheck}, 20, 3, 1},
		{[]Job{Reproduction, ProofCheck}, 90, 3, 5},
		{[]Job{Reproduction, ProofCheck}, 10080, 10, 1680},
		{[]Job{Replication}, 150, 10, 3},
		{[]Job{"gardening"}, 60, 1, 0},
	} {
		for _, job := range c.jobs {
			if got := job.Pay(c.minutes, c.rate); got != c.want {
				t.Errorf("%s of %v minutes at %d pays %d, want %d", job, c.minutes, c.rate, got, c.want)
			}
		}
	}
}

func TestRate(t *testing.T) {
	for _, c := range [][3]float64{{0, 0, 1}, {60, 0, 1}, {61, 0, 2}, {500, 500, 1}, {501, 500, 2}, {4500, 500, 9}, {4501, 500, 10}, {1e9, 0, 10}} {
		if got := Rate(c[0], c[1]); got != int64(c[2]) {
			t.Errorf("%v waiting and %v cleared give %d, want %v", c[0], c[1], got, c[2])
		}
	}
}

func TestPrepayment(t *testing.T) {
	reviews := Quote{{MethodsReview, 1, 2}, {DomainReview, 1, 2}, {AdversarialReview, 1, 2}}
	if got, want := Prepayment(Work{Minutes: 90, Computed: true}, 2), append(Quote{{Reproduction, 3, 3}}, reviews...); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for work, want := range map[Work]int64{
		{Minutes: 1}:                     2 + 6,
		{Minutes: 1, Computed: true}:     3 + 6,
		{Minutes: 1440, Computed: true}:  3*48 + 6,
		{Minutes: 1441, Computed: true}:  3*49 + 2 + 6,
		{Minutes: 90, Proofs: true}:      8 + 2*3,
		{Minutes: 1, Cites: true}:        8 + 2,
		{Minutes: 1, Candidates: true}:   8 + 1,
		{Minutes: 1, Replicates: true}:   8 + 2,
		{Minutes: 1, Rated: true}:        8 + 4,
		{Minutes: 1, MeasuredHours: 4.5}: 8 + 2*5,
	} {
		if got := Prepayment(work, 2).Total(); got != want {
			t.Errorf("%+v costs %d, want %d", work, got, want)
		}
	}
	if got := [3]int64{Appeal(5, 90, 2).Total(), Challenge().Total(), Addendum().Total()}; got != [3]int64{15, 6, 2} {
		t.Errorf("an appeal, a challenge and an addendum cost %v", got)
	}
}
