package audit

import "github.com/sjnode/sjnode/internal/wire"

// A passkey is the record of one passkey, which outlives its removal.
type passkey struct {
	observer string
	index    uint64
	removed  uint64 // 0 while it is held: a removal is never a log's first entry
}

func (p passkey) heldBy(observer string) bool { return p.observer == observer && p.removed == 0 }

func (s *store) loadPasskey(key string) (p passkey, ok bool) {
	ok = s.get(passkeyRows+key, func(f *fields) { p = passkey{observer: f.str(), index: f.uint(), removed: f.uint()} })
	return p, ok
}

// savePasskey records a passkey, and how many its observer then holds.
func (s *store) savePasskey(key string, p passkey, held uint64) {
	s.set(passkeyRows+key, row{}.str(p.observer).uint(p.index).uint(p.removed))
	s.set(observerRows+p.observer, row{}.uint(held))
}

// passkeysHeld reports how many passkeys an observer holds, and whether it ever held one.
func (s *store) passkeysHeld(observer string) (held uint64, ever bool) {
	ever = s.get(observerRows+observer, func(f *fields) { held = f.uint() })
	return held, ever
}

// task is rule 42.
func (a *auditor) task() {
	owner, index, ok := a.keyOwner(a.entry.Str("operator_key_digest"))
	if !ok || owner != a.operator() {
		a.fail("signer", "the task's operator_key_digest names no key of operator %s", a.operator())
		return
	}
	key, _ := a.keyAt(a.loadOperator(owner), index+1)
	a.expect("sig", "the key that operator_key_digest names", key.Key)
}

// addPasskey is the first half of rule 43.
func (a *auditor) addPasskey() {
	a.names("observer", "observer")
	a.signedByLog()
	key, observer := a.entry.Str("key"), a.members.Str("observer")
	held, ever := a.passkeysHeld(observer)
	if id := wire.ObserverID(key); !ever && id != observer {
		a.fail("key", "an observer's first passkey gives its ID, and this one gives %s, not %s", id, observer)
	}
	if earlier, ok := a.loadPasskey(key); ok {
		a.fail("key", "the passkey was already recorded at entry %d", earlier.index)
		return
	}
	a.savePasskey(key, passkey{observer: observer, index: a.index}, held+1)
}

// removePasskey is the second half of rule 43.
func (a *auditor) removePasskey() {
	a.names("observer", "observer")
	a.signedByLog()
	key, observer := a.entry.Str("key"), a.members.Str("observer")
	p, _ := a.loadPasskey(key)
	if !p.heldBy(observer) {
		a.fail("key", "observer %s does not hold the passkey to be removed", observer)
		return
	}
	held, _ := a.passkeysHeld(observer)
	p.removed = a.index
	a.savePasskey(key, p, held-1)
}

// signedByObserver is rule 44. It looks up the few passkeys that can have made
// the signature, so its cost does not depend on how many the observer holds.
func (a *auditor) signedByObserver() {
	observer := a.members.Str("observer")
	if held, _ := a.passkeysHeld(observer); held == 0 {
		a.fail("signer", "observer %s holds no passkey on this log", observer)
		return
	}
	var keys []string
	for _, key := range a.passkeys {
		if p, _ := a.loadPasskey(key); p.heldBy(observer) {
			keys = append(keys, key)
		}
	}
	a.expect("sig", "a passkey that the observer holds", keys...)
}

// backers is rule 45.
func (a *auditor) backers() {
	a.signedByLog()
	for _, item := range a.entry.List("backers") {
		backer, _ := item.(wire.Object)
		if _, ever := a.passkeysHeld(backer.Str("observer")); !ever {
			a.fail("signer", "backer %s has never had a passkey on this log", backer.Str("observer"))
		}
	}
}

// Passkey returns the observer for which a log has recorded a passkey, or "", and whether that
// observer still holds it.
func Passkey(r Reader, key string) (observer string, held bool, err error) {
	s := store{reader: r}
	p, ok := s.loadPasskey(key)
	return p.observer, ok && p.removed == 0, s.err
}

// Observed reports whether a log has ever recorded a passkey for an observer.
func Observed(r Reader, observer string) (bool, error) {
	s := store{reader: r}
	_, ever := s.passkeysHeld(observer)
	return ever, s.err
}
