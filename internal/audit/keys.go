package audit

import (
	"encoding/hex"
	"hash/crc32"
	"sync/atomic"

	"github.com/sjnode/sjnode/internal/wire"
)

// KeyRecord is an operator's key and the index of the entry that gave it.
type KeyRecord struct {
	Index uint64
	Key   string
}

// KeyAt returns the key from an operator's last key, key_rotation or
// key_recovery entry below index n.
func KeyAt(r Reader, operator string, n uint64) (KeyRecord, bool, error) {
	s := store{reader: r}
	key, ok := s.keyAt(s.loadOperator(operator), n)
	return key, ok && s.err == nil, s.err
}

// KeyOwner returns the operator that holds or once held a key, and the index of
// the entry that gave it.
func KeyOwner(r Reader, keyDigest string) (operator string, index uint64, ok bool, err error) {
	s := store{reader: r}
	operator, index, ok = s.keyOwner(keyDigest)
	return operator, index, ok, s.err
}

func (s *store) keyOwner(digest string) (operator string, index uint64, ok bool) {
	ok = s.get(ownerRows+digest, func(f *fields) { operator, index = f.str(), f.uint() })
	return operator, index, ok
}

func (s *store) nthKey(o operator, n uint64) (key KeyRecord) {
	s.mustGet(numbered(keyRows+o.id+"/", n), func(f *fields) {
		key = KeyRecord{Index: f.uint(), Key: keyText(f.bytes())}
	})
	return key
}

// recentKeys has the keys that were last written out. A signer's is read for each of its entries.
var recentKeys [1 << 10]atomic.Pointer[[2]string]

func keyText(raw []byte) string {
	slot := &recentKeys[crc32.ChecksumIEEE(raw[:min(len(raw), 32)])%uint32(len(recentKeys))]
	known := slot.Load()
	if known == nil || known[0] != string(raw) {
		known = &[2]string{string(raw), wire.Scheme + hex.EncodeToString(raw)}
		slot.Store(known)
	}
	return known[1]
}

func (s *store) keyAt(o operator, index uint64) (found KeyRecord, ok bool) {
	// search only moves up after a row below the index, so the last one seen is the latest.
	below := search(o.keys, func(n uint64) bool {
		key := s.nthKey(o, n)
		if key.Index < index {
			found = key
		}
		return key.Index < index
	})
	return found, below > 0
}

// takeKey makes the entry's key the operator's, subject to rule 23.
func (a *auditor) takeKey(o operator) {
	key := a.entry.Str("key")
	digest := wire.KeyDigest(key)
	if owner, index, taken := a.keyOwner(digest); taken {
		a.fail("key", "the key went to operator %s at entry %d, and a key is used only once", owner, index)
		return
	}
	raw, _ := hex.DecodeString(wire.Hex(key)) // it passed rule 12
	a.set(ownerRows+digest, row{}.str(o.id).uint(a.index))
	a.set(numbered(keyRows+o.id+"/", o.keys), row{}.uint(a.index).str(string(raw)))
	o.keys++
	a.saveOperator(o)
}

// register is rules 21 to 23.
func (a *auditor) register() {
	key, o := a.entry.Str("key"), a.loadOperator(a.operator())
	if id := wire.OperatorID(key); id != o.id {
		a.fail("key", "the key's operator ID is %s, but the leaf names %s", id, o.id)
	}
	a.expect("sig", "the key that it registers", key)
	if o.keys > 0 {
		a.fail("key", "operator %s already registered at entry %d", o.id, a.nthKey(o, 0).Index)
		return
	}
	a.takeKey(o)
}

// rotate is rule 24.
func (a *auditor) rotate() {
	a.names("operator", "operator")
	o := a.loadOperator(a.operator())
	a.signedBy(o, a.index, "sig")
	a.expect("key_sig", "the new key", a.entry.Str("key"))
	if o.keys > 0 {
		a.takeKey(o)
	}
}

// recoverKey is rules 25 to 28.
func (a *auditor) recoverKey() {
	a.names("operator", "operator")
	if a.entry.Str("kind") == "invited" {
		a.signedByLog()
	} else {
		a.expect("sig", "the new key", a.entry.Str("key"))
	}
	a.vouchedByLog()

	o := a.loadOperator(a.operator())
	if o.keys == 0 {
		a.fail("signer", "operator %s is not registered, so it has no key to recover", o.id)
		return
	}
	a.recoversThroughStrongest(o)
	switch since := a.entry.Uint("since"); {
	case since > a.index:
		a.fail("key", "the recovery disowns from entry %d, which is after its own index %d", since, a.index)
	case since < a.index:
		a.disown(&o, window{since: since, until: a.index})
	}
	a.takeKey(o)
}

func (a *auditor) recoversThroughStrongest(o operator) {
	claimed := a.claimedIdentity()
	held, ok := o.identity(claimed.Kind)
	if !ok {
		a.fail("key", "operator %s has no %s identity to recover through", o.id, claimed.Kind)
		return
	}
	strongest := held
	for _, id := range o.identities {
		if Stronger(id.Kind, strongest.Kind) {
			strongest = id
		}
	}
	switch {
	case strongest != held:
		a.fail("key", "operator %s must recover through its %s identity, which is stronger than its %s one", o.id, strongest.Kind, held.Kind)
	case claimed.proof() != held.proof():
		a.fail("key", "the recovery names %s, but the operator's %s identity names %s", claimed.proof(), held.Kind, held.proof())
	}
}

// A window is the indexes from since up to until, in which a recovery disowns
// an operator's signatures.
//
// Recording windows, instead of undoing what they cover, keeps a recovery cheap
// however much it disowns. An operator's live windows ascend at both ends: a
// new one ends last, so it covers and replaces all that start no earlier.
type window struct{ since, until uint64 }

func (s *store) nthWindow(o operator, n uint64) (w window) {
	s.mustGet(numbered(windowRows+o.id+"/", n), func(f *fields) { w = window{since: f.uint(), until: f.uint()} })
	return w
}

// disown adds a window. The caller saves the operator.
func (s *store) disown(o *operator, w window) {
	n := search(o.windows, func(n uint64) bool { return s.nthWindow(*o, n).since < w.since })
	s.set(numbered(windowRows+o.id+"/", n), row{}.uint(w.since).uint(w.until))
	o.windows = n + 1
}

// disowned reports whether a recovery has disowned what the operator logged at index.
func (s *store) disowned(o operator, index uint64) bool {
	n := search(o.windows, func(n uint64) bool { return s.nthWindow(o, n).since <= index })
	return n > 0 && index < s.nthWindow(o, n-1).until
}
