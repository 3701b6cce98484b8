package wire

import "maps"

// signatureMembers are the top-level members that a leaf holds by digest.
var signatureMembers = []string{"sig", "key_sig", "voucher_sig", "sponsor_sig", "consent_sig"}

// Detach returns an entry as its leaf holds it: each signature is replaced by
// the digest of its JSON value, quotes included.
func Detach(signed Object) Object {
	detached := maps.Clone(signed)
	for _, name := range signatureMembers {
		if v, ok := signed[name]; ok {
			detached[name] = Digest(v)
		}
	}
	return detached
}

// Holds reports whether signed is the entry that a leaf holds. No hash but the leaf's covers it.
func Holds(leaf, signed Object) bool {
	return signed != nil && string(Canonical(Detach(signed))) == string(Canonical(leaf["entry"]))
}

// HoldsText is [Holds] for the two as they are stored.
func HoldsText(leaf, signed []byte) bool {
	l, _ := ParseObject(leaf)
	s, _ := ParseObject(signed)
	return l != nil && Holds(l, s)
}

// Commitment returns what a "sealed" entry holds for a detached entry and a
// salt of 64 hex digits.
func Commitment(detached Object, salt string) string {
	return Digest(Object{"entry": detached, "salt": salt})
}
