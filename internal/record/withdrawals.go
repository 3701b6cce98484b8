package record

import (
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/rules"
)

// maxDoubt is how long a member that is out of reach can hold up an erasure.
const maxDoubt = time.Hour

// withdrawals works out whether a bundle is down, given its openings that count.
func (r *Record) withdrawals(b *rules.Bundle, openings []rules.Opening) error {
	facts, err := r.facts(ofWithdrawals, b.Hash)
	if err != nil {
		return err
	}
	hosts := r.policy.Load().lineage(b.Host.Log)
	sanction := b.Author.Sanction(b.Host.Fact)
	b.Withdrawn = sanction
	for i, f := range facts {
		if slices.Contains(hosts, f.Log) && b.Withdrawal == nil {
			b.Withdrawn, b.Withdrawal = f.Reason, &facts[i]
		}
		b.Dropped = b.Dropped || f.Log == r.ledger.Own().ID()
	}
	if b.Disputed = len(openings) > 1 && (len(facts) > 0 || b.Down()); !b.Down() {
		return nil
	}
	b.Contents, b.Complete = nil, false // as it will be once they are erased
	if b.Dropped || sanction != "" {
		return nil
	}
	for _, rival := range openings {
		if rival.Ref == b.Host.Ref || slices.ContainsFunc(facts, func(f rules.Fact) bool { return f.Log == rival.Log }) {
			continue
		}
		if b.Doubtful, err = r.mayYetWin(rival, b.Host); b.Doubtful || err != nil {
			break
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
	for _, member := range r.ledger.Logs() {
		if _, has := held[member.ID()]; !has && member.ID() != host.Log && r.policy.Load().Retired[member.ID()] == "" {
			return true, err
		}
	}
	return false, err
}
