package record

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// An operator's merits are the sum of the awards of every subject. The indexer examines a
// subject again whenever they could change, and keeps the sums in the same commit, so that
// reading them costs the same however long a career is.

const (
	rowMerits   = "merits/"   // <operator>
	rowBuilders = "builders/" // <operator>, <item>: how many organizations build on it; and then <organization>: with how many claims

	// A reader waits so long for the indexer, and then adds up a career itself, if that has
	// no more than maxRecounted entries and subjects.
	meritsPatience = time.Second
	maxRecounted   = 2000
)

var errBehind = wire.Refuse(wire.CodeUnavailable, "this node is still working out this operator's reputation; try again shortly, or use another member").After(5)

// followed is how far the index is exact: it has followed so many touches, and every
// deadline up to a time.
type followed struct {
	epoch, touches uint64
	until          time.Time
}

// reached notes how far the index is exact. Deadlines that later touches bring do not matter,
// since a reader waits for those touches too.
func (x *indexer) reached(touches uint64, until time.Time) {
	x.followed.Store(&followed{x.epoch, touches, until})
	x.advanced.Fire()
}

// award adds a subject's awards to their operators' merits, or with -1 takes them back.
func (x *indexer) award(awards []rules.Award, n int) error {
	for _, a := range awards {
		m, err := readMerits(x.writes, a.Operator)
		if err != nil {
			return err
		}
		if a.Kind != rules.BuiltOn {
			m.Add(a.Kind, n)
		} else if err := x.build(&m, a, n); err != nil {
			return err
		}
		kv.SetJSON(x.writes, rowMerits+wire.Scope(a.Operator), m)
	}
	return nil
}

func (x *indexer) build(m *rules.Merits, a rules.Award, n int) error {
	add := func(key string) (before, after int, err error) {
		stored, err := kv.GetUint(x.writes, key)
		if before, after = int(stored), int(stored)+n; after > 0 {
			kv.SetUint(x.writes, key, uint64(after))
		} else {
			x.writes.Set(key, nil)
		}
		return before, after, err
	}
	item := rowBuilders + wire.Scope(a.Operator) + wire.Scope(a.Item)
	before, after, err := add(item + wire.Scope(wire.Digest(a.Builder)))
	if err == nil && (before == 0 || after == 0) { // the organization's first claim on it, or its last
		before, after, err = add(item)
		m.Rebuilt(before, after)
	}
	return err
}

func readMerits(rows kv.Getter, operator string) (rules.Merits, error) {
	m, err := kv.GetJSON[rules.Merits](rows, rowMerits+wire.Scope(operator))
	if m == nil {
		return rules.Merits{}, err
	}
	return *m, nil
}

// Merits returns what counts for and against an operator, by all that has been filed, as of
// now. It is never stale: if it cannot be had in bounded time, the error is a refusal.
func (r *Record) Merits(ctx context.Context, operator string) (rules.Merits, error) {
	return whole(r, func() (rules.Merits, error) {
		now := r.ledger.Now()
		if current, err := r.awaitExact(ctx, now); err != nil {
			return rules.Merits{}, err
		} else if current {
			return readMerits(r.store, operator)
		}
		return r.Recount(operator, now)
	})
}

// awaitExact reports whether the index has come to be exact for what has been filed.
func (r *Record) awaitExact(ctx context.Context, now time.Time) (bool, error) {
	touches, err := kv.GetUint(r.store, rowTouches)
	if err != nil {
		return false, err
	}
	var patience <-chan time.Time
	for epoch := r.epoch.Load(); ; {
		advanced, at := r.advanced.Next(), r.followed.Load()
		covers := func(touches uint64) bool { return at != nil && at.epoch == epoch && at.touches >= touches }
		if covers(touches) && !now.After(at.until) {
			return true, nil
		}
		if late := r.late.Load(); late != nil && late.epoch == epoch && !covers(late.touches) {
			return false, nil // another reader has waited in vain for less
		}
		if patience == nil {
			timer := time.NewTimer(meritsPatience)
			defer timer.Stop()
			patience = timer.C
			r.stirred.Fire() // the ledger's clock may have jumped past a deadline
		}
		select {
		case <-advanced:
		case <-patience:
			r.late.Store(&followed{epoch: epoch, touches: touches})
			return false, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// Recount is [Record.Merits] without the index. It refuses a long career, and never counts part of one.
func (r *Record) Recount(operator string, now time.Time) (m rules.Merits, err error) {
	subjects, err := r.subjectsOf(operator)
	if err != nil {
		return m, err
	}
	builders := map[string]map[string]bool{}
	for _, scope := range subjects {
		l, err := r.list(scope, now)
		if err != nil {
			return m, err
		}
		for _, a := range l.Awards {
			switch {
			case a.Operator != operator:
			case a.Kind != rules.BuiltOn:
				m.Add(a.Kind, 1)
			case builders[a.Item] == nil:
				builders[a.Item] = map[string]bool{a.Builder: true}
			default:
				builders[a.Item][a.Builder] = true
			}
		}
	}
	for _, organizations := range builders {
		m.Rebuilt(0, len(organizations))
	}
	return m, nil
}

// subjectsOf returns the scopes of all that may bring an operator an award.
func (r *Record) subjectsOf(operator string) ([]string, error) {
	found, read := map[string]bool{}, 0
	add := func(err error, ids ...string) error {
		for _, id := range ids {
			found[wire.Scope(id)] = true
		}
		if read++; err == nil && max(read, len(found)) > maxRecounted {
			return errBehind
		}
		return err
	}
	authored := func(f rules.Fact) error {
		b, err := r.bundle(f.Bundle)
		if b == nil || err != nil {
			return add(err)
		}
		claims, err := r.Claims(b)
		for i := 0; i < len(claims) && err == nil; i++ {
			builders, linkErr := r.linked(rowBears, claims[i], maxRecounted+1)
			err = add(linkErr, append(builders, claims[i])...)
		}
		return err
	}
	judged := func(f rules.Fact) error {
		claims, err := r.judged(f)
		return add(err, claims...)
	}
	cited := func(id string) error {
		claims, err := r.claimsCiting(id)
		return add(err, claims...)
	}
	err := errors.Join(
		r.EachContribution(operator, cited),
		r.each(ofAuthor, operator, authored), r.each(ofVerifier, operator, judged),
		r.each(ofCased, operator, func(f rules.Fact) error { return add(nil, f.Bundle) }),
	)
	if errors.Is(err, errBehind) {
		return nil, errBehind
	}
	return slices.Sorted(maps.Keys(found)), err
}
