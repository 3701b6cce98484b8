package rounds

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// An open round with jobs is looked at again when it is twice as old, within these
// bounds, in case what the logs say of its bundle has changed.
const (
	firstReview = time.Hour
	lastReview  = 30 * day
)

// change alters a round in its turn, after ending its leases that have lapsed. The caller
// holds its lock, and has read it since taking that. If change fails, round is not what
// is stored.
func (r *Rounds) change(ctx context.Context, round *Round, fn func(*ledger.Tx) error) error {
	drops := (round.Closed || round.Edition != round.Rated) && unrevealed(round)
	err := r.Ledger.Do(ctx, func(tx *ledger.Tx) error { return r.apply(tx, round, fn) })
	if drops && err == nil {
		r.Sweep() // for the files of those ratings
	}
	return err
}

func (r *Rounds) apply(tx *ledger.Tx, round *Round, fn func(*ledger.Tx) error) (err error) {
	now := r.Ledger.Now()
	for _, lease := range r.lapse(round, now) {
		err = errors.Join(err, r.endLease(tx, round, lease), r.handBacks(lease.Organization).count(tx, now, 1))
		kv.SetJSON(tx, rowLapsed+wire.Hex(lease.Operator), lapsedJob{round.ID, lease.Seat})
	}
	if err = errors.Join(err, r.rerate(tx, round)); fn != nil {
		err = errors.Join(err, fn(tx))
	}
	if round.Ended != "" {
		for _, lease := range slices.Clone(round.Leases) {
			err = errors.Join(err, r.endLease(tx, round, lease))
		}
	}
	if err != nil {
		return err
	}
	round.Advance(now)
	return errors.Join(reveal(tx, round, now), r.refund(tx, round, now), r.save(tx, round, now))
}

// save writes a round, and the rows by which it is found.
func (r *Rounds) save(tx *ledger.Tx, round *Round, now time.Time) error {
	var tiers []int
	var wanted map[string]int
	if round.Ended == "" {
		wanted = round.Wanted(now)
		if !round.Open() { // whose jobs also change with the time
			tiers = append(tiers, rules.TierSealed)
		}
	}
	for kind := range wanted {
		tiers = append(tiers, round.Tier(kind))
	}
	// A row is written only if it changes, since a scan steps over every version of it.
	for tier := range rules.TierRating + 1 {
		if was, is := slices.Contains(round.Tiers, tier), slices.Contains(tiers, tier); is && !was {
			tx.Set(jobsRow(tier)+round.ID, []byte{})
		} else if was && !is {
			tx.Set(jobsRow(tier)+round.ID, nil)
		}
	}
	round.Tiers = slices.Compact(slices.Sorted(slices.Values(tiers)))
	if !round.Due.IsZero() {
		tx.Set(dueRow(round), nil)
	}
	if round.Due = r.due(round, now); !round.Due.IsZero() {
		tx.Set(dueRow(round), []byte{})
	}
	if about := wire.Hex(round.Bundle); about != round.ID && about != "" {
		if tx.Set(rowAbout+about+round.ID, nil); !round.Due.IsZero() {
			tx.Set(rowAbout+about+round.ID, []byte{})
		}
	}
	err := countBacklog(tx, round, wanted)
	kv.SetJSON(tx, rowRound+round.ID, round)
	return err
}

func jobsRow(tier int) string { return rowJobs + strconv.Itoa(tier) }

func dueRow(round *Round) string { return rowDue + kv.Uint(uint64(round.Due.UnixMilli())) + round.ID }

// due returns when an open round must next be looked at, or zero if it is done. The sweep
// finds a sealed one by its files.
func (r *Rounds) due(round *Round, now time.Time) time.Time {
	paying := slices.ContainsFunc(round.Prepaid, func(p rules.Prepaid) bool { return p.Kind != "replication" })
	if !round.Open() || round.Ended != "" || !paying && len(round.Tiers) == 0 && len(round.Leases) == 0 && !unrevealed(round) {
		return time.Time{}
	}
	due := now.Add(min(max(now.Sub(round.Opened), firstReview), lastReview))
	sooner := func(t time.Time) {
		if t.After(now) && t.Before(due) {
			due = t
		}
	}
	for _, lease := range round.Leases {
		sooner(r.deadline(round, lease).Add(time.Second))
	}
	if round.Challenge != nil {
		sooner(round.Sealed.Add(rules.ChallengeWindow))
	}
	if round.Proof != nil {
		sooner(round.Sealed.Add(rules.ProofWindow))
	}
	if round.Appeal != nil {
		sooner(round.Appeal.Until)
	}
	if round.Awaits(now) {
		sooner(now.Add(sweepInterval))
	}
	return due
}

func unrevealed(round *Round) bool {
	return slices.ContainsFunc(round.Answers, func(a rules.Answer) bool { return a.Entry != "" && !a.Logged })
}

func (r *Rounds) leaseTime(round *Round, kind string) time.Duration {
	return round.LeaseTime(kind, time.Duration(r.Rules().LeaseMinutes)*time.Minute)
}

// deadline gives a lease its whole time again if this node has been down since it
// began: the host's downtime counts against no verifier.
func (r *Rounds) deadline(round *Round, lease rules.Lease) time.Time {
	started := *r.started.Load()
	if renewed := started.Add(r.leaseTime(round, lease.Kind)); lease.Assigned.Before(started) && renewed.After(lease.Deadline) {
		return renewed
	}
	return lease.Deadline
}

// lapse ends a round's leases that are past their deadline, and returns them.
func (r *Rounds) lapse(round *Round, now time.Time) (lapsed []rules.Lease) {
	round.Leases = slices.DeleteFunc(round.Leases, func(lease rules.Lease) bool {
		late := now.After(r.deadline(round, lease))
		if late {
			lapsed, round.Barred = append(lapsed, lease), append(round.Barred, lease.Operator, lease.Organization)
		}
		return late
	})
	return lapsed
}

// endLease removes what points to a lease. The operator may hold a newer one.
func (r *Rounds) endLease(tx *ledger.Tx, round *Round, lease rules.Lease) error {
	round.Leases = slices.DeleteFunc(round.Leases, func(l rules.Lease) bool { return l.Job == lease.Job })
	tx.Set(rowDownload+r.downloadToken(lease.Job), nil)
	id, err := tx.Get(rowLease + wire.Hex(lease.Operator))
	if string(id) == round.ID {
		tx.Set(rowLease+wire.Hex(lease.Operator), nil)
	}
	return err
}

func (round *Round) holds(job string) bool {
	return slices.ContainsFunc(round.Leases, func(l rules.Lease) bool { return l.Job == job })
}
