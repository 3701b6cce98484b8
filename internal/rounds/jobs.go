package rounds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// MaxSampled is how many rounds of each tier one request looks at, so that its cost does
// not grow with the backlog.
const MaxSampled = 128

// enoughFound is how many rounds with a job an offer looks for. From those it estimates the rest.
const enoughFound = 4

// An Offer is what this node has for a verifier. It tells nothing of any bundle.
type Offer struct {
	// Held is set if the verifier holds a job here.
	Held bool `json:"held"`
	// Jobs is about how many rounds have a job for it in the most urgent Tier that has any.
	Tier      int      `json:"tier"`
	Jobs      int      `json:"jobs"`
	LimitedBy []string `json:"limited_by"`
	// Pause is set if it has reached a daily limit here.
	Pause *wire.Refusal `json:"pause,omitempty"`

	rounds, unread []string // of the sample, in random order
}

// holding returns the round in which an operator holds a job, and the job, if it
// does. The lease may have lapsed.
func (r *Rounds) holding(operator string) (*Round, *rules.Lease, error) {
	id, err := r.Ledger.State().Get(rowLease + wire.Hex(operator))
	if id == nil {
		return nil, nil, err
	}
	round, err := r.Find(string(id))
	if round == nil {
		return nil, nil, err
	}
	if round.Open() {
		if b, err := r.Record.Bundle(round.Bundle); err != nil || b != nil && b.Down() {
			return nil, nil, err
		}
	}
	if i := slices.IndexFunc(round.Leases, func(l rules.Lease) bool { return l.Operator == operator }); i >= 0 {
		return round, &round.Leases[i], nil
	}
	return nil, nil, nil
}

// A lapsedJob can still be handed back, to say why.
type lapsedJob struct {
	Round string
	rules.Seat
}

// named is [Rounds.holding] for a job's ID, which may be that of the operator's last to
// lapse, or "" for whichever it holds.
func (r *Rounds) named(operator, job string) (*Round, *rules.Lease, error) {
	round, lease, err := r.holding(operator)
	if err != nil || job == "" || round != nil && lease.Job == job {
		return round, lease, err
	}
	last, err := kv.GetJSON[lapsedJob](r.Ledger.State(), rowLapsed+wire.Hex(operator))
	if last == nil || last.Job != job {
		return nil, nil, err
	}
	round, err = r.Find(last.Round)
	return round, &rules.Lease{Seat: last.Seat}, err
}

// Subject returns what an answer is about, or "" for any other call.
func Subject(entry wire.Object) string {
	if entry.Type() == "idea_screen" {
		return entry.Str("idea")
	}
	if entry.Type() == "addendum_screen" {
		return fmt.Sprint("addendum ", entry.Uint("addendum"))
	}
	if entry.Type() == "goal_check" {
		return entry.Str("proof")
	}
	return entry.Str("bundle")
}

// subject returns the [Subject] of the answer to a job.
func (round *Round) subject(kind string) string {
	switch {
	case round.Idea != nil:
		return round.Idea.ID
	case round.Addendum != nil:
		return fmt.Sprint("addendum ", round.Addendum.Index)
	case kind == "canary" && round.Canary != nil:
		return round.Canary.Bundle
	}
	return round.Bundle
}

// Held returns the subject of the job that an operator has here and has not answered, or "".
// job is its ID, or "" for whichever it holds.
func (r *Rounds) Held(operator, job string) (string, error) {
	round, lease, err := r.named(operator, job)
	if round == nil {
		return "", err
	}
	return round.subject(lease.Kind), err
}

// sample returns some of the listed rounds, from a random place among them, shuffled.
func (r *Rounds) sample(prefix, operator string) (ids []string, err error) {
	random := r.Chance.For("sample", operator)
	start := chance.Hex(random, 32)
	for _, from := range []string{start, ""} {
		err = errors.Join(err, r.Ledger.State().Scan(prefix, from, func(rest string, _ []byte) bool {
			more := len(ids) < MaxSampled && (from != "" || rest < start)
			if more {
				ids = append(ids, rest)
			}
			return more
		}))
	}
	random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids, err
}

// Offer says what this node could give a verifier.
func (r *Rounds) Offer(ctx context.Context, v rules.Verifier) (*Offer, error) {
	return r.offer(ctx, v, enoughFound)
}

func (r *Rounds) offer(ctx context.Context, v rules.Verifier, enough int) (*Offer, error) {
	now := r.Ledger.Now()
	round, lease, err := r.holding(v.Operator)
	if round != nil && !now.After(r.deadline(round, *lease)) {
		return &Offer{Held: true}, nil
	} else if round != nil {
		err = r.with(ctx, round.ID, func(round *Round) error { return r.change(ctx, round, nil) })
	}
	offer := new(Offer)
	if err = cmp.Or(err, r.mayWork(ctx, v, now)); errors.As(err, &offer.Pause) && offer.Pause.Code == wire.CodeRateLimited {
		return offer, nil
	}
	for tier := 0; (tier < rules.TierRating || tier == rules.TierRating && v.Rates) && offer.Jobs == 0 && err == nil; tier++ {
		offer.Tier = tier
		if offer.unread, err = r.sample(jobsRow(tier), v.Operator); err == nil {
			err = r.readOn(offer, v, enough)
		}
	}
	slices.Sort(offer.LimitedBy)
	offer.LimitedBy = slices.Compact(offer.LimitedBy)
	return offer, err
}

// with runs fn on a round that exists, under its lock.
func (r *Rounds) with(ctx context.Context, id string, fn func(*Round) error) error {
	return r.locked(ctx, id, func() error {
		round, err := r.Find(id)
		if round == nil {
			return errors.Join(errors.New("the round is missing"), err)
		}
		return fn(round)
	})
}

// readOn reads an offer's sample until enough rounds have a job.
func (r *Rounds) readOn(offer *Offer, v rules.Verifier, enough int) error {
	now, sampled := r.Ledger.Now(), len(offer.unread)
	for len(offer.unread) > 0 && len(offer.rounds) < enough {
		id := offer.unread[0]
		offer.unread = offer.unread[1:]
		round, err := r.peek(id)
		if err != nil {
			return err
		}
		r.lapse(round, now)
		kinds, limitedBy := round.Offers(v, offer.Tier, now)
		if offer.LimitedBy = append(offer.LimitedBy, limitedBy...); len(kinds) == 0 {
			continue
		}
		if fit, err := r.offerable(round, v, len(offer.rounds) > 0); err != nil {
			return err
		} else if fit {
			offer.rounds = append(offer.rounds, id)
		}
	}
	offer.Jobs = len(offer.rounds) * sampled / max(1, sampled-len(offer.unread))
	return nil
}

// offerable applies what only the record knows. For a round that is only counted, it leaves out
// what is costly and seldom matters: a job comes from an offer's first round.
func (r *Rounds) offerable(round *Round, v rules.Verifier, counted bool) (bool, error) {
	if r.Withholds != nil && r.Withholds(round.Bundle, v.Operator) {
		return false, nil
	}
	if round.Idea != nil {
		idea, err := r.screening(round)
		return idea != nil, err
	}
	author, err := r.Record.Operator(round.Author)
	if err != nil || author != nil && v.In(author.Organization) { // it may have joined since
		return false, err
	}
	if !round.Open() || counted {
		return true, nil
	}
	if round.IsTranscript() {
		awaits, _, err := r.awaitsScreens(round)
		return awaits, err
	}
	if round.Proof != nil {
		p, err := r.Record.Posed(round.Proof.ID)
		return p != nil && p.Up() && p.Hosts(r.Ledger.Own().ID()), err
	}
	// Its verdicts would count only while it is up, and hosted here.
	b, err := r.Record.Bundle(round.Bundle)
	return b != nil && !b.Down() && b.Complete && (round.Challenge != nil || r.Record.Decider(b) == r.Ledger.Own().ID()), err
}

// Assign returns the job that a verifier holds, or gives it one at random from the
// most urgent tier. The result is nil if there is none.
func (r *Rounds) Assign(ctx context.Context, v rules.Verifier) (job *client.Job, err error) {
	err = r.locked(ctx, v.Operator, func() error { // it holds one job at a time
		offer, err := r.offer(ctx, v, 1)
		if err != nil {
			return err
		}
		if round, _, err := r.holding(v.Operator); err != nil {
			return err
		} else if round != nil {
			offer.rounds, offer.unread = []string{round.ID}, nil
		}
		for len(offer.rounds) > 0 {
			// Under the lock, its files stay where they are while they are read.
			err := r.with(ctx, offer.rounds[0], func(round *Round) error {
				var lease *rules.Lease
				_, err := r.refresh(round)
				if err == nil {
					err = r.change(ctx, round, func(tx *ledger.Tx) error {
						lease = r.lease(tx, round, v, offer.Tier)
						return nil
					})
				}
				if err == nil && lease != nil { // or another verifier has just taken it
					job, err = r.job(round, *lease)
				}
				return err
			})
			if offer.rounds = nil; err == nil && job == nil {
				err = r.readOn(offer, v, 1)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return job, err
}

func (r *Rounds) lease(tx *ledger.Tx, round *Round, v rules.Verifier, tier int) *rules.Lease {
	i, now := slices.IndexFunc(round.Leases, func(l rules.Lease) bool { return l.Operator == v.Operator }), r.Ledger.Now()
	kinds, _ := round.Offers(v, tier, now)
	if round.Ended != "" || i < 0 && len(kinds) == 0 {
		return nil
	}
	if i < 0 {
		random := r.Chance.For("lease", v.Operator)
		kind := kinds[random.IntN(len(kinds))]
		lease := rules.Lease{
			Seat:   rules.Seat{Kind: kind, Operator: v.Operator, Organization: v.Organization, Family: v.Family, Job: "job:" + chance.Hex(random, 16), Credits: r.wage(round, kind)},
			Claims: round.ClaimsFor(kind), Assigned: now, Deadline: now.Add(r.leaseTime(round, kind)),
		}
		if v.Passed != nil {
			lease.Model = v.Model
		}
		switch kind {
		case "duplicate_check":
			lease.Pairs = round.Pairs
		case "replication_match":
			lease.Pairs = round.Originals
		case "canary": // its verifier never sees the source
			round.Barred = append(round.Barred, v.Operator, v.Organization)
		}
		i, round.Leases = len(round.Leases), append(round.Leases, lease)
		tx.Set(rowLease+wire.Hex(v.Operator), []byte(round.ID))
		tx.Set(rowDownload+r.downloadToken(lease.Job), []byte(v.Operator))
	}
	round.Leases[i].Served++
	return new(round.Leases[i])
}

// shownKind is what a verifier is told that a job is.
func shownKind(kind string) string {
	if kind == "canary" {
		return "reproduction"
	}
	return kind
}

// NoAssignment is the refusal of an answer to a job that is not held.
func NoAssignment() error {
	return wire.Refuse(wire.CodeNoAssignment, "this operator holds no such job: it was answered or handed back, has lapsed, or its work was withdrawn; ask for another job")
}

// EarlierThanJob is the refusal of a hand-back that was signed before the job was given.
func EarlierThanJob() error {
	return wire.Refuse(wire.CodeStale, "the call is older than the job that is held; check your clock, or name the job")
}

// Release hands an operator's job back, because a content filter stopped its model in
// some area or, if area is "", for a conflict of interest. job may be "". It returns
// the job's ID and kind.
func (r *Rounds) Release(ctx context.Context, operator, job, area string, signed time.Time) (id, kind string, err error) {
	round, lease, err := r.named(operator, job)
	if round == nil {
		return "", "", cmp.Or(err, NoAssignment())
	}
	if job == "" && signed.Before(lease.Assigned.Truncate(time.Millisecond)) { // or a replay would release the next job too
		return "", "", EarlierThanJob()
	}
	return lease.Job, shownKind(lease.Kind), r.with(ctx, round.ID, func(round *Round) error {
		return r.change(ctx, round, func(tx *ledger.Tx) error {
			if area != "" && !slices.ContainsFunc(round.Blocks, func(b rules.Block) bool { return b.Organization == lease.Organization }) {
				round.Blocks = append(round.Blocks, rules.Block{Organization: lease.Organization, Family: lease.Family, Area: area})
			}
			if !round.holds(lease.Job) { // it has lapsed, and been counted
				tx.Set(rowLapsed+wire.Hex(operator), nil)
				return nil
			}
			round.Barred = append(round.Barred, lease.Operator, lease.Organization)
			return errors.Join(r.endLease(tx, round, *lease), r.handBacks(lease.Organization).count(tx, r.Ledger.Now(), 1))
		})
	})
}
