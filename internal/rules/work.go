package rules

import (
	"slices"
	"strings"
	"time"
)

// Work is the checking of one bundle, or of one challenge or addendum about a bundle,
// as its host keeps it.
type Work struct {
	// Author wrote the bundle, as a member of Organization, with Families.
	Author       string
	Organization string
	Families     []string
	Needs        Capacity
	Claims       []WorkClaim // in the order of claims.json
	// Cites is set if it has references, and Cited is the organizations of those that
	// are on the ledger.
	Cites bool     `json:",omitempty"`
	Cited []string `json:",omitempty"`
	// Pairs are earlier claims that its own may restate, and Originals those that they replicate.
	Pairs     []Pair `json:",omitempty"`
	Originals []Pair `json:",omitempty"`
	// MoreDuplicateChecks is how many it has beyond the first.
	MoreDuplicateChecks int `json:",omitempty"`

	Screens int `json:"-"` // how many clean ones open it, as the federation now says
	// Edition is that of the importance rubric, as the federation now says, or 0 if the work is not rated.
	// Rated is the one that its ratings, held or done, are under.
	Edition int `json:"-"`
	Rated   int `json:",omitempty"`
	// Uncounted is how many of its clean screens are disowned, or not a further organization's.
	Uncounted int `json:",omitempty"`

	Sealed  time.Time
	Reviews time.Time `json:",omitzero"` // when its sealed reviews opened
	Opened  time.Time `json:",omitzero"`
	// Closed is set once no new verdict could count, but a hazard panel's.
	Closed bool `json:",omitempty"`

	Canary    *Canary        `json:",omitempty"`
	Appeal    *Appeal        `json:",omitempty"`
	Challenge *ChallengeCase `json:",omitempty"`
	Idea      *IdeaCase      `json:",omitempty"`
	Addendum  *AddendumCase  `json:",omitempty"`
	Proof     *ProofCase     `json:",omitempty"`

	Prepaid []Prepaid
	Answers []Answer
	Leases  []Lease
	// Barred are the operators and organizations that get no more jobs on it.
	Barred []string
	Blocks []Block
	// Rights answer its copyright findings. RightsAsked is set once its author has let its home read those.
	Rights      []Right `json:",omitempty"`
	RightsAsked bool    `json:",omitempty"`
}

// IsTranscript reports whether the work is the screens of a lab's transcript.
func (w *Work) IsTranscript() bool { return w.Addendum != nil && w.Addendum.Transcript != "" }

// Open reports whether the work is public.
func (w *Work) Open() bool { return !w.Opened.IsZero() }

// WorkClaim is one of the bundle's claims.
type WorkClaim struct {
	ID                         string
	Computed, Measured, Proved bool `json:",omitempty"`
	// Kept is set if its evidence is checked by another round: that of the version that
	// this one corrects, or of a retired host. Earlier is the reproductions there.
	Kept    bool  `json:",omitempty"`
	Earlier Tally `json:",omitzero"`
	// RatedElsewhere is set if the round of the version that this one corrects rates it.
	RatedElsewhere bool `json:",omitempty"`
}

// A Tally is the votes of a claim's reproductions.
type Tally struct{ Reproduced, Mismatch int }

// TallyOf counts votes.
func TallyOf(votes []Verdict) Tally {
	return Tally{count(votes, "reproduced"), count(votes, "mismatch")}
}

// Passed reports whether the claim is reproduced.
func (t Tally) Passed() bool { return t.Reproduced >= Quorum && t.Reproduced > t.Mismatch }

// Failed reports whether its reproduction has failed.
func (t Tally) Failed() bool { return t.Mismatch >= Quorum && t.Mismatch > t.Reproduced }

// Settled reports whether it has done either.
func (t Tally) Settled() bool { return t.Passed() || t.Failed() }

// MaxOriginals is how many claims one replication claim can be of: its first ones.
const MaxOriginals = 16

// A Pair is one of a bundle's claims and an earlier claim, with the latter's bundle and
// its author's organization.
type Pair struct{ Claim, Earlier, Bundle, Organization string }

// A Canary is a twin of the bundle with one result moved.
type Canary struct {
	Bundle string
	Claims []string // in the order of the bundle's own
	// Moved are those that read the result.
	Moved []string
	// Entry and File are the digests of its signed entry and of the altered file.
	Entry, File string
	Salt        string
	Index       uint64
	Revealed    bool `json:",omitempty"`
}

// An Appeal is an author's call for more reproductions of the claims that failed.
type Appeal struct {
	Claims []string
	// From is how many answers the bundle had by then, and Until when the last of the
	// failures refutes.
	From  int
	Until time.Time
	Price int64
	// Earlier are the operators and organizations that had a verdict on the bundle.
	Earlier []string
}

// A ChallengeCase is the challenge that a panel judges.
type ChallengeCase struct {
	Index                               uint64
	Challenger, Claim, Ground, Evidence string
}

// An AddendumCase is the addendum that is screened.
type AddendumCase struct {
	Index uint64
	Words string
	// Transcript is the ID of a part of a lab's transcript, which is screened in the same way, and has no bundle.
	Transcript string `json:",omitempty"`
}

// A ProofCase is the proof of a goal that is checked.
type ProofCase struct{ ID, Swarm string }

// Prepaid is the jobs of one kind that an escrow can still pay for.
type Prepaid struct {
	Escrow, Kind string
	Left         int
	Each         int64
}

// Capacity is what a job takes, or what a verifier has.
type Capacity struct {
	Minutes  float64
	GPU      bool
	Bytes    int64
	Software []string
	// A bundle's proof checkers, and the bytes of the public data that it points to.
	Checkers []string `json:",omitempty"`
	Pointed  int64    `json:",omitempty"`
}

// A Seat is a job of some kind in a verifier's hands, now or before. Besides the
// protocol's kinds there are "canary", which its verifier sees as a reproduction, and
// "hazard_flag", which nobody is given.
type Seat struct {
	Kind, Operator, Organization, Family string
	Job                                  string `json:",omitempty"`
	Credits                              int64  `json:",omitempty"`
}

// An Answer is a job that has been done.
type Answer struct {
	Seat
	// Entry is its digest, or "" if it goes on no log. Logged is set once it is there,
	// and not only its commitment.
	Entry  string `json:",omitempty"`
	Logged bool   `json:",omitempty"`
	Time   time.Time
	Hazard string `json:",omitempty"`
	// Verdicts are by claim. A job that judges anything else has one, under "".
	Verdicts   map[string]string `json:",omitempty"`
	OverBudget bool              `json:",omitempty"`
	Finding    string            `json:",omitempty"` // the digest of a copyright finding
}

// Voted is false for a verifier that could neither run, reach nor judge anything. It is
// not paid, and its job goes to someone else.
func (a Answer) Voted() bool {
	for _, verdict := range a.Verdicts {
		if IsVote(verdict) {
			return true
		}
	}
	return a.Verdicts == nil
}

// IsVote reports whether a verdict says anything of the work.
func IsVote(verdict string) bool { return !strings.HasPrefix(verdict, "could_not_") }

// A Lease is a job that a verifier holds.
type Lease struct {
	Seat
	Claims             []string // that need a verdict
	Pairs              []Pair   `json:",omitempty"` // that do
	Assigned, Deadline time.Time
	Served             int
	// Model is set if the job was given for that model's passes, so that no other may answer it.
	Model string `json:",omitempty"`
}

// A Block is a report that a model's content filter stopped it on this work.
type Block struct {
	Organization, Family, Area string
}

// Done returns the answers of a kind that were votes.
func (w *Work) Done(kind string) []Answer {
	return filter(w.Answers, func(a Answer) bool { return a.Kind == kind && a.Voted() })
}

// Held returns the leases of a kind.
func (w *Work) Held(kind string) []Lease {
	return filter(w.Leases, func(l Lease) bool { return l.Kind == kind })
}

// Line returns what pays for the next job of a kind, or nil.
func (w *Work) Line(kind string) *Prepaid {
	if i := slices.IndexFunc(w.Prepaid, func(p Prepaid) bool { return p.Kind == kind && p.Left > 0 }); i >= 0 {
		return &w.Prepaid[i]
	}
	return nil
}

// Left returns how many more jobs of a kind are paid for.
func (w *Work) Left(kind string) (left int) {
	for _, p := range w.Prepaid {
		if p.Kind == kind {
			left += p.Left
		}
	}
	return left
}
