package credit

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestSourcesMintOnlyOnTheirConditions(t *testing.T) {
	type act = func(*node) error
	change := func(fn func(Book) error) act { return func(n *node) error { return n.change(fn) } }
	bundle := func(name string, price int64, shape func(*Author)) act {
		return func(n *node) error {
			author := n.w.author()
			shape(author)
			return n.prepay(name, alice.ID, price, author)
		}
	}
	seed := func(name string) act { return bundle(name, 9, func(a *Author) { a.Invited = true }) }
	plain := func(name string, price int64) act { return bundle(name, price, func(*Author) {}) }
	correct := func(name string, price int64) act { return bundle(name, price, func(a *Author) { a.Corrects = "old" }) }
	qualify := func(operator string, level int) act {
		return change(func(b Book) error { return b.Qualify(operator, "org", level) })
	}
	grant := func(amount int64) act {
		return change(func(b Book) error { return b.Grant(alice.ID, "invoice", amount) })
	}
	job, otherJob := change(func(b Book) error { return b.Worked("org") }), change(func(b Book) error { return b.Worked("other") })
	debt := change(func(b Book) error { return b.Burn(alice.ID, "job", 9) })
	panel := change(func(b Book) error { return b.Reward(SourcePanel, alice.ID, "job", 2) })
	look := func(n *node) error { _, err := n.account(t.Context(), alice.ID); return err }
	seeds := func(count int) (all []act) {
		for i := range count {
			all = append(all, seed(fmt.Sprint(i)))
		}
		return all
	}
	for name, c := range map[string]struct {
		earlier []act
		wait    time.Duration
		act     act
		code    wire.Code
		source  Source
		minted  int64
		gained  int64 // by the balance, which starts at 8
	}{
		"the tenth seeded bundle": {earlier: seeds(9), act: seed("x"), source: SourceSeed, minted: 9},
		"the eleventh":            {earlier: seeds(10), act: seed("x"), code: wire.CodeNoCredit},
		"uninvited":               {act: plain("x", 9), code: wire.CodeNoCredit},
		"seeded, in debt":         {earlier: []act{debt}, act: seed("x"), code: wire.CodeNoCredit},
		"seeded twice":            {earlier: seeds(1), act: seed("0"), code: wire.CodeConflict},
		"weekly":                  {earlier: []act{job, job}, wait: recent, act: plain("x", MaxWeekly), source: SourceWeekly, minted: MaxWeekly},
		"weekly, able to pay":     {earlier: []act{job, job}, act: plain("x", 8), gained: -8},
		"weekly, in debt":         {earlier: []act{job, job, debt}, act: plain("x", 9), code: wire.CodeNoCredit},
		"weekly, one job":         {earlier: []act{job, otherJob}, act: plain("x", 9), code: wire.CodeNoCredit},
		"weekly, old jobs":        {earlier: []act{job, job}, wait: recent + time.Millisecond, act: plain("x", 9), code: wire.CodeNoCredit},
		"weekly, too dear":        {earlier: []act{job, job}, act: plain("x", MaxWeekly+1), code: wire.CodeNoCredit},
		"weekly, too soon":        {earlier: []act{job, job, plain("x", 9)}, wait: week - time.Millisecond, act: plain("y", 9), code: wire.CodeNoCredit},
		"weekly, a week on":       {earlier: []act{job, job, plain("x", 9)}, wait: week, act: plain("y", 9), source: SourceWeekly, minted: 9},
		"weekly, a colleague":     {earlier: []act{job, job, plain("x", 9)}, act: func(n *node) error { return n.prepay("y", bob.ID, 9, n.w.author()) }, code: wire.CodeNoCredit},
		"weekly, another org": {
			earlier: []act{job, job, otherJob, otherJob, plain("x", 9)}, act: bundle("y", 9, func(a *Author) { a.Organization = "other" }), source: SourceWeekly, minted: 9,
		},
		"weekly, for no bundle":    {earlier: []act{job, job}, act: func(n *node) error { return n.prepay("x", alice.ID, 9, nil) }, code: wire.CodeNoCredit},
		"a prompted correction":    {act: correct("x", 15), source: SourceCorrection, minted: 7, gained: -8},
		"its half is too much":     {act: correct("x", 17), code: wire.CodeNoCredit},
		"a second of one bundle":   {earlier: []act{correct("x", 2)}, act: correct("y", 6), gained: -6},
		"level 1":                  {act: qualify(alice.ID, 1), source: SourceQualification, minted: 2, gained: 2},
		"level 2":                  {earlier: []act{qualify(alice.ID, 1)}, act: qualify(alice.ID, 2), source: SourceQualification, minted: 3, gained: 3},
		"level 3":                  {act: qualify(alice.ID, 3), source: SourceQualification, minted: 5, gained: 5},
		"level 4":                  {act: qualify(alice.ID, 4), code: wire.CodeInternal},
		"a colleague's pass":       {earlier: []act{qualify(bob.ID, 1)}, act: qualify(alice.ID, 1)},
		"a panel":                  {act: panel, source: SourcePanel, minted: 2, gained: 2},
		"a panel again":            {earlier: []act{panel}, act: panel},
		"a grant":                  {act: grant(50), source: SourceGrant, minted: 50},
		"a grant again":            {earlier: []act{grant(50)}, act: grant(50)},
		"a reference used again":   {earlier: []act{grant(50)}, act: grant(51), code: wire.CodeConflict},
		"a negative grant":         {act: grant(-1), code: wire.CodeBadRequest},
		"too large a grant":        {act: grant(MaxAmount + 1), code: wire.CodeBadRequest},
		"a grant after one job":    {earlier: []act{grant(50), job}, act: look},
		"a grant after two":        {earlier: []act{job, grant(50), job}, wait: 2 * recent, act: look, gained: 50},
		"spending what is held":    {earlier: []act{grant(50)}, act: plain("x", 9), code: wire.CodeNoCredit},
		"a charge goes below zero": {act: change(func(b Book) error { return b.Charge(alice.ID, "x", bob.ID, "job", 9) }), gained: -9},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 0)
			n := w.nodes[0]
			n.earn(alice.ID, 8)
			for _, act := range c.earlier {
				w.ok(act(n))
			}
			w.now = w.now.Add(c.wait)
			want, balance, rows := w.audit().BySource, n.balance(alice.ID), dump(n.disk)
			err := c.act(n)
			if w.refused(c.code, err); err != nil && !maps.Equal(rows, dump(n.disk)) {
				t.Error("the refusal changed the book")
			}
			if c.minted != 0 {
				want[c.source] += c.minted
			}
			if got := w.audit().BySource; !maps.Equal(got, want) {
				t.Errorf("minted %v, want %v", got, want)
			}
			n.has(alice.ID, balance+c.gained)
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
	w.ok(n.prepay("sealed", alice.ID, 11, &Author{Corrects: "old"}))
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

func TestHourly(t *testing.T) {
	for _, c := range [][3]float64{{0.01, 1, 1}, {60, 1, 1}, {60.5, 1, 2}, {20, 3, 1}, {90, 3, 5}, {10080, 10, 1680}} {
		if got := Hourly(c[0], int64(c[1])); got != int64(c[2]) {
			t.Errorf("%v minutes at %v pay %d, want %v", c[0], c[1], got, c[2])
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
