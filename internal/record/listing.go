package record

import (
	"errors"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/importance"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/postings"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// filesGrace is how long a new claim is kept out of the index for want of its files, so
	// that a feed gives it once, with its text.
	filesGrace = time.Minute
	// A claim that a member has flooded with entries reads more subjects than one commit can
	// watch, and is examined by the clock as well.
	maxWatched  = 2048
	floodedPoll = time.Hour
	// Of each claim, so many distinct words and dependencies can be searched for.
	maxWords        = 512
	maxTitleWords   = 256
	maxDependencies = 1000
)

var everyClaim = postings.TermOf("claim", "")

// termsOf returns what a bundle's files let one of its claims be found by.
func termsOf(b *bundle.Bundle, c bundle.Claim) []postings.Term {
	terms := []postings.Term{postings.TermOf("type", c.Value.Type())}
	for kind, values := range map[string][]string{
		"word":       slices.Concat(first(rules.IndexedWords(c.Value.Str("statement")), maxWords), first(rules.IndexedWords(b.Title), maxTitleWords)),
		"field":      first(b.Fields, bundle.MaxFields), // its host may not have checked
		"depends_on": first(c.DependsOn, maxDependencies),
	} {
		for _, value := range values {
			terms = append(terms, postings.TermOf(kind, value))
		}
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

func first[T any](items []T, most int) []T { return items[:min(len(items), most)] }

func termsKey(hash, claim string) string { return rowTerms + wire.Scope(hash) + wire.Scope(claim) }

// A listing is a claim as the index has it. A bundle with a case, or a checked proof, has one too, for its awards.
type listing struct {
	// Number is its place in this node's sequence of changes, or 0 if it is not listed.
	Number   uint64          `json:",omitempty"`
	Terms    []postings.Term `json:",omitempty"`
	Statuses []string        `json:",omitempty"`
	Awards   []rules.Award   `json:",omitempty"`
	// Panels are its ratings that habits are fitted to, and Study is where its stake is kept, if it has one.
	Panels []importance.Panel `json:",omitempty"`
	Study  []byte             `json:",omitempty"`
	stake  []byte
	// Watched is scopes, end to end, and Due when time alone may change it, in Unix milliseconds.
	Watched []byte
	Due     int64 `json:",omitempty"`
}

// Shown picks, from the bundles that hold a claim, the one whose files stand for it: if the
// first has been withdrawn, the claim can still be read in any other.
func Shown(bundles []*rules.Bundle) *rules.Bundle {
	return bundles[max(0, slices.IndexFunc(bundles, (*rules.Bundle).Readable))]
}

// list works out a subject's listing, but for its number.
func (r *Record) list(subject string, now time.Time) (l listing, err error) {
	r = r.traced()
	due, err := r.describe(&l, "claim:"+unscope(subject), now)
	awards, cased, caseErr := r.caseAwards(wire.DigestPrefix + unscope(subject))
	forChecks, checked, proofErr := r.proofAwards("proof:" + unscope(subject))
	l.Awards, err = slices.Concat(l.Awards, awards, forChecks), errors.Join(err, caseErr, proofErr)
	watched := r.trace.watched()
	if poll := now.Add(floodedPoll); len(watched) > maxWatched && (due.IsZero() || poll.Before(due)) {
		due = poll
	}
	if !due.IsZero() {
		l.Due = due.Add(time.Millisecond - 1).UnixMilli()
	}
	for _, scope := range first(watched, maxWatched) {
		if scope != subject || cased || checked { // a touch of a claim finds it without a row
			l.Watched = append(l.Watched, scope...)
		}
	}
	return l, err
}

func (r *Record) describe(l *listing, id string, now time.Time) (due time.Time, err error) {
	bundles, err := r.Claim(id)
	if err != nil || len(bundles) == 0 {
		return due, err
	}
	shown := Shown(bundles)
	if patience := shown.Host.Time.Add(filesGrace); !shown.Readable() && !shown.Down() && now.Before(patience) {
		return patience, nil
	}
	claim, err := r.Dossier(id, bundles)
	if err != nil {
		return due, err
	}
	l.Statuses = claim.StandingAt(now).Statuses
	if l.Awards, err = r.claimAwards(id, bundles, claim, l.Statuses, now); err != nil {
		return due, err
	}
	if due, err = r.weigh(l, id, bundles, claim, now); err != nil {
		return due, err
	}
	if next := claim.NextChange(now); due.IsZero() || !next.IsZero() && next.Before(due) {
		due = next
	}
	l.Terms = []postings.Term{everyClaim, postings.TermOf("author", bundles[0].Author.ID)}
	for _, status := range l.Statuses {
		l.Terms = append(l.Terms, postings.TermOf("status", status))
	}
	// A correction may bring other fields and another title. Others' copies may not.
	for _, b := range first(bundles, maxVersions) {
		if b.Readable() && (b == shown || b.Author.ID == bundles[0].Author.ID) {
			terms, termsErr := kv.GetJSON[[]postings.Term](r.store, termsKey(b.Hash, id))
			if err = errors.Join(err, termsErr); terms != nil && len(l.Terms) < 2*(maxWords+maxDependencies) {
				l.Terms = append(l.Terms, *terms...)
			}
		}
	}
	slices.Sort(l.Terms)
	l.Terms = slices.Compact(l.Terms)
	return due, err
}
