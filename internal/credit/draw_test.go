package credit

import (
	"errors"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

func (n *node) bring(operator string, price int64) error {
	_, err := n.draw(n.w.t.Context(), operator, price)
	return err
}

func TestDrawTakesOnlyWhatIsShortAndCovered(t *testing.T) {
	for name, c := range map[string]struct {
		start [3]int64
		line  int64
		code  wire.Code
		end   [3]int64
	}{
		"enough here":      {[3]int64{9, 5, 5}, 100, "", [3]int64{9, 5, 5}},
		"from two books":   {[3]int64{1, 5, 5}, 100, "", [3]int64{9, 0, 2}},
		"a debt here":      {[3]int64{-2, 20, 0}, 100, "", [3]int64{9, 9, 0}},
		"too little":       {[3]int64{1, 4, 3}, 100, wire.CodeNoCredit, [3]int64{1, 4, 3}},
		"a debt elsewhere": {[3]int64{9, 5, -6}, 100, wire.CodeNoCredit, [3]int64{9, 5, -6}},
		"round a line":     {[3]int64{0, 9, 9}, 5, "", [3]int64{9, 4, 5}},
		"no line":          {[3]int64{0, 9, 9}, 0, wire.CodeNoCredit, [3]int64{0, 9, 9}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 3, c.line)
			for i, n := range w.nodes {
				n.earn(alice.ID, 100+c.start[i])
				w.ok(n.change(func(b Book) error { return b.Burn(alice.ID, "job", 100) }))
			}
			host := w.nodes[0]
			w.refused(c.code, host.bring(alice.ID, 9))
			for i, n := range w.nodes {
				n.has(alice.ID, c.end[i])
			}
		})
	}
}

func TestOnlyADebtorIsNamedToOtherBooks(t *testing.T) {
	w := newWorld(t, 2, 100)
	a, b := w.nodes[0], w.nodes[1]
	a.earn(alice.ID, 10)
	asked, reachable := 0, true
	w.carry = func(m message) ([]byte, error) {
		if asked++; !reachable {
			return nil, errors.New("lost")
		}
		return w.deliver(m), nil
	}
	if w.ok(a.prepay("one", alice.ID, 1, nil)); asked > 0 {
		t.Error("a book that could pay asked another")
	}
	w.ok(b.change(func(book Book) error { return book.Burn(alice.ID, "job", 20) }))
	w.ok(b.flush(t.Context()))
	w.refused(wire.CodeNoCredit, a.prepay("two", alice.ID, 1, &Author{Invited: true}))
	reachable = false
	w.refused(wire.CodeUnavailable, a.prepay("two", alice.ID, 1, nil))
	reachable = true
	b.earn(alice.ID, 20)
	w.ok(b.flush(t.Context()))
	reachable = false
	w.ok(a.prepay("two", alice.ID, 1, nil))
}

func TestOneHomeCountsAnOrganizationsWeeks(t *testing.T) {
	w := newWorld(t, 3, 100)
	a, b, c := w.nodes[0], w.nodes[1], w.nodes[2]
	a.work()
	c.work()
	b.disk.left = 1 // after the home has counted the week
	if b.prepay("one", alice.ID, 9, w.author()) == nil {
		t.Fatal("it did not crash")
	}
	b.restart()
	w.refused(wire.CodeNoCredit, c.prepay("one", alice.ID, 9, w.author()))
	w.ok(b.prepay("one", alice.ID, 9, w.author()))
	w.refused(wire.CodeNoCredit, a.prepay("two", bob.ID, 9, w.author()))
	if minted := w.audit().BySource[SourceWeekly]; minted != 9 {
		t.Errorf("minted %d", minted)
	}
}

func TestARepeatedDrawMovesNothingMore(t *testing.T) {
	w := newWorld(t, 3, 100)
	a, b := w.nodes[0], w.nodes[1]
	b.earn(alice.ID, 50)
	draw := func(total float64) error {
		_, err := ask[wire.Object](t.Context(), a.Bank, b.own, serviceDraws, wire.Object{"operator": alice.ID, "total": total})
		return err
	}
	w.refused(wire.CodeBadRequest, draw(-5))
	b.has(alice.ID, 50)
	for _, total := range []float64{5, 5, 3} {
		w.ok(draw(total))
	}
	b.has(alice.ID, 45)
	// The replies were dropped, and the next question brings the transfer with it.
	if s := must(a.Bank.balance(t.Context(), alice.ID)); s.Balance != 50 || s.Books[0].Balance != 5 || len(s.Books[1].Movements) > 0 {
		t.Errorf("%+v", s)
	}
}

func TestTheLineCapsWhatAPeerCanClaimToHaveSent(t *testing.T) {
	w := newWorld(t, 3, 10)
	a, b, c := w.nodes[0], w.nodes[1], w.nodes[2]
	b.line = 1000
	b.earn(alice.ID, 15)
	w.refused(wire.CodeNoCredit, a.bring(alice.ID, 15))
	a.has(alice.ID, 10)
	if b.flush(t.Context()) == nil || w.audit().InFlight != 5 {
		t.Fatalf("%+v", w.audit())
	}
	total := must(b.total(t.Context(), a.own, alice.ID))
	for _, wrong := range []struct {
		from, to *node
		total    wire.Object
	}{{b, a, total.With("total", 16.0)}, {c, a, total}, {b, c, total}} {
		_, err := wrong.to.receive(t.Context(), wrong.from.own, wrong.total)
		w.refused(wire.CodeBadSignature, err)
	}
	// Credit that flows back makes room.
	a.earn(bob.ID, 5)
	w.ok(b.bring(bob.ID, 5))
	w.ok(b.flush(t.Context()))
	a.has(alice.ID, 15)
}

func TestGrantsCanBeDrawnAfterTwoJobs(t *testing.T) {
	w := newWorld(t, 2, 100)
	a, b := w.nodes[0], w.nodes[1]
	must(b.Grant(t.Context(), alice.ID, "invoice", 9))
	a.work()
	w.refused(wire.CodeNoCredit, a.bring(alice.ID, 9))
	b.work()
	w.ok(a.bring(alice.ID, 9))
	a.has(alice.ID, 9)
}

func TestStatementPagesEachBookAndNamesTheUnreached(t *testing.T) {
	w := newWorld(t, 3, 0)
	a, b, c := w.nodes[0], w.nodes[1], w.nodes[2]
	for range pageSize + 1 {
		b.earn(alice.ID, 2)
	}
	a.earn(alice.ID, 1)
	c.earn(alice.ID, 1000)
	w.carry = func(m message) ([]byte, error) {
		if m.to == c.own {
			return nil, errors.New("lost")
		}
		return w.deliver(m), nil
	}
	s := must(a.Statement(t.Context(), a.call("statement_request", alice.ID, "before", wire.Object{})))
	if book := s.Books[1]; s.Balance != 203 || len(s.Unreached) != 1 || s.Unreached[0].Name != "c" ||
		s.Books[0].More || !book.More || len(book.Movements) != pageSize || book.Movements[0].Balance != 202 {
		t.Fatalf("%+v", s)
	}
	call := a.call("statement_request", alice.ID, "before", wire.Object{a.own: 1.0, b.own: 2.0})
	s = must(a.Statement(t.Context(), call))
	if book := s.Books[1]; len(s.Books[0].Movements) > 0 || book.More || len(book.Movements) != 1 || book.Movements[0].Number != 1 {
		t.Fatalf("%+v", s)
	}

	a.restart()
	_, err := a.Statement(t.Context(), call)
	w.refused(wire.CodeStale, err)
	_, err = ask[page](t.Context(), b.Bank, a.own, serviceStatements, call)
	w.refused(wire.CodeWrongNode, err)

	use := func() error {
		call := a.call("statement_request", bob.ID, "before", wire.Object{})
		return a.change(func(book Book) error { return book.useCall(call.Obj("entry"), freshness) })
	}
	for range maxStatements {
		w.ok(use())
	}
	w.refused(wire.CodeRateLimited, use())
	w.now = w.now.Add(2 * freshness)
	w.ok(use())
}
