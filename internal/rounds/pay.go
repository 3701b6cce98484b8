package rounds

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
)

// pool names the machines that a round's jobs run on.
func (round *Round) pool() string {
	if round.Needs.GPU {
		return "gpu"
	}
	return "cpu"
}

// weight is how many minutes one of a round's jobs counts for in its pool. It is at most
// an hour, or one bundle that nobody can run would set the price of all.
func (round *Round) weight() float64 { return min(round.Needs.Minutes, 60) }

func cleared(pool string) daily { return daily{what: "minutes cleared", whose: pool} }

// countBacklog keeps a pool's waiting minutes in step with what one round wants.
func countBacklog(tx *ledger.Tx, round *Round, wanted map[string]int) error {
	minutes := float64(wanted["reproduction"]+wanted["proof_check"]+wanted["goal_check"]) * round.weight()
	if minutes == round.Backlog {
		return nil
	}
	backlog, err := backlogOf(tx, round.pool())
	kv.SetJSON(tx, rowBacklog+round.pool(), max(0, backlog+minutes-round.Backlog))
	round.Backlog = minutes
	return err
}

func backlogOf(rows kv.Getter, pool string) (float64, error) {
	minutes, err := kv.GetJSON[float64](rows, rowBacklog+pool)
	if minutes == nil {
		return 0, err
	}
	return *minutes, nil
}

func (r *Rounds) rate(pool string) (int64, error) {
	backlog, err := backlogOf(r.Ledger.State(), pool)
	_, done, doneErr := cleared(pool).read(r.Ledger.State(), r.Ledger.Now())
	return credit.Rate(backlog, done), errors.Join(err, doneErr)
}

// Prices returns what this host now charges and pays.
func (r *Rounds) Prices() (*client.Prices, error) {
	p := &client.Prices{Rates: map[string]int64{}, Pay: map[string]int64{}}
	for kind, pay := range r.Rules().Pay {
		p.Pay[kind] = int64(pay)
	}
	p.Challenge, p.Addendum = rules.PanelSeats*p.Pay["challenge_review"], rules.Quorum*p.Pay["addendum_screen"]
	var errs [3]error
	p.Rates["cpu"], errs[0] = r.rate("cpu")
	p.Rates["gpu"], errs[1] = r.rate("gpu")
	p.SeedBundles, errs[2] = r.Credit.SeedsLeft()
	return p, errors.Join(errs[:]...)
}

// wage returns what a job of a round pays: what was prepaid for it, if anything was.
func (r *Rounds) wage(round *Round, kind string) int64 {
	if line := round.Line(kind); line != nil {
		return line.Each
	}
	return round.tariff(r.Rules(), kind, round.Rate)
}

// prepay has a bill's payer set aside every job that a round may yet have, and makes a
// change to the round with it. For an appeal, that is the reproductions and the reviews.
func (r *Rounds) prepay(ctx context.Context, round *Round, bill credit.Bill, fn func(*ledger.Tx) error) (err error) {
	if round.Rate, err = r.rate(round.pool()); err != nil {
		return err
	}
	possible := round.Possible(r.Ledger.Now())
	for _, kind := range slices.Sorted(maps.Keys(possible)) {
		line := rules.Prepaid{Escrow: bill.Name, Kind: kind, Left: possible[kind] - round.Left(kind), Each: round.tariff(r.Rules(), kind, round.Rate)}
		if line.Left > 0 && (round.Appeal == nil || kind == "reproduction" || rules.IsReview(kind)) {
			round.Prepaid, bill.Price = append(round.Prepaid, line), bill.Price+int64(line.Left)*line.Each
		}
	}
	if bill.Price == 0 { // a correction that leaves nothing to check
		return r.change(ctx, round, fn)
	}
	return r.Credit.Prepay(ctx, bill, func(tx *ledger.Tx, e credit.Escrow) error {
		if round.Appeal != nil {
			round.Appeal.Price = bill.Price
		} else {
			round.Price, round.Paid, round.Source = bill.Price, e.Paid, e.Source
		}
		return r.apply(tx, round, fn)
	})
}

// pay settles the answer that has just been added to a round.
func (r *Rounds) pay(tx *ledger.Tx, round *Round, a rules.Answer) error {
	book := r.Credit.In(tx)
	if err := r.chargeOverBudget(book, round, a); err != nil || !a.Voted() {
		return err
	}
	err := book.Worked(a.Organization)
	if a.Kind == "reproduction" || a.Kind == "proof_check" || a.Kind == "goal_check" {
		err = errors.Join(err, cleared(round.pool()).count(tx, a.Time, round.weight()))
	}
	switch line := round.Line(a.Kind); {
	case a.Kind == "canary":
		return errors.Join(err, book.Reward(credit.SourceCanary, a.Operator, a.Job, a.Credits))
	case a.Kind == "idea_screen":
		return errors.Join(err, book.Reward(credit.SourceIdeaScreen, a.Operator, a.Job, a.Credits))
	case a.Kind == "hazard_review":
		return errors.Join(err, book.Reward(credit.SourcePanel, a.Operator, a.Job, a.Credits))
	case line == nil && a.Kind == rules.Rating: // its author paid for an earlier edition's
		return errors.Join(err, book.Reward(credit.SourceRerating, a.Operator, a.Job, a.Credits))
	case line == nil: // a screen beyond those prepaid: one does not count, or the federation has come to ask for more
		return errors.Join(err, book.Charge(round.Author, sealedAt(round.Index), a.Operator, a.Job, a.Credits))
	default:
		line.Left--
		return errors.Join(err, book.Pay(line.Escrow, a.Operator, a.Job, line.Each), r.repay(book, round, a.Time))
	}
}

// chargeOverBudget has an author pay its bundle's price again, when a second organization
// finds that it runs for longer than it declared. That pays those of the two that gave
// up, and the rest is burned.
func (r *Rounds) chargeOverBudget(book credit.Book, round *Round, a rules.Answer) (err error) {
	reports := slices.DeleteFunc(slices.Clone(round.Answers), func(a rules.Answer) bool { return !a.OverBudget })
	if !a.OverBudget || len(reports) != rules.Quorum {
		return nil
	}
	what, rest := "over budget: "+sealedAt(round.Index), round.Price
	for _, report := range reports {
		if !report.Voted() {
			rest, err = rest-report.Credits, errors.Join(err, book.Charge(round.Author, what, report.Operator, report.Job, report.Credits))
		}
	}
	if rest > 0 {
		err = errors.Join(err, book.Burn(round.Author, what, rest))
	}
	return err
}

// repay has the author of a refuted claim give its challenger what the panel has cost.
func (r *Rounds) repay(book credit.Book, round *Round, now time.Time) error {
	if round.Challenge == nil || round.Outcome(now) != "upheld" {
		return nil
	}
	seats, owed := round.Done("challenge_review"), -round.Repaid
	for _, seat := range seats {
		owed += seat.Credits
	}
	round.Repaid += owed
	what := fmt.Sprintf("the challenge upheld at entry %d, after %d seats", round.Challenge.Index, len(seats))
	return book.Charge(round.Author, what, round.Challenge.Challenger, what, owed)
}

// refund gives back what was prepaid for jobs that a round can no longer have.
func (r *Rounds) refund(tx *ledger.Tx, round *Round, now time.Time) (err error) {
	var possible map[string]int
	if round.Ended == "" {
		possible = round.Possible(now)
	}
	unused := map[string]int64{}
	for i := range slices.Backward(round.Prepaid) {
		line := &round.Prepaid[i]
		excess := min(max(round.Left(line.Kind)-possible[line.Kind], 0), line.Left)
		line.Left, unused[line.Escrow] = line.Left-excess, unused[line.Escrow]+int64(excess)*line.Each
	}
	round.Prepaid = slices.DeleteFunc(round.Prepaid, func(p rules.Prepaid) bool { return p.Left == 0 })
	for _, escrow := range slices.Sorted(maps.Keys(unused)) {
		if book := r.Credit.In(tx); !slices.ContainsFunc(round.Prepaid, func(p rules.Prepaid) bool { return p.Escrow == escrow }) {
			err = errors.Join(err, book.Close(escrow))
		} else if unused[escrow] > 0 {
			err = errors.Join(err, book.Refund(escrow, unused[escrow]))
		}
	}
	return err
}
