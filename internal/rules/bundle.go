package rules

import (
	"cmp"
	"slices"

	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/wire"
)

// Contents is what a bundle's own files say. It holds digests and IDs only,
// since all that derives from the files' text must be erasable.
type Contents struct {
	Key      string   // the manifest's operator_key_digest
	Claims   []string // empty if the files give no claim IDs
	Replaces string   `json:",omitempty"`
	// Evidence has the kinds of each claim's evidence, and Replicates the claims
	// that each replication claim is of.
	Evidence   map[string]Evidence
	Replicates map[string][]string `json:",omitempty"`
	// Plan is the digest of its plan, and Registrations the pre-registrations that it
	// cites, if it has one.
	Plan          string   `json:",omitempty"`
	Registrations []string `json:",omitempty"`
	// Goals are those that it cites, each with the claims that are said to answer it.
	Goals map[string][]string `json:",omitempty"`
	// Posts and Ideas are those that it cites.
	Posts []string `json:",omitempty"`
	Ideas []string `json:",omitempty"`
}

// Fits reports whether an opening tells the truth about the files. The audit
// leaves that unchecked, so a log could list any claim, or any signer.
func (c *Contents) Fits(opening Fact) bool {
	return len(c.Claims) > 0 && Says(opening, c.Key, c.ClaimsDigest()) && (opening.Claims == "" || opening.Replaces == c.Replaces)
}

// ClaimsDigest returns the digest of the list of claims.
func (c *Contents) ClaimsDigest() string { return wire.Digest(wire.Strings(c.Claims)) }

// Says reports whether an opening has this signer and, unless it is of the short
// form, this list of claims.
func Says(opening Fact, key, claims string) bool {
	return opening.Key == key && (opening.Claims == "" || opening.Claims == claims)
}

// Vouched returns the openings that some other log's "x_erased" bears out. Once the
// files are gone, that is all that can tell a true opening from a false one.
// A node that is alone takes its own word.
func Vouched(openings, erasures []Fact, alone bool) (vouched []Fact) {
	for _, erasure := range erasures {
		if slices.ContainsFunc(openings, func(o Fact) bool { return (alone || o.Log != erasure.Log) && Says(o, erasure.Key, erasure.Claims) }) {
			return filter(openings, func(o Fact) bool { return Says(o, erasure.Key, erasure.Claims) })
		}
	}
	return nil
}

// An Opening is a "bundle" entry, with the times of the entry itself.
type Opening struct {
	Timed
	// Priority is the times of the commitment that it opened, on every log that
	// sealed or lodged it; if it was never sealed, those of the entry.
	Priority priority.Times
}

// Host picks, from the openings of one bundle that count, the one whose log
// decides for it. There is at least one.
func Host(openings []Opening) Opening {
	byPriority := make([]Timed, len(openings))
	for i, o := range openings {
		byPriority[i] = Timed{o.Fact, o.Priority}
	}
	winner := first(byPriority)
	if winner.Seal != nil {
		// Several logs may have opened that one commitment: the author tried a
		// second host, or a member sealed a copy. Its times cannot part them.
		var same []Timed
		for _, o := range openings {
			if o.Seal != nil && o.Seal.Commitment == winner.Seal.Commitment {
				same = append(same, o.Timed)
			}
		}
		winner = first(same)
		earliest := winner.Times
		for _, o := range same {
			if priority.Names(o.Seal.Salt, o.Log) && priority.InTime(o.Times, earliest) {
				winner = o
			}
		}
	}
	return openings[slices.IndexFunc(openings, func(o Opening) bool { return o.Ref == winner.Ref })]
}

// A Bundle is an opened bundle.
type Bundle struct {
	Hash   string
	Host   Opening
	Author *Operator
	// Contents is nil until this node has the files that give the claim IDs.
	Contents *Contents
	// Vouched is set when a member that has erased the files bears its opening out.
	Vouched bool
	// Screened is set when it has the clean hazard screens that the federation
	// requires. Until then its files are neither fetched nor served.
	Screened bool
	// Complete is set once this node holds every file.
	Complete bool

	// Withdrawn is why it is down on every node, or "": its host's withdrawal,
	// which is then Withdrawal, or what its author's home has decided.
	Withdrawn  string
	Withdrawal *Fact
	// Dropped is set when this node, or the member that it is a replica of, has withdrawn it.
	Dropped bool
	// Disputed is set when several logs opened it and one of them withdrew it, or when its author's
	// sanction rests on receipts that are not all in, so that a late one could bring it down or back.
	Disputed bool
	// Doubtful is set while such a receipt is still to be expected. Its files are
	// then kept, since they may be the only copy of a rightful host's bundle.
	Doubtful bool
	// Unsure is set when only its files can tell whether the log that withdrew it is
	// its host: another log opened it with another signer or other claims.
	Unsure bool
}

// Replaces returns the hash of the bundle that it says it corrects, or "".
func (b *Bundle) Replaces() string {
	if b.Host.Claims == "" && b.Contents != nil {
		return b.Contents.Replaces
	}
	return b.Host.Replaces
}

// Down reports whether this node must not hold the bundle's files.
func (b *Bundle) Down() bool { return b.Withdrawn != "" || b.Dropped }

// Readable reports whether its claims and paths can be served.
func (b *Bundle) Readable() bool { return b.Screened && b.Contents != nil && !b.Down() }

// RankAuthors sorts the bundles that hold one claim, so that the first gives it
// its author and priority. One whose files have been read beats one whose files
// have not, or a member could list another's claim under an old commitment and
// never show the files.
func RankAuthors(bundles []*Bundle) { slices.SortFunc(bundles, Precedence) }

// Precedence is the order of [RankAuthors].
func Precedence(a, b *Bundle) int {
	unread := func(b *Bundle) int {
		if b.Contents == nil && !b.Vouched {
			return 1
		}
		return 0
	}
	return cmp.Or(unread(a)-unread(b), priority.Compare(a.Host.Priority, b.Host.Priority), Compare(a.Host.Fact, b.Host.Fact))
}

// A Screen is a verifier's hazard verdict on a bundle, at its host.
type Screen struct {
	Fact
	Verifier *Operator
	Group    Group
	// Answered is set for a copyright finding whose rights were confirmed.
	Answered bool
}

// CleanScreens counts the organizations, other than the author's, whose first
// screen found no hazard. The screens are in record order, and each keeps counting as
// it did when it was made.
func CleanScreens(author *Operator, screens []Screen) int {
	clean, voted := 0, map[string]bool{"": true, author.ID: true}
	for _, s := range screens {
		organization := s.Verifier.OrganizationAt(s.Entered())
		if !s.Verifier.Counts(s.Fact) || voted[organization] || voted[s.Verifier.ID] || s.Group.Joins(organization, author.OrganizationAt(s.Entered())) ||
			slices.ContainsFunc(s.Group, func(other string) bool { return voted[other] }) {
			continue
		}
		voted[organization], voted[s.Verifier.ID] = true, true
		if s.Hazard == "none" || s.Answered {
			clean++
		}
	}
	return clean
}
