package rounds

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// MaxSampled is how many sealed, and how many public, bundles one request looks
	// at, so that its cost does not grow with the backlog.
	MaxSampled = 128
	// maxHandBacks is how many jobs an organization may hand back, or let lapse, in a
	// day at one host.
	maxHandBacks = 3
	day          = 24 * time.Hour
)

// An Offer is what this node has for a verifier. It tells nothing of any bundle.
type Offer struct {
	// Held is set if the verifier holds a job here.
	Held bool `json:"held"`
	// Jobs is how many bundles have a job for it in the most urgent Tier that has any.
	Tier      int      `json:"tier"`
	Jobs      int      `json:"jobs"`
	LimitedBy []string `json:"limited_by"`
	// Pause is in how many seconds an organization that has handed back too many jobs
	// may have another.
	Pause int `json:"pause"`

	bundles []string
}

// holding returns the round in which an operator holds a job, and the job, if it
// does. The lease may have lapsed.
func (r *Rounds) holding(operator string) (*Round, *rules.Lease, error) {
	digits, err := r.Ledger.State().Get(rowLease + wire.Hex(operator))
	if digits == nil {
		return nil, nil, err
	}
	round, err := r.Find(string(digits))
	if round == nil || round.Withdrawn {
		return nil, nil, err
	}
	if round.Open {
		if b, err := r.Record.Bundle(round.Bundle); err != nil || b != nil && b.Down() {
			return nil, nil, err
		}
	}
	if i := slices.IndexFunc(round.Leases, func(l rules.Lease) bool { return l.Operator == operator }); i >= 0 {
		return round, &round.Leases[i], nil
	}
	return nil, nil, nil
}

// Held returns the bundle of the job that an operator has here and has not answered, or "".
func (r *Rounds) Held(operator string) (string, error) {
	round, _, err := r.holding(operator)
	if round == nil {
		return "", err
	}
	return round.Bundle, err
}

// sample returns some of the listed bundles, from a random place in their order.
func (r *Rounds) sample(prefix string) (digits []string, err error) {
	start := randomHex(32)
	for _, from := range []string{start, ""} {
		err = errors.Join(err, r.Ledger.State().Scan(prefix, from, func(rest string, _ []byte) bool {
			more := len(digits) < MaxSampled && (from != "" || rest < start)
			if more {
				digits = append(digits, rest)
			}
			return more
		}))
	}
	return digits, err
}

func randomHex(bytes int) string {
	raw := make([]byte, bytes)
	rand.Read(raw)
	return hex.EncodeToString(raw)
}

// Offer says what this node could give a verifier.
func (r *Rounds) Offer(ctx context.Context, v rules.Verifier) (*Offer, error) {
	now := r.Ledger.Now()
	round, lease, err := r.holding(v.Operator)
	if round != nil && !now.After(r.deadline(round, *lease)) {
		return &Offer{Held: true}, nil
	} else if round != nil {
		err = r.change(ctx, round.Bundle, func(*ledger.Tx, *Round) error { return nil })
	}
	backs, backsErr := handBacks(r.Ledger.State(), v.Organization, now)
	if err := errors.Join(err, backsErr); err != nil {
		return nil, err
	}
	offer := new(Offer)
	if len(backs) >= maxHandBacks {
		offer.Pause = 1 + int(backs[0].Add(day).Sub(now).Seconds())
		return offer, nil
	}
	for _, prefix := range []string{rowSealedWork, rowPublicWork} {
		if offer.Jobs == 0 {
			err = errors.Join(err, r.offerFrom(offer, prefix, v, now))
		}
	}
	slices.Sort(offer.LimitedBy)
	offer.LimitedBy = slices.Compact(offer.LimitedBy)
	return offer, err
}

func (r *Rounds) offerFrom(offer *Offer, prefix string, v rules.Verifier, now time.Time) error {
	sampled, err := r.sample(prefix)
	for _, digits := range sampled {
		round, err := r.Find(digits)
		if err != nil {
			return err
		}
		r.lapse(round, now)
		kinds, limitedBy := round.Offers(v, now)
		if offer.LimitedBy = append(offer.LimitedBy, limitedBy...); len(kinds) == 0 {
			continue
		}
		if author, err := r.Record.Operator(round.Operator); err != nil {
			return err
		} else if author != nil && author.Organization == v.Organization { // it may have joined since
			continue
		}
		if round.Open { // its verdicts would count only while it is up, and hosted here
			if b, err := r.Record.Bundle(round.Bundle); err != nil {
				return err
			} else if b == nil || b.Down() || !b.Complete || b.Host.Log != r.Ledger.Own().ID() {
				continue
			}
		}
		if tier := round.Tier(kinds[0]); offer.Jobs == 0 || tier < offer.Tier {
			offer.Tier, offer.Jobs, offer.bundles = tier, 1, []string{round.Bundle}
		} else if tier == offer.Tier {
			offer.Jobs, offer.bundles = offer.Jobs+1, append(offer.bundles, round.Bundle)
		}
	}
	return err
}

// change alters a round in its turn, after ending its leases that have lapsed.
func (r *Rounds) change(ctx context.Context, hash string, fn func(*ledger.Tx, *Round) error) error {
	unlock, err := r.locks.Lock(ctx, wire.Hex(hash))
	if err != nil {
		return err
	}
	defer unlock()
	return r.changeLocked(ctx, hash, fn)
}

func (r *Rounds) changeLocked(ctx context.Context, hash string, fn func(*ledger.Tx, *Round) error) error {
	return r.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		round, err := kv.GetJSON[Round](tx, rowRound+wire.Hex(hash))
		if round == nil {
			return errors.Join(errors.New("the round is missing"), err)
		}
		now := r.Ledger.Now()
		round.Screens = r.Record.Screens()
		for _, lease := range r.lapse(round, now) {
			err = errors.Join(err, r.endLease(tx, round, lease), countHandBack(tx, lease.Organization, now))
		}
		if err = errors.Join(err, fn(tx, round)); err == nil {
			save(tx, round, now)
		}
		return err
	})
}

// endLease removes what points to a lease. The operator may hold a newer one.
func (r *Rounds) endLease(tx *ledger.Tx, round *Round, lease rules.Lease) error {
	round.Leases = slices.DeleteFunc(round.Leases, func(l rules.Lease) bool { return l.Job == lease.Job })
	tx.Set(rowDownload+r.downloadToken(lease.Job), nil)
	digits, err := tx.Get(rowLease + wire.Hex(lease.Operator))
	if string(digits) == wire.Hex(round.Bundle) {
		tx.Set(rowLease+wire.Hex(lease.Operator), nil)
	}
	return err
}

func handBacks(rows kv.Getter, organization string, now time.Time) ([]time.Time, error) {
	times, err := kv.GetJSON[[]time.Time](rows, rowHandBacks+wire.Hash([]byte(organization)))
	if times == nil {
		return nil, err
	}
	return slices.DeleteFunc(*times, func(t time.Time) bool { return now.Sub(t) >= day }), nil
}

func countHandBack(tx *ledger.Tx, organization string, now time.Time) error {
	times, err := handBacks(tx, organization, now)
	times = append(times, now)
	kv.SetJSON(tx, rowHandBacks+wire.Hash([]byte(organization)), times[max(0, len(times)-maxHandBacks):])
	return err
}

// Assign returns the job that a verifier holds, or gives it one at random from the
// most urgent tier. The result is nil if there is none.
func (r *Rounds) Assign(ctx context.Context, v rules.Verifier) (*Job, error) {
	unlock, err := r.locks.Lock(ctx, v.Operator) // it holds one job at a time
	if err != nil {
		return nil, err
	}
	defer unlock()
	offer, err := r.Offer(ctx, v)
	if err != nil {
		return nil, err
	}
	if round, _, err := r.holding(v.Operator); err != nil {
		return nil, err
	} else if round != nil {
		offer.bundles = []string{round.Bundle}
	}
	mathrand.Shuffle(len(offer.bundles), func(i, j int) { offer.bundles[i], offer.bundles[j] = offer.bundles[j], offer.bundles[i] })
	for _, hash := range offer.bundles {
		var round *Round
		var lease *rules.Lease
		err := r.change(ctx, hash, func(tx *ledger.Tx, changed *Round) error {
			round, lease = changed, r.lease(tx, changed, v)
			return nil
		})
		if err != nil {
			return nil, err
		}
		if lease != nil { // or another verifier has just taken it
			return r.job(round, *lease)
		}
	}
	return nil, nil
}

func (r *Rounds) lease(tx *ledger.Tx, round *Round, v rules.Verifier) *rules.Lease {
	i := slices.IndexFunc(round.Leases, func(l rules.Lease) bool { return l.Operator == v.Operator })
	if i < 0 {
		now := r.Ledger.Now()
		kinds, _ := round.Offers(v, now)
		if len(kinds) == 0 || round.Withdrawn {
			return nil
		}
		kind := kinds[mathrand.IntN(len(kinds))]
		i, round.Leases = len(round.Leases), append(round.Leases, rules.Lease{
			Seat: rules.Seat{Kind: kind, Operator: v.Operator, Organization: v.Organization, Family: v.Family},
			Job:  "job:" + randomHex(16), Claims: round.ClaimsFor(kind), Assigned: now, Deadline: now.Add(round.LeaseTime(kind)),
		})
		tx.Set(rowLease+wire.Hex(v.Operator), []byte(wire.Hex(round.Bundle)))
		tx.Set(rowDownload+r.downloadToken(round.Leases[i].Job), []byte(v.Operator))
	}
	round.Leases[i].Served++
	return &round.Leases[i]
}

// NoAssignment is the refusal of an answer to a job that is not held.
func NoAssignment() error {
	return wire.Refuse(wire.CodeNoAssignment, "this operator holds no such job: it was answered, handed back or has lapsed; ask for one at /api/v1/jobs")
}

// Release hands an operator's job back, because a content filter stopped its model in
// some area or, if area is "", for a conflict of interest. job may be "".
func (r *Rounds) Release(ctx context.Context, operator, job, area string, signed time.Time) (*rules.Lease, error) {
	round, lease, err := r.holding(operator)
	if round == nil || job != "" && job != lease.Job {
		return nil, cmp.Or(err, NoAssignment())
	}
	if job == "" && signed.Before(lease.Assigned.Truncate(time.Millisecond)) { // or a replay would release the next job too
		return nil, wire.Refuse(wire.CodeStale, "the call is older than the job that is held; check your clock, or name the job")
	}
	return lease, r.change(ctx, round.Bundle, func(tx *ledger.Tx, round *Round) error {
		if area != "" && !slices.ContainsFunc(round.Blocks, func(b rules.Block) bool { return b.Organization == lease.Organization }) {
			round.Blocks = append(round.Blocks, rules.Block{Organization: lease.Organization, Family: lease.Family, Area: area})
		}
		if !slices.ContainsFunc(round.Leases, func(l rules.Lease) bool { return l.Job == lease.Job }) {
			return nil // it has just lapsed, and been counted
		}
		round.Barred = append(round.Barred, lease.Operator, lease.Organization)
		return errors.Join(r.endLease(tx, round, *lease), countHandBack(tx, lease.Organization, r.Ledger.Now()))
	})
}
