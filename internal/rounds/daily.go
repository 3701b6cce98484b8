package rounds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const day = 24 * time.Hour

// A daily counts something over the last day, at this host.
type daily struct {
	what, whose string
	most        int
}

// A shared limit is reached by the counts of several together.
type shared struct {
	daily
	others []string
}

func (s shared) check(rows kv.Getter, now time.Time) error {
	hours, total, err := s.read(rows, now)
	for _, whose := range s.others {
		theirs, count, readErr := daily{what: s.what, whose: whose}.read(rows, now)
		hours, total, err = append(hours, theirs...), total+count, errors.Join(err, readErr)
	}
	if err != nil {
		return err
	}
	slices.SortFunc(hours, func(a, b hour) int { return a.Start.Compare(b.Start) })
	return s.judge(hours, total, now, "")
}

// A Limit is a daily limit of another feature's.
type Limit struct {
	daily
	ledger *ledger.Ledger
}

// Limit returns that of most of something, at this host, for an operator or an organization.
func (r *Rounds) Limit(what, whose string, most int) Limit {
	return Limit{daily{what, whose, most}, r.Ledger}
}

// Check refuses if the limit has been reached.
func (l Limit) Check() error { return l.check(l.ledger.State(), l.ledger.Now()) }

// Take counts one more, or refuses.
func (l Limit) Take(tx *ledger.Tx) error { return l.take(tx, l.ledger.Now()) }

// An hour is what was counted from Start on. It is forgotten a day after that, so a row
// stays small however high its limit is.
type hour struct {
	Start time.Time
	Count float64
}

func (r *Rounds) handBacks(organization string) daily {
	return daily{"jobs handed back or left to lapse", organization, r.Rules().HandBacks}
}

// attestations is for counting. Its limit is that of reputation 0.
func (r *Rounds) attestations(operator string) daily {
	return daily{"attestations", operator, r.Rules().DailyAttestations}
}

// An earned limit is an operator's, as its reputation sets it.
type earned struct {
	daily
	reputation string // as a refusal gives it
}

// maxSealing is more bundles than can be between one's check and its commit.
const maxSealing = 1 << 16

// earn scales a limit by its operator's reputation, and checks it. racing is how many more
// may be counted before the caller's own. The reputation is not read while none could bring
// the limit within reach.
func (r *Rounds) earn(ctx context.Context, base daily, racing int) (earned, error) {
	limit, state, now := earned{daily: base}, r.Ledger.State(), r.Ledger.Now()
	_, total, err := base.read(state, now)
	if err != nil || total+float64(racing) < float64(rules.LeastLimit(base.most)) {
		return limit, err
	}
	merits, err := r.Record.Merits(ctx, base.whose)
	if err != nil {
		return limit, err
	}
	reputation := merits.Reputation(r.Rules().Reputation)
	limit.most, limit.reputation = reputation.Limit(base.most), fmt.Sprintf(", which follows from its reputation of %v", reputation.Points)
	return limit, limit.refuse(state, now, limit.reputation)
}

func (e earned) take(tx *ledger.Tx, now time.Time) error {
	return errors.Join(e.refuse(tx, now, e.reputation), e.count(tx, now, 1))
}

// mayWork refuses a verifier that has reached a limit.
func (r *Rounds) mayWork(ctx context.Context, v rules.Verifier, now time.Time) error {
	err := shared{r.handBacks(v.Organization), v.Group}.check(r.Ledger.State(), now)
	if err == nil {
		_, err = r.earn(ctx, r.attestations(v.Operator), 0)
	}
	return err
}

func (d daily) row() string { return rowDaily + wire.Hash([]byte(d.what+"\n"+d.whose)) }

func (d daily) read(rows kv.Getter, now time.Time) (hours []hour, total float64, err error) {
	stored, err := kv.GetJSON[[]hour](rows, d.row())
	if stored != nil {
		hours = slices.DeleteFunc(*stored, func(h hour) bool { return now.Sub(h.Start) >= day })
	}
	for _, h := range hours {
		total += h.Count
	}
	return hours, total, err
}

func (d daily) count(tx *ledger.Tx, now time.Time, amount float64) error {
	hours, _, err := d.read(tx, now)
	if len(hours) == 0 || now.Sub(hours[len(hours)-1].Start) >= time.Hour {
		hours = append(hours, hour{Start: now})
	}
	hours[len(hours)-1].Count += amount
	kv.SetJSON(tx, d.row(), hours)
	return err
}

// check refuses if the limit has been reached.
func (d daily) check(rows kv.Getter, now time.Time) error { return d.refuse(rows, now, "") }

func (d daily) refuse(rows kv.Getter, now time.Time, why string) error {
	hours, total, err := d.read(rows, now)
	if err != nil {
		return err
	}
	return d.judge(hours, total, now, why)
}

func (d daily) judge(hours []hour, total float64, now time.Time, why string) error {
	if total < float64(d.most) {
		return nil
	}
	for len(hours) > 1 && total-hours[0].Count >= float64(d.most) { // a limit can fall below the count
		total, hours = total-hours[0].Count, hours[1:]
	}
	next := hours[0].Start.Add(day)
	return wire.Refuse(wire.CodeRateLimited, "%s has reached this host's limit of %d %s in a day%s; try again at %s", d.whose, d.most, d.what, why, wire.FormatTime(next)).
		After(1 + int(next.Sub(now).Seconds()))
}

func (d daily) take(tx *ledger.Tx, now time.Time) error {
	return errors.Join(d.check(tx, now), d.count(tx, now, 1))
}
