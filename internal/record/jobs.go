package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/collusion"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const rowJob = "job/" // <log>, age: an entry that judges a bundle or a goal's proof, as a fact

// auditedAs returns the kind of job that an entry answers, or "" if the collusion audit
// leaves it out, and its verdicts.
//
// A match and a duplicate check are left out, since each is about two authors.
func auditedAs(entry wire.Object) (kind string, verdicts wire.Object) {
	switch job := entry.Str("job"); {
	case rules.IsReview(job):
		return "review", entry.Obj("claims")
	case job == "reproduction" || job == "proof_check":
		return job, entry.Obj("claims")
	case entry.Type() == "citation_check":
		return entry.Type(), entry.Obj("citations")
	case entry.Type() == "x_rating":
		return collusion.Rating, nil
	case entry.Type() == "challenge_review" || entry.Type() == "goal_check":
		return entry.Type(), wire.Object{"": entry["verdict"]}
	}
	return "", nil
}

// sides says which verdicts are for the work that they judge, and which against.
var sides = map[string]collusion.Side{
	"reproduced": collusion.For, "mismatch": collusion.Against,
	"passed": collusion.For, "failed": collusion.Against,
	"sound": collusion.For, "minor_issues": collusion.For, "major_issues": collusion.Against, "unsound": collusion.Against,
	"supports": collusion.For, "partly_supports": collusion.For, "does_not_support": collusion.Against,
	"rejected": collusion.For, "upheld": collusion.Against,
}

// job lists an answer under its log, newest first, with its worst verdict, or its mean score in hundredths.
func (f *filer) job(fact rules.Fact, entry wire.Object) {
	kind, verdicts := auditedAs(entry)
	if kind == "" {
		return
	}
	job := rules.Fact{Time: fact.Entered(), Operator: fact.Operator, Key: fact.Key, Bundle: cmp.Or(fact.Bundle, entry.Str("proof")), Job: kind, Family: bundle.Family(entry.Str("model_family"))}
	for _, name := range verdicts.Names() {
		if verdict := verdicts.Str(name); sides[verdict] != collusion.None && sides[job.Verdict] != collusion.Against {
			job.Verdict = verdict
		}
	}
	if scores := entry.Obj("scores"); kind == collusion.Rating {
		var sum uint64
		for claim := range scores {
			sum += scores.Uint(claim)
		}
		job.Verdict = strconv.FormatUint(100*sum/uint64(len(scores)), 10)
	}
	f.writes.Set(rowJob+wire.Scope(fact.Log)+kv.Uint(math.MaxUint64-fact.Index), encodeFact(job))
}

// Jobs returns, of the newest so many answers on each log, those that count: on work that
// has opened, at a log that may judge it. A canary never opens. Organizations are as they
// are now. Those of a group stay apart, or a ring could merge to hide what it had done.
//
// Answers that a recovery has disowned are among them, or a ring could clear its own trail.
func (r *Record) Jobs(ctx context.Context, newest int) ([]collusion.Job, error) {
	return whole(r, func() (jobs []collusion.Job, err error) {
		bundleOf, proofOf, operator := remembering(r.bundle), remembering(r.contribution), remembering(r.operator)
		authorOf := func(f rules.Fact) (*rules.Operator, error) { // nil unless its log may judge the work
			if f.Job == "goal_check" {
				p, err := proofOf(f.Bundle)
				if p == nil || !p.Hosts(f.Log) {
					return nil, err
				}
				return p.Writer, err
			}
			b, err := bundleOf(f.Bundle)
			if b == nil || !r.hosts(f.Log, b) && f.Job != "challenge_review" { // which any member may take
				return nil, err
			}
			return b.Author, err
		}
		for _, log := range r.ledger.Logs() {
			facts, err := r.answers(log.ID(), newest)
			if err != nil {
				return nil, err
			}
			for _, f := range facts {
				author, err := authorOf(f)
				checker, checkerErr := operator(f.Operator)
				if err := errors.Join(err, checkerErr, ctx.Err()); err != nil {
					return nil, err
				}
				if author == nil || checker == nil || !checker.Counts(f) && f.Job != collusion.Rating || checker.Organization == "" || author.Organization == "" {
					continue
				}
				score, _ := strconv.Atoi(f.Verdict)
				jobs = append(jobs, collusion.Job{
					Host: f.Log, Bundle: f.Bundle, Checker: checker.Organization, Checked: author.Organization, Author: author.ID,
					Family: f.Family, Kind: f.Job, Side: sides[f.Verdict], Score: float64(score), Time: f.Time,
				})
			}
		}
		return jobs, nil
	})
}

func (r *Record) answers(log string, newest int) (facts []rules.Fact, err error) {
	scanErr := r.store.Scan(rowJob+wire.Scope(log), "", func(age string, row []byte) bool {
		f := rules.Fact{Ref: rules.Ref{Log: log, Index: math.MaxUint64 - kv.ParseUint(age)}}
		err = decodeFact(string(row), &f)
		facts = append(facts, f)
		return err == nil && len(facts) < newest
	})
	return facts, errors.Join(err, scanErr)
}

func remembering[T any](read func(string) (*T, error)) func(string) (*T, error) {
	known := map[string]*T{}
	return func(id string) (found *T, err error) {
		found, ok := known[id]
		if !ok {
			found, err = read(id)
			known[id] = found
		}
		return found, err
	}
}

// Stamp returns a text that changes whenever anything is filed, or the record is read under
// other rules.
func (r *Record) Stamp() (string, error) {
	return whole(r, func() (string, error) {
		p, err := r.Progress()
		return fmt.Sprint(r.epoch.Load(), p.Filed, p.Changes), err
	})
}
