// Package priority decides what "first" means across logs, any one of which
// may lie about the time. Nodes and offline verifiers share it.
package priority

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"
)

const (
	// LodgingWindow is how soon some host must seal a lodged commitment for the
	// lodging to count.
	LodgingWindow = 24 * time.Hour
	// ChoiceWindow is how far behind the first log the one that an operator
	// chose may be, and still become its home or its bundle's host.
	ChoiceWindow = time.Minute
)

// Times says when something was first held.
type Times struct {
	// Claimed is the earliest receipt. One log can backdate it.
	Claimed time.Time
	// Corroborated is the earliest time by which two logs held it, and zero
	// until they do. No single log can make it earlier than the truth.
	Corroborated time.Time
}

// Of returns the times of something, given when each log first held it.
func Of(held map[string]time.Time) Times {
	var sorted []time.Time
	for _, t := range held {
		sorted = append(sorted, t)
	}
	slices.SortFunc(sorted, time.Time.Compare)
	sorted = append(sorted, time.Time{}, time.Time{})
	return Times{Claimed: sorted[0], Corroborated: sorted[1]}
}

// Compare orders rivals for control: first corroborated, uncorroborated last,
// and then by the claimed time.
func Compare(a, b Times) int {
	switch alone := a.Corroborated.IsZero(); {
	case alone == b.Corroborated.IsZero():
		return cmp.Or(a.Corroborated.Compare(b.Corroborated), a.Claimed.Compare(b.Claimed))
	case alone:
		return 1
	}
	return -1
}

// Settled reports whether the winner is first even on the loser's own word.
func Settled(winner, loser Times) bool {
	return !winner.Corroborated.IsZero() && winner.Corroborated.Before(loser.Claimed)
}

// InTime reports whether a chosen log is close enough behind the first one for
// the choice to stand. While neither is corroborated, it is.
func InTime(chosen, first Times) bool {
	if chosen.Corroborated.IsZero() {
		return first.Corroborated.IsZero()
	}
	return first.Corroborated.IsZero() || !chosen.Corroborated.After(first.Corroborated.Add(ChoiceWindow))
}

// Lodged reports whether a lodging counts, given the commitment's first seal.
func Lodged(at, sealed time.Time) bool { return !sealed.After(at.Add(LodgingWindow)) }

// Salt returns a commitment's salt that names the author's chosen host: 16
// unpredictable bytes, then 16 that tie them to the host's log ID.
//
// A commitment is public, so any member can seal a copy of it unread and open
// that when the host opens. The salt is under the commitment, so the copy
// still names the real host.
func Salt(secret [16]byte, host string) string {
	tag := sha256.Sum256(append(secret[:], host...))
	return hex.EncodeToString(secret[:]) + hex.EncodeToString(tag[:16])
}

// Names reports whether a salt names this host.
func Names(salt, host string) bool {
	raw, err := hex.DecodeString(salt)
	return err == nil && len(raw) == 32 && Salt([16]byte(raw), host) == salt
}
