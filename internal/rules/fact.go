// Package rules draws conclusions from facts. It is pure: the same facts give
// the same conclusions on every node, in whatever order they arrived.
package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/priority"
)

// Ref is the place of an entry.
type Ref struct {
	Log   string
	Index uint64
}

// Place returns the entry as LOG/INDEX.
func (r Ref) Place() string { return fmt.Sprintf("%s/%d", r.Log, r.Index) }

// ParseRef reads what Place wrote.
func ParseRef(s string) Ref {
	log, digits, _ := strings.Cut(s, "/")
	index, _ := strconv.ParseUint(digits, 10, 64)
	return Ref{log, index}
}

// A Fact is what the rules need of one entry. Which fields are set depends on
// its type.
type Fact struct {
	Ref
	Type     string
	Time     time.Time
	Operator string

	// Key is the digest of the key that the entry brings or, for an operator's
	// work, of the key that signed it.
	Key          string
	Kind         string
	Organization string
	Proof        string // an identity's domain, repository or voucher
	Invitation   uint64 // which of its log's own invitations, from 1

	Disowns *Window // a recovery's

	Bundle   string
	Claims   string // the digest of the leaf's list of claims
	Replaces string
	Job      string
	Verdict  string
	Family   string
	Knew     bool // a reviewer said that it knew the author
	Plan     string
	ReportBy string
	Digest   string // of its evidence or its words
	Hazard   string
	Reason   string // a withdrawal's or a retraction's, or a challenge's ground
	Seal     *Seal

	ID    string // a contribution's
	About string // the ID of the contribution that it is under
}

// Seal is the commitment that an entry opened.
type Seal struct {
	Index      uint64
	Time       time.Time
	Commitment string
	Salt       string
}

// Window is where a recovery starts to disown: at an index on its own log, and on
// any other at a time.
type Window struct {
	Index uint64
	From  time.Time
}

// Signed returns the index at which the entry's log first took it.
func (f Fact) Signed() uint64 {
	if f.Seal != nil {
		return f.Seal.Index
	}
	return f.Index
}

// Entered returns when the entry's log first took it, sealed or not.
func (f Fact) Entered() time.Time {
	if f.Seal != nil {
		return f.Seal.Time
	}
	return f.Time
}

// Compare gives the record's order: time, log, index.
func Compare(a, b Fact) int {
	return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Log, b.Log), cmp.Compare(a.Index, b.Index))
}

// Timed is a fact with the times at which the federation held something: its
// entry, or the commitment that it opened.
type Timed struct {
	Fact
	priority.Times
}

// first returns the rival that came first. Record order breaks a full tie.
func first(rivals []Timed) Timed {
	return slices.MinFunc(rivals, func(a, b Timed) int {
		return cmp.Or(priority.Compare(a.Times, b.Times), Compare(a.Fact, b.Fact))
	})
}

func filter[T any](items []T, keep func(T) bool) []T {
	kept := items[:0:0]
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
