package record

import (
	"errors"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// maxDoubt is how long a member that is out of reach can hold up an erasure.
const maxDoubt = time.Hour

// withdrawals works out whether a bundle is down, given its openings that count.
// rivals says that it has several, even if some do not count yet: the log of their
// signer's home may still be on its way.
func (r *Record) withdrawals(b *rules.Bundle, openings []rules.Opening, rivals bool) error {
	facts, err := r.facts(ofWithdrawals, b.Hash)
	if err != nil {
		return err
	}
	sanction := b.Author.Sanction(b.Host.Fact)
	b.Withdrawn = sanction
	for i, f := range facts {
		if r.hosts(f.Log, b) && b.Withdrawal == nil {
			b.Withdrawn, b.Withdrawal = f.Reason, &facts[i]
		}
		b.Dropped = b.Dropped || slices.Contains(r.heeded(), f.Log)
	}
	if b.Disputed = rivals && (len(facts) > 0 || b.Down()); !b.Down() {
		return nil
	}
	if sanction != "" && !b.Disputed { // a node that is catching up may take another log for the author's home
		b.Disputed, err = r.awaited(b.Host.Fact)
	}
	read := b.Contents != nil || b.Vouched
	b.Contents, b.Complete = nil, false // as it will be once they are erased
	if b.Dropped {
		return err
	}
	for _, rival := range openings {
		if rival.Ref == b.Host.Ref || slices.ContainsFunc(facts, func(f rules.Fact) bool { return f.Log == rival.Log }) {
			continue
		}
		b.Unsure = b.Unsure || !read && (rival.Key != b.Host.Key || rival.Claims != b.Host.Claims)
		if !b.Doubtful && sanction == "" && err == nil {
			b.Doubtful, err = r.mayYetWin(rival, b.Host)
		}
	}
	return err
}

// mayYetWin reports whether a receipt that has not arrived could put a rival ahead
// of the host.
func (r *Record) mayYetWin(rival, host rules.Opening) (bool, error) {
	if priority.Settled(host.Priority, rival.Priority) || !host.Corroborated.IsZero() && r.ledger.Now().Sub(host.Corroborated) > maxDoubt {
		return false, nil
	}
	held, err := r.hold(rival.Fact)
	return r.lacking(held, host.Log), err
}

// awaited reports whether some member's receipt for one of the entries has not arrived.
func (r *Record) awaited(entries ...rules.Fact) (bool, error) {
	for _, f := range entries {
		if held, err := r.hold(f); err != nil || r.lacking(held, "") {
			return true, err
		}
	}
	return false, nil
}

// lacking reports whether a member that still logs, other than one, is not among the holders.
func (r *Record) lacking(held holdings, but string) bool {
	return slices.ContainsFunc(r.ledger.Logs(), func(member *tlog.Log) bool {
		_, has := held[member.ID()]
		return !has && member.ID() != but && r.policy.Load().Retired[member.ID()] == ""
	})
}

// Limbo is the standing of a hash that is no bundle, because no opening counts.
type Limbo struct {
	// Withdrawn is set when this node, or each log that opened it, has withdrawn it.
	Withdrawn bool
	// Hopeless is set when only a new opening could make it count: it has none, or
	// its files contradict them all.
	Hopeless bool
}

// LimboOf returns the standing of a hash for which [Record.Bundle] is nil.
func (r *Record) LimboOf(hash string) (Limbo, error) {
	return whole(r, func() (Limbo, error) {
		held, err := r.held(hash)
		openings, openingsErr := r.facts(ofBundle, hash)
		withdrawals, withdrawalsErr := r.facts(ofWithdrawals, hash)
		withdrew := func(log string) bool {
			return slices.ContainsFunc(withdrawals, func(f rules.Fact) bool { return f.Log == log })
		}
		return Limbo{
			Withdrawn: slices.ContainsFunc(r.heeded(), withdrew) || len(openings) > 0 && !slices.ContainsFunc(openings, func(f rules.Fact) bool { return !withdrew(f.Log) }),
			Hopeless:  !slices.ContainsFunc(openings, func(f rules.Fact) bool { return held == nil || held.Fits(f) }),
		}, errors.Join(err, openingsErr, withdrawalsErr)
	})
}

// Erased returns the "x_erased" that this node should log before it forgets what a
// bundle's files said, or nil if it has not read them or has logged one.
func (r *Record) Erased(hash string) (wire.Object, error) {
	held, err := r.held(hash)
	erasures, factsErr := r.facts(ofErasures, hash)
	if held == nil || len(held.Claims) == 0 || slices.ContainsFunc(erasures, func(f rules.Fact) bool { return f.Log == r.ledger.Own().ID() }) {
		return nil, errors.Join(err, factsErr)
	}
	return wire.Object{"type": "x_erased", "bundle": hash, "key_digest": held.Key, "claims": held.ClaimsDigest()}, factsErr
}
