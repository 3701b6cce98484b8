package tlog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Check reads a stored log from its first leaf to its signed head, and can repair it. It
// needs no [Log], since damage may keep one from opening.
//
// A repair is written only after all the leaves, as repaired, have given the head's root. So
// it can put back nothing but what was there.
type Check struct {
	Storage   Storage
	PublicKey string
	// Log is the log that is open on the same rows. It must be set if there is one.
	Log *Log
	// Pair reports whether an entry as signed belongs to its leaf.
	Pair func(Entry) bool

	Repair bool
	// Peers, if set, yields each peer's extension of up to count entries from start.
	Peers func(start uint64, count int) iter.Seq[*Extension]
	// CheckpointSeed is set for the node's own log.
	CheckpointSeed *[32]byte

	// From resumes a check after leaves that it found sound.
	From uint64
	// Step, if set, is told of the bytes just read, and how many of the leaves have been checked
	// and how many of the first are sound. Its error ends the check.
	Step func(bytes int, checked, sound, size uint64) error
}

// A Fault is damage that a [Check] found.
type Fault struct {
	Detail   string
	Repaired bool
}

const (
	// maxFaults is how many are listed. A last one counts the rest.
	maxFaults = 20
	// maxRepair is how many bytes of rows wait for one reading to reach the head. Any more
	// take another reading.
	maxRepair = 32 << 20
)

// Run returns what is damaged. The error is for a check that could not finish.
func (c Check) Run() ([]Fault, error) {
	if !wire.IsKey(c.PublicKey) {
		return nil, errors.New("the log's public key is malformed")
	}
	l := c.log()
	faults, ok, err := c.checkHead(l)
	if err != nil || !ok {
		return faults, err
	}
	more, proven, err := (&reading{Check: c, l: l}).run()
	st := *l.state.Load()
	if faults = append(faults, more...); err != nil || !proven || c.Log != nil || st.Held == st.Head.Size {
		return faults, err
	}
	// A replica that is catching up, or has just been given a later head, holds leaves beyond
	// its own. Their stored root was proved against that later one.
	root, err := l.tree(c.Storage).root(st.Held)
	if err != nil {
		return append(faults, Fault{Detail: "the hashes of the entries that it was catching up with are damaged"}), nil
	}
	c.From, st.Head = st.Head.Size, Head{Size: st.Held, Root: root}
	l.state.Store(&st)
	more, _, err = (&reading{Check: c, l: l, beyond: true}).run()
	return append(faults, more...), err
}

// run reads as often as the repairs take, and reports whether the leaves then gave the head's root.
func (r *reading) run() (faults []Fault, proven bool, err error) {
	for c, l := r.Check, r.l; ; {
		r.rows, r.faults, r.unlisted, r.unmended, r.full = kv.NewOverlay(c.Storage), nil, 0, 0, false
		if err := r.read(); err != nil {
			return nil, false, err
		}
		proven = r.edge.size == 0 || r.edge.root() == l.Head().Root
		switch {
		case !proven && r.From > 0:
			r.From = 0
			continue
		case !proven && r.Repair && r.Peers != nil && !r.distrust:
			r.distrust = true
			continue
		case !proven:
			r.faults = append(r.faults, Fault{Detail: fmt.Sprintf("its %d leaves do not give the root of its signed head", r.edge.size)})
		case r.Repair:
			if err := r.write(); err != nil {
				return nil, false, err
			}
		}
		if r.unlisted > 0 {
			r.faults = append(r.faults, Fault{fmt.Sprintf("%d more of its rows are damaged", r.unlisted), r.unmended == 0})
		}
		for _, f := range r.faults {
			faults = append(faults, Fault{f.Detail, f.Repaired && proven && r.Repair})
		}
		if !r.full || !proven || !r.Repair {
			return faults, proven, nil
		}
	}
}

// log returns a Log with no state yet.
func (c Check) log() *Log {
	id := wire.LogID(c.PublicKey)
	return &Log{storage: c.Storage, id: id, key: c.PublicKey, prefix: "t/" + wire.Scope(id), verifier: wire.NewVerifierSize(1, 64)}
}

// Entries returns the stored entries from start to end, which may be beyond the head.
func (c Check) Entries(start, end uint64) (entries []Entry, err error) {
	for l, size := c.log(), 0; start < end && len(entries) < MaxExtensionEntries && size < maxExtensionBytes; start++ {
		leaf, err := l.rowIn(c.Storage, rowLeaf, start)
		signed, signedErr := l.rowIn(c.Storage, rowSigned, start)
		if err := cmp.Or(err, signedErr); err != nil {
			return nil, err
		}
		entries, size = append(entries, Entry{leaf, signed}), size+len(leaf)+len(signed)
	}
	return entries, nil
}

// Freeze calls fn with [Log.Held], while neither the log nor its [State] can change.
func (c Check) Freeze(fn func(held uint64) error) error {
	if c.Log != nil {
		c.Log.writing.Lock()
		defer c.Log.writing.Unlock()
		if c.Log.unsure != nil {
			return errors.New("the log's last commit failed, so what is stored may be ahead of the node; restart the node, and check again")
		}
		return fn(c.Log.Held())
	}
	st, err := kv.GetJSON[state](c.Storage, c.log().prefix+rowState)
	if err != nil {
		return err
	}
	return fn(cmp.Or(st, new(state)).Held)
}

// A reading is one pass over a log.
type reading struct {
	Check
	l        *Log
	beyond   bool // its head is only where the leaves end, and has no checkpoint
	distrust bool // compare every leaf with a peer's, since ours agree with wrong hashes

	edge               edge
	rows               *kv.Overlay // what would repair it
	full               bool        // some did not fit
	faults             []Fault     // Repaired says that rows has the remedy
	unlisted, unmended int
}

func (r *reading) read() (err error) {
	size := r.l.Size()
	if r.edge, err = r.l.tree(r.Storage).edge(min(r.From, size)); err != nil {
		r.edge = edge{}
	}
	for sound := r.edge.size; r.edge.size < size; {
		stored, read, err := r.stored(size)
		if err != nil {
			return err
		}
		if !r.distrust && r.intact(stored) {
			for _, e := range stored {
				r.edge.add(tlog.RecordHash(e.Leaf), nil)
				r.checkCheckpoint()
			}
		} else {
			r.mend(stored)
		}
		if len(r.faults) == 0 {
			sound = r.edge.size
		}
		if r.Step != nil {
			if err := r.Step(read, r.edge.size, sound, size); err != nil {
				return err
			}
		}
	}
	return nil
}

// stored reads the next entries. A damaged row is nil.
func (r *reading) stored(size uint64) (entries []Entry, read int, err error) {
	row := func(kind string, index uint64) []byte {
		value, rowErr := r.l.rowIn(r.Storage, kind, index)
		if !errors.Is(rowErr, ErrDamaged) {
			err = cmp.Or(err, rowErr)
		}
		read += len(value)
		return value
	}
	for index := r.edge.size; index < size && len(entries) < MaxExtensionEntries && read < maxExtensionBytes; index++ {
		entries = append(entries, Entry{row(rowLeaf, index), row(rowSigned, index)})
	}
	return entries, read, err
}

func (r *reading) whole(e Entry) bool { return e.Leaf != nil && e.Signed != nil && r.Pair(e) }

func (r *reading) hasHash(index int64, hash tlog.Hash) bool {
	stored, _ := r.Storage.Get(r.l.tree(nil).hashKey(index))
	return bytes.Equal(stored, hash[:])
}

func (r *reading) intact(stored []Entry) bool {
	e, ok := r.edge, true
	for _, entry := range stored {
		ok = ok && r.whole(entry)
		e.add(tlog.RecordHash(entry.Leaf), func(index int64, hash tlog.Hash) { ok = ok && r.hasHash(index, hash) })
	}
	return ok
}

// mend goes through entries among which something is wrong, and notes what would be right.
func (r *reading) mend(stored []Entry) {
	theirs := r.fetch(len(stored))
	for i, ours := range stored {
		index, right := r.edge.size, ours
		if i < len(theirs) {
			right = theirs[i]
		} else if i > 0 && len(theirs) > 0 {
			return // the peer sent fewer, so ask again from here
		}
		hash := tlog.RecordHash(right.Leaf)
		if i >= len(theirs) {
			if likely := r.likelyHash(ours); likely != hash || ours.Leaf == nil {
				hash, right = likely, Entry{}
			} else if !r.whole(ours) {
				right.Signed = nil
			}
		}
		if right.Leaf == nil || !bytes.Equal(ours.Leaf, right.Leaf) {
			r.found(fmt.Sprintf("the leaf of entry %d is damaged", index), r.l.prefix+rowLeaf+kv.Uint(index), squeeze(right.Leaf), right.Leaf != nil)
		}
		if right.Leaf != nil && (right.Signed == nil || !bytes.Equal(ours.Signed, right.Signed)) {
			r.found(fmt.Sprintf("entry %d as signed is damaged", index), r.l.prefix+rowSigned+kv.Uint(index), squeeze(right.Signed), right.Signed != nil)
		}
		r.edge.add(hash, func(at int64, hash tlog.Hash) {
			if !r.hasHash(at, hash) {
				r.found(fmt.Sprintf("a hash that is stored with entry %d is damaged", index), r.l.tree(nil).hashKey(at), hash[:], true)
			}
		})
		r.checkCheckpoint()
	}
}

// likelyHash chooses between the next leaf's hash and the stored one, by which the tree above
// them bears out. A wrong choice only keeps the reading from giving the root.
func (r *reading) likelyHash(ours Entry) tlog.Hash {
	t, index, own := r.l.tree(r.Storage), r.edge.size, tlog.RecordHash(ours.Leaf)
	stored, err := t.leafHash(index)
	if err != nil || stored == own {
		return own
	}
	e, borneOut := r.edge, ours.Leaf == nil
	above := func(at int64, hash tlog.Hash) {
		borneOut = borneOut || hash != stored && r.hasHash(at, hash)
	}
	e.add(stored, above)
	if sibling, err := t.leafHash(e.size); err == nil && e.size%2 == 1 && e.size < r.l.Size() {
		e.add(sibling, func(at int64, hash tlog.Hash) {
			if hash != sibling {
				above(at, hash)
			}
		})
	}
	if borneOut || e.size == r.l.Size() && e.root() == r.l.Head().Root {
		return stored
	}
	return own
}

// fetch returns up to count entries that continue the reading towards a head of the log. If
// the log has forked, that may not be ours, so a peer that agrees with our hashes is preferred.
func (r *reading) fetch(count int) (best []Entry) {
	if !r.Repair || r.Peers == nil {
		return nil
	}
	for x := range r.Peers(r.edge.size, count) {
		e, ok := r.edge, x.Start == r.edge.size && len(x.Entries) > 0 && len(x.Entries) <= count && r.l.verify(x) == nil
		for _, entry := range x.Entries {
			ok = ok && r.whole(entry)
			e.add(tlog.RecordHash(entry.Leaf), nil)
		}
		if !ok || e.root() != x.Root {
			continue
		}
		if ours, _ := r.l.Root(x.End()); ours == x.Root || x.Head == r.l.Head() {
			return x.Entries
		} else if len(x.Entries) > len(best) {
			best = x.Entries
		}
	}
	return best
}

// checkCheckpoint checks that of the size which the reading has reached, if there is one.
func (r *reading) checkCheckpoint() {
	st, size := r.l.state.Load(), r.edge.size
	key, newest := r.l.prefix+rowCheckpoint+kv.Uint(size), size == st.Head.Size && !r.beyond
	text, err := r.Storage.Get(key)
	if err == nil && text == nil && (!newest || st.keys == nil) {
		return
	}
	h := Head{Size: size, Root: r.edge.root()}
	if _, checkErr := r.l.verifyCheckpoint(st, h, string(text)); err == nil && checkErr == nil {
		return
	}
	// Peers give only their newest, but a replica need not keep an older one.
	var right []byte
	if r.CheckpointSeed != nil && r.Repair {
		right = []byte{} // signed once the root is known to be the head's
	} else if newest && r.Repair && r.Peers != nil {
		for x := range r.Peers(size, 0) {
			if kept, err := r.l.verifyCheckpoint(st, h, x.Checkpoint); err == nil && kept != "" {
				right = []byte(kept)
				break
			}
		}
	}
	r.found(fmt.Sprintf("the checkpoint of size %d is damaged", size), key, right, right != nil || !newest)
}

func (r *reading) found(detail, key string, right []byte, mendable bool) {
	if mendable && r.Repair && r.rows.Size() >= maxRepair {
		r.full = true
		return
	}
	if mendable && r.Repair {
		r.rows.Set(key, right)
	}
	if len(r.faults) < maxFaults {
		r.faults = append(r.faults, Fault{detail, mendable})
	} else if r.unlisted++; !mendable {
		r.unmended++
	}
}

// write commits the repairs, each of which stands alone. They are all below the head, where
// nothing else writes.
func (r *reading) write() error {
	batch := kv.NewOverlay(nil)
	for key, value := range r.rows.Writes() {
		if value != nil && len(value) == 0 {
			h, head := Head{Size: kv.ParseUint(key[len(key)-8:])}, r.l.Head()
			root, _, err := r.l.tree(r.rows).prefixOf(h.Size, head.Size, rootOf(head))
			if errors.Is(err, ErrDamaged) && r.full {
				continue // the next reading repairs the hashes that prove it
			} else if err != nil {
				return err
			}
			h.Root = wire.FormatHash(root)
			value = []byte(newCheckpointSigner(r.l.id, *r.CheckpointSeed).sign(h))
		}
		if batch.Set(key, value); batch.Size() >= maxGroupBytes {
			if err := r.Storage.Commit(batch.Writes()); err != nil {
				return err
			}
			batch = kv.NewOverlay(nil)
		}
	}
	if batch.Size() == 0 {
		return nil
	}
	return r.Storage.Commit(batch.Writes())
}
