package record

import (
	"slices"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const ofCiting topic = "K" // openings that cite a post or a goal

// Threads is the roll of those in a field, or about a subject, or given "" of all.
func Threads(fieldOrSubject string) Roll { return Roll{"threads " + fieldOrSubject, true} }

// Posts is the roll of a thread.
func Posts(thread string) Roll { return Roll{"posts " + thread, false} }

func (f *filer) forum(fact rules.Fact, entry wire.Object) {
	if fact = f.contribution(fact, entry); fact.Type == "post" {
		f.enrol(Posts(entry.Str("thread")), fact)
		return
	}
	for _, name := range append(entry.Strs("fields"), entry.Str("about"), "") {
		f.enrol(Threads(name), fact)
	}
}

// postAwards credits the writers of the posts that a reproduced claim's study cites. bundles are
// those that hold the claim.
func (r *Record) postAwards(bundles []*rules.Bundle) (awards []rules.Award, err error) {
	author := bundles[0].Author
	var cited []string
	for _, b := range first(bundles, maxVersions) {
		if b.Author.ID == author.ID && b.Contents != nil {
			cited = append(cited, b.Contents.Posts...)
		}
	}
	if len(cited) == 0 {
		return nil, nil
	}
	by, err := r.builderOf(bundles[0])
	if err != nil {
		return nil, err
	}
	slices.Sort(cited)
	for _, id := range first(slices.Compact(cited), maxFoundations) {
		post, err := r.contribution(id)
		if err != nil {
			return nil, err
		}
		if post != nil && !post.Gone() && by.credits(post.Writer) {
			awards = append(awards, rules.Award{Operator: post.Operator, Kind: rules.BuiltOn, Item: id, Builder: by.name})
		}
	}
	return awards, nil
}

// claimsCiting returns the claims of the studies that cite something.
func (r *Record) claimsCiting(id string) (claims []string, err error) {
	bundles, err := r.pointedTo(ofCiting, id)
	for _, b := range bundles {
		if b.Contents != nil {
			claims = append(claims, b.Contents.Claims...)
		}
	}
	return claims, err
}
