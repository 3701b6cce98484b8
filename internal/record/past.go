package record

import (
	"errors"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxUntimed is how many leaves in a row, of unknown types and with no time, are looked past.
const maxUntimed = 1000

// At returns the record as it was when the logs had these sizes, for reading claims. Later
// withdrawals count all the same, since what they erased cannot be read.
func (r *Record) At(sizes map[string]uint64) *Record { return &Record{shared: r.shared, sizes: sizes} }

// has reports whether an entry is within the sizes that the record is read at.
func (r *Record) has(entry rules.Ref) bool { return r.sizes == nil || entry.Index < r.sizes[entry.Log] }

// SizeAt returns how many entries a log had stamped before some time.
func (r *Record) SizeAt(log string, at time.Time) (size uint64, err error) {
	size = uint64(sort.Search(int(r.ledger.Counted(log)), func(index int) bool {
		for i := index; i >= max(0, index-maxUntimed) && err == nil; i-- {
			var leaf wire.Object
			leaf, err = r.ledger.Leaf(log, uint64(i))
			if stamped, ok := wire.ParseTime(leaf.Str("timestamp")); ok {
				return !stamped.Before(at)
			}
		}
		return false
	}))
	return size, err
}

// EachClaim visits, in the order of their IDs, the claims that any opening lists.
func (r *Record) EachClaim(visit func(id string) error) error {
	_, err := whole(r, func() (none struct{}, err error) {
		for from, more := "", true; more && err == nil; {
			var scopes []string // a few at a time, so that no scan stays open for long
			err = r.store.Scan(rowFact+string(ofClaim), from, func(rest string, _ []byte) bool {
				if scope := rest[:wire.ScopeSize]; len(scopes) == 0 || scopes[len(scopes)-1] != scope {
					scopes, from = append(scopes, scope), scope+strings.Repeat("\xff", wire.ScopeSize+1)
				}
				return len(scopes) < maxIndexed
			})
			more = len(scopes) == maxIndexed
			for i := 0; i < len(scopes) && err == nil; i++ {
				err = visit("claim:" + unscope(scopes[i]))
			}
		}
		return none, err
	})
	return err
}

// Edition returns a name that changes whenever a bundle may have come down, or the record is read
// under other rules: whatever was copied out of it before must then go. The channel
// closes when it may have.
func (r *Record) Edition() (string, <-chan struct{}, error) {
	next := r.edited.Next()
	name, err := r.store.Get(rowEdition)
	return string(name), next, err
}

func (f *filer) newEdition() {
	f.writes.Set(rowEdition, []byte(chance.Secret(8)))
	f.renamed = true
}

// editAfterWithdrawal starts an edition at once, since the bundle's erasure may wait. A log that could
// never be its host starts none, or any member could keep every snapshot provisional.
func (f *filer) editAfterWithdrawal(log, hash string) {
	held, err := f.held(hash)
	openings, factsErr := f.facts(ofBundle, hash)
	binds := slices.Contains(f.heeded(), log) || f.writes.Writes()[ofBundle.prefix(hash)] != nil || // it has opened it in this very commit
		slices.ContainsFunc(openings, func(o rules.Fact) bool { return slices.Contains(f.policy.Load().lineage(o.Log), log) })
	if held != nil && binds || err != nil || factsErr != nil {
		f.newEdition()
	}
}

// editAfterBan does the same for a log that could be the operator's home.
func (f *filer) editAfterBan(ban rules.Fact, operator string) error {
	ban.Operator = operator
	standIn, err := f.isStandIn(ban)
	_, registered, keyErr := audit.KeyAt(f.ledger.Audit(ban.Log), operator, ban.Index)
	if registered && !standIn {
		f.newEdition()
	}
	return errors.Join(err, keyErr)
}
