package record

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// format changes whenever filing does; a record of another format is rebuilt.
const format = 22

const (
	maxDeletes = 10_000 // in one transaction
	// quickRebuild is how long a start or a reload waits for the record, so that
	// only a long rebuild is ever seen from outside.
	quickRebuild = 2 * time.Second
)

// SetPolicy takes a new policy, after the ledger has taken the new members. If
// what has been filed no longer holds, the record empties and fills again.
func (r *Record) SetPolicy(p Policy) error {
	r.filing.Lock() // so that no commit of the index comes between the two
	err := r.rebase(p)
	if err == nil {
		err = r.startRun(p)
	}
	if r.filing.Unlock(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), quickRebuild)
	defer cancel()
	_ = r.fill(ctx) // Run goes on with it, and reports its errors
	return nil
}

func (r *Record) rebase(p Policy) error {
	defer r.emptied.Fire()
	// A member that returns has a log to catch up with too.
	r.epoch.Store((r.epoch.Load() | 1) + 2)
	r.policy.Store(&p)
	basis, _ := json.Marshal([]any{format, fmt.Sprint(p.Retired), fmt.Sprint(p.Successors)})
	basis = append(basis, p.ReplicaOf...) // a rebuild repeats every erasure and every fetch
	stored, err := r.store.Get(rowBasis)
	if err != nil || bytes.Equal(stored, basis) && r.matchesLogs() {
		return err
	}
	if stored != nil {
		r.logger.Warn("rebuilding the record from the logs")
	}
	for _, q := range r.queues {
		q.ahead, q.horizon = nil, ""
	}
	// The basis goes first and returns last, so that a crash starts this again.
	for doomed, from := (map[string][]byte{rowBasis: nil}), ""; len(doomed) > 0 && err == nil; {
		err, doomed = r.store.Commit(doomed), map[string][]byte{}
		err = errors.Join(err, kv.ScanPast(r.store, "", from, func(bad *kv.RowError) { doomed[bad.Key] = nil }, func(key string, _ []byte) bool {
			doomed[key], from = nil, key
			return len(doomed) < maxDeletes
		}))
	}
	if err != nil {
		return err
	}
	return r.store.Commit(map[string][]byte{rowBasis: basis})
}

// startRun names the index's next stretch of numbers, and has every claim examined again
// if the policy or the members are not what they were.
func (r *Record) startRun(p Policy) error {
	f, run := r.filer(), chance.Secret(8)
	number, err := kv.GetUint(r.store, rowNumber)
	stored, storedErr := r.store.Get(rowPolicy)
	if err := errors.Join(err, storedErr, r.recall(number)); err != nil {
		return err
	}
	kv.SetUint(f.writes, rowRun+run, number)
	if policy := sha256.Sum256(fmt.Append(nil, p, r.ledger.Scopes())); !bytes.Equal(stored, policy[:]) {
		f.writes.Set(rowPolicy, policy[:])
		f.touch(touchAll, wire.EmptyRoot)
		f.newEdition()
	}
	r.run.Store(&run)
	return f.commit()
}

// matchesLogs is false after the state has been restored from a backup.
func (r *Record) matchesLogs() bool {
	return !slices.ContainsFunc(r.ledger.Logs(), func(log *tlog.Log) bool {
		c, err := r.cursor(log)
		root, rootErr := log.Root(c.Size)
		return err != nil || rootErr != nil || root != c.Root
	})
}

// fill ends a rebuild, by filing all that the logs hold.
func (r *Record) fill(ctx context.Context) error {
	epoch := r.epoch.Load()
	if epoch%2 == 0 {
		return nil
	}
	err := r.CatchUp(ctx)
	if err == nil {
		r.epoch.CompareAndSwap(epoch, epoch+1)
		r.stirred.Fire()
		r.edited.Fire()
	}
	return err
}

// whole runs a read unless the record is being rebuilt. Half of the facts can
// give another conclusion, such as that a backdated copy came first and its
// withdrawal stands, and what is erased or logged on that cannot be undone.
func whole[T any](r *Record, read func() (T, error)) (result T, err error) {
	if epoch := r.epoch.Load(); epoch%2 == 0 {
		if result, err := read(); r.epoch.Load() == epoch {
			return result, err
		}
	}
	return result, ErrRebuilding
}

// ErrRebuilding answers every question until a rebuild has ended.
var ErrRebuilding = wire.Refuse(wire.CodeUnavailable, "this node is rebuilding its record; try again shortly, or use another member").After(5)
