package record

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/tlog"
)

// maxFalseCovers is how many x_cross_log entries with a wrong root are passed
// over in the search for a member's receipt.
const maxFalseCovers = 8

// A cover is one head in an x_cross_log.
type cover struct {
	Index uint64    `json:"i"` // of the x_cross_log
	Time  time.Time `json:"t"`
	Root  string    `json:"r"`
	size  uint64
}

// crossLog keeps only heads larger than the member's earlier ones, so the first
// key past an index is also the first x_cross_log that covers it.
func (f *filer) crossLog(fact rules.Fact, entry wire.Object) error {
	for _, item := range entry.List("heads") {
		head, _ := item.(wire.Object)
		pair, size := wire.Scope(head.Str("log"))+wire.Scope(fact.Log), head.Uint("size")
		most, err := kv.GetUint(f.writes, rowCoverMost+pair)
		if err != nil {
			return err
		}
		if size > most {
			f.touch(touchSubject, fact.Log)
			kv.SetUint(f.writes, rowCoverMost+pair, size)
			kv.SetJSON(f.writes, rowCover+pair+kv.Uint(size), cover{Index: fact.Index, Time: fact.Time, Root: head.Str("root")})
		}
	}
	return nil
}

// cachedCovers is how many receipts are remembered. One that is found stays the first.
const cachedCovers = 16384

type coverKey struct {
	log    *tlog.Log
	index  uint64
	member string
	epoch  uint64
}

// firstCover finds a member's receipt for an entry of log.
func (r *Record) firstCover(log *tlog.Log, index uint64, member string) (*cover, error) {
	if r.sizes != nil {
		return r.seekCover(log, index, member)
	}
	key := coverKey{log, index, member, r.epoch.Load()}
	if found, ok := r.covers.Get(key); ok {
		return found, nil
	}
	if most, err := kv.GetUint(r.store, rowCoverMost+wire.Scope(log.ID())+wire.Scope(member)); most <= index {
		return nil, err
	}
	found, err := r.seekCover(log, index, member)
	if found != nil {
		r.covers.Add(key, found)
	}
	return found, err
}

// seekCover checks the root, which filing does not, since the replica may have reached that
// size since.
func (r *Record) seekCover(log *tlog.Log, index uint64, member string) (found *cover, err error) {
	tries := 0
	scanErr := r.store.Scan(rowCover+wire.Scope(log.ID())+wire.Scope(member), kv.Uint(index+1), func(rest string, value []byte) bool {
		c := &cover{size: kv.ParseUint(rest)}
		if err = json.Unmarshal(value, c); err != nil || c.size > r.ledger.Counted(log.ID()) ||
			!r.has(rules.Ref{Log: member, Index: c.Index}) || !r.has(rules.Ref{Log: log.ID(), Index: c.size - 1}) {
			return false
		}
		var root string
		if root, err = log.Root(c.size); err == nil && root == c.Root {
			found = c
		}
		tries++
		return err == nil && found == nil && tries <= maxFalseCovers
	})
	return found, errors.Join(err, scanErr)
}

// Agreed returns the largest size of a log, as this node holds it, that most of
// the other members have cross-logged. It is where to retire a log that has
// misbehaved.
func (r *Record) Agreed(id string) (size uint64, root string, err error) {
	log := r.ledger.Log(id)
	if log == nil {
		return 0, wire.EmptyRoot, nil
	}
	sizes := []uint64{}
	for _, member := range r.ledger.Logs() {
		if member == log || r.policy.Load().Retired[member.ID()] != "" {
			continue
		}
		// A member that covers an index covers all before it.
		sizes = append(sizes, uint64(sort.Search(int(log.Size()), func(index int) bool {
			c, coverErr := r.firstCover(log, uint64(index), member.ID())
			err = errors.Join(err, coverErr)
			return c == nil
		})))
	}
	if slices.Sort(sizes); len(sizes) > 0 {
		size = sizes[(len(sizes)-1)/2]
	}
	root, rootErr := log.Root(size)
	return size, root, errors.Join(err, rootErr)
}

// A holding is how a log first came to hold something: as an entry of its own,
// or through a cover of another log's.
type holding struct {
	time  time.Time
	entry rules.Fact
	cover *cover
}

type holdings map[string]holding // by log

// hold finds each log's earliest holding of any of the entries.
func (r *Record) hold(entries ...rules.Fact) (holdings, error) {
	held := holdings{}
	note := func(log string, h holding) {
		if known, ok := held[log]; !ok || h.time.Before(known.time) {
			held[log] = h
		}
	}
	members := r.ledger.Logs()
	for _, entry := range entries {
		log := r.ledger.Log(entry.Log)
		if log == nil {
			continue
		}
		note(entry.Log, holding{entry.Time, entry, nil})
		for _, member := range members {
			if member == log {
				continue
			}
			c, err := r.firstCover(log, entry.Index, member.ID())
			if err != nil {
				return nil, err
			}
			if c != nil {
				note(member.ID(), holding{c.Time, entry, c})
			} else {
				r.trace.await(member.ID())
				r.trace.await(entry.Log) // its replica may be what is short
			}
		}
	}
	return held, nil
}

func (h holdings) times() priority.Times {
	held := make(map[string]time.Time, len(h))
	for log, holding := range h {
		held[log] = holding.time
	}
	return priority.Of(held)
}

func (r *Record) timed(fact rules.Fact) (rules.Timed, error) {
	held, err := r.hold(fact)
	return rules.Timed{Fact: fact, Times: held.times()}, err
}

// holders returns the entries that hold a commitment and count, and its first
// seal. Lodgings do not count until there is a seal.
func (r *Record) holders(commitment string) (entries []rules.Fact, seal rules.Fact, err error) {
	facts, err := r.facts(ofCommitment, commitment)
	i := slices.IndexFunc(facts, func(f rules.Fact) bool { return f.Type == "sealed" })
	if err != nil || i < 0 {
		return nil, seal, err
	}
	seal = facts[i]
	facts = slices.DeleteFunc(facts, func(f rules.Fact) bool { return !priority.Lodged(f.Time, seal.Time) })
	return firstOfEachLog(facts), seal, nil
}

// Proof returns every member's receipt for an entry or, if the entry opened a
// commitment, for that.
func (r *Record) Proof(ref rules.Ref) (*protocol.Proof, error) {
	return whole(r, func() (*protocol.Proof, error) { return r.proof(ref) })
}

func (r *Record) proof(ref rules.Ref) (*protocol.Proof, error) {
	receipt, err := r.ledger.Receipt(ref.Log, ref.Index)
	if err != nil {
		return nil, err
	}
	leaf, err := wire.ParseObject(receipt.Leaf)
	if err != nil {
		return nil, err
	}
	var seal rules.Fact
	var entries []rules.Fact
	if sealed := leaf.Obj("sealed"); sealed != nil {
		if entries, seal, err = r.holders(wire.Commitment(leaf.Obj("entry"), sealed.Str("salt"))); err != nil {
			return nil, err
		}
	}
	if len(entries) == 0 {
		entries = []rules.Fact{{Ref: ref, Time: receipt.Time()}}
	}
	held, err := r.hold(entries...)
	if err != nil {
		return nil, err
	}
	proof := &protocol.Proof{Entry: *receipt}
	proof.Claimed, proof.Corroborated = FormatTimes(held.times())
	earliest := func(a, b string) int { return cmp.Or(held[a].time.Compare(held[b].time), cmp.Compare(a, b)) }
	for _, log := range slices.SortedFunc(maps.Keys(held), earliest) {
		if receipt, err = r.receipt(log, held[log]); err != nil {
			return nil, err
		}
		proof.Receipts = append(proof.Receipts, *receipt)
		if held[log].entry.Type == "x_commitment" && proof.Seal == nil {
			if proof.Seal, err = r.ledger.Receipt(seal.Log, seal.Index); err != nil {
				return nil, err
			}
		}
	}
	return proof, nil
}

func (r *Record) receipt(log string, h holding) (*protocol.Receipt, error) {
	if h.cover == nil {
		return r.ledger.Receipt(log, h.entry.Index)
	}
	receipt, err := r.ledger.Receipt(log, h.cover.Index)
	if err != nil {
		return nil, err
	}
	receipt.Covers, err = r.ledger.Covered(h.entry.Log, h.entry.Index, h.cover.size)
	return receipt, err
}

// FormatTimes writes the two times as the API does.
func FormatTimes(t priority.Times) (claimed string, corroborated *string) {
	if !t.Corroborated.IsZero() {
		corroborated = new(wire.FormatTime(t.Corroborated))
	}
	return wire.FormatTime(t.Claimed), corroborated
}
