package rounds

import (
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/importance"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A rating is a signed call, which no log takes. The host keeps it, and once four are in logs an
// "x_rating" for each, with the call as its evidence: the reasons are then erasable, like any report.

const (
	// rowEdition is the edition of the rubric that every open round has been brought to.
	rowEdition = "rounds/edition"
	// maxReview is how much of each review's report a rater is given.
	maxReview = 64 << 10
	// MaxRatingBytes has room for the longest reasons for every claim of a bundle.
	MaxRatingBytes = 256 << 10
)

// logged turns a rating into the entry that will stand for it.
func (r *Rounds) logged(round *Round, a Answer) (Answer, error) {
	call := wire.Canonical(a.Entry)
	if f, err := r.Public.Open(wire.DigestBytes(call)); err == nil { // it has no time and need name no edition, so anyone could send it again
		_ = f.Close()
		return a, wire.Refuse(wire.CodeConflict, `this very rating is public, from an earlier edition of the rubric; rate by the job's scale, and add "edition": %d`, round.Rated)
	} else if !errors.Is(err, blockstore.ErrNotFound) {
		return a, err
	}
	paths := wire.Object{client.RatingFile: wire.DigestBytes(call)}
	return Answer{Operator: a.Operator, Evidence: [][]byte{call, wire.Canonical(paths)}, Entry: wire.Object{
		"type": "x_rating", "bundle": round.Bundle, "edition": float64(round.Rated), "time": wire.FormatTime(r.Ledger.Now()), "size": float64(r.Ledger.Own().Size()),
		"operator": a.Operator, "model_family": a.Entry["model_family"], "model": a.Entry["model"], "scores": a.Entry["scores"], "evidence": wire.Digest(paths),
	}}, nil
}

// rated says how a round's claims stand, to a rater whose answer has just been taken. That stands even
// if a score cannot be read.
func (r *Rounds) rated(round *Round) (claims []client.RatedClaim) {
	for _, id := range round.ClaimsFor(rules.Rating) {
		standing := &client.RatingCount{Ratings: len(round.Done(rules.Rating))}
		if standing.Revealed = standing.Ratings >= importance.Raters; standing.Revealed {
			if score, _ := r.Record.Importance(id); score != nil {
				standing.Score = new(score.Points.Float())
			}
		}
		claims = append(claims, client.RatedClaim{ClaimID: id, Importance: standing})
	}
	return claims
}

// rerate follows the edition in force. The sweep erases the files of the ratings that it drops.
func (r *Rounds) rerate(tx *ledger.Tx, round *Round) (err error) {
	dropped, ended := round.Rerate()
	for _, a := range dropped {
		tx.Set(rowVerdict+wire.Hex(a.Entry), nil)
	}
	for _, lease := range ended {
		err = errors.Join(err, r.endLease(tx, round, lease))
	}
	return err
}

// noteEdition marks the edition of a host's first round.
func noteEdition(tx *ledger.Tx, round *Round) error {
	row, err := tx.Get(rowEdition)
	if row == nil && err == nil {
		kv.SetUint(tx, rowEdition, uint64(round.Edition))
	}
	return err
}

// followEdition has every open round rated again, after the federation has changed its rubric.
func (r *Rounds) followEdition(ctx context.Context) error {
	edition := uint64(r.Record.Rubric())
	if row, err := r.Ledger.State().Get(rowEdition); row == nil || kv.ParseUint(row) == edition {
		return err
	}
	for from, more := "", true; more; {
		var ids []string
		err := r.Ledger.State().Scan(rowRound, from, func(id string, _ []byte) bool {
			ids, from = append(ids, id), id+"\x00"
			return len(ids) < MaxSampled
		})
		for i := 0; i < len(ids) && err == nil; i++ {
			err = r.with(ctx, ids[i], func(round *Round) error {
				if round.Sig == "" || round.Ended != "" || round.Closed || round.Edition <= round.Rated && len(round.Done(rules.Rating)) >= importance.Raters {
					return nil
				}
				_, err := r.refresh(round)
				if err == nil {
					err = r.change(ctx, round, nil)
				}
				return err
			})
		}
		if more = len(ids) == MaxSampled; err != nil {
			return err
		}
	}
	return r.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		kv.SetUint(tx, rowEdition, edition)
		return nil
	})
}

func (r *Rounds) ratingJob(round *Round, lease rules.Lease) (*client.RatingJob, error) {
	study, claims, err := r.study(round)
	job := &client.RatingJob{Bundle: round.Bundle, Fields: study.Fields, Paper: study.Paper, Scale: Scale(r.Rules()), Reviews: []client.JobReview{}}
	for i, c := range study.Claims {
		if slices.Contains(lease.Claims, c.ClaimID) {
			job.Claims = append(job.Claims, client.JobRatedClaim{JobStudyClaim: c, Type: claims[i].Type(), Core: claims[i]["core"] == true})
		}
	}
	for _, a := range round.Answers {
		if rules.IsReview(a.Kind) && a.Voted() && err == nil {
			review := client.JobReview{Job: a.Kind, Verdicts: a.Verdicts}
			review.Report, err = r.report(a)
			job.Reviews = append(job.Reviews, review)
		}
	}
	return job, err
}

// report returns the start of the report of an answer that has been logged, or nil if that has been withdrawn.
func (r *Rounds) report(a rules.Answer) (*string, error) {
	v, err := kv.GetJSON[verdict](r.Ledger.State(), rowVerdict+wire.Hex(a.Entry))
	if v == nil || v.Logged == nil {
		return nil, err
	}
	leaf, err := r.Ledger.Leaf(r.Ledger.Own().ID(), *v.Logged)
	if err != nil {
		return nil, err
	}
	f, err := r.Public.Open(leaf.Obj("entry").Str("evidence"))
	text, err := files.Read(f, err, bundle.MaxMapBytes)
	if paths, _ := wire.ParseObject(text); err == nil {
		f, err = r.Public.Open(paths.Str("report.md"))
		text, err = files.Read(f, err, bundle.MaxEvidenceBytes)
	}
	if errors.Is(err, blockstore.ErrNotFound) {
		return nil, nil
	}
	return new(wire.Clean(string(text[:min(len(text), maxReview)]))), err
}
