package record

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/importance"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Scores drift with the habits, so nectar cannot be summed ahead. The indexer keeps a stake for each
// rated claim, with all but its score worked out, and a reading adds them up.

const (
	rowStake  = "stake/" // <the first version of its study>, <claim>
	rowStakes = "stakes" // how often those have changed

	maxSettlers   = 32
	maxAnswered   = 8 // swarms, by one claim
	stakesPerScan = 1024
)

// A stake is who gains or loses by one claim's importance.
type stake struct {
	Panel  importance.Panel
	Author worker
	// Sign is 1 if the claim is established, and -1 if it counts against its author.
	Sign     int      `json:",omitempty"`
	Settlers []worker `json:",omitempty"`
	// Swarms are those that its study says it answers, and Claim is then its ID.
	Swarms []string `json:",omitempty"`
	Claim  string   `json:",omitempty"`
}

// A worker is an operator, and when it did the work, in Unix milliseconds.
type worker struct {
	Operator string `json:"o"`
	Time     int64  `json:"t"`
}

// weigh adds a claim's ratings to its listing. A panel joins the fit at the next full hour, which it returns
// if that is still to come.
func (r *Record) weigh(l *listing, id string, bundles []*rules.Bundle, c *rules.Claim, now time.Time) (due time.Time, err error) {
	panels, err := r.panels(id, bundles)
	if len(panels) == 0 {
		return due, err
	}
	for _, p := range panels {
		if from := p.Entries[importance.Raters-1].Time.Truncate(time.Hour).Add(time.Hour); !now.Before(from) {
			l.Panels = append(l.Panels, p.Panel)
		} else if due.IsZero() || from.Before(due) {
			due = from
		}
	}
	versions, err := r.Versions(bundles[0])
	s := stake{Panel: panels[len(panels)-1].Panel, Author: worker{bundles[0].Author.ID, bundles[0].Host.Entered().UnixMilli()}}
	if rules.Established(l.Statuses) && !c.Unavailable {
		s.Sign = 1
	} else if slices.Contains(l.Statuses, "refuted") {
		s.Sign = -1
	}
	for _, b := range bundles {
		if c.Retracted && slices.Contains(c.Versions, b.Hash) {
			byHost, retractionErr := r.retractedByHost(b)
			if err = errors.Join(err, retractionErr); byHost {
				s.Sign = -1
			}
		}
	}
	for _, f := range first(c.Settlers(l.Statuses, now), maxSettlers) {
		s.Settlers = append(s.Settlers, worker{f.Operator, f.Entered().UnixMilli()})
	}
	if s.Swarms = swarmsAnswered(id, bundles); len(s.Swarms) > 0 {
		s.Claim = id
	}
	if err == nil && (s.Sign != 0 || len(s.Settlers) > 0 || len(s.Swarms) > 0) {
		l.Study = []byte(wire.Scope(versions[0].Hash))
		l.stake, err = json.Marshal(s)
	}
	return due, err
}

// swarmsAnswered returns the swarms whose root a claim's bundles cite it for.
func swarmsAnswered(claim string, bundles []*rules.Bundle) (swarms []string) {
	for _, b := range bundles {
		if b.Contents == nil {
			continue
		}
		for _, goal := range slices.Sorted(maps.Keys(b.Contents.Goals)) {
			if wire.IsID("swarm", goal) && slices.Contains(b.Contents.Goals[goal], claim) && !slices.Contains(swarms, goal) {
				swarms = append(swarms, goal)
			}
		}
	}
	return first(swarms, maxAnswered)
}

// swarmShares returns each operator's parts, out of [rules.WholeShare], of a claim that has settled some swarms.
// Its author's group has none, or any study could double its nectar with a swarm of its own.
func (r *Record) swarmShares(s stake) (map[string]int, error) {
	if len(s.Swarms) == 0 {
		return nil, nil
	}
	author, err := r.operator(s.Author.Operator)
	if author == nil {
		return nil, err
	}
	group, err := r.Group(author.Organization)
	if err != nil {
		return nil, err
	}
	parts, settled := map[string]int{}, 0
	for _, id := range s.Swarms {
		swarm, _, err := r.Swarm(id)
		if swarm != nil {
			err = swarm.Whole()
		}
		if err != nil && !errors.Is(err, errFlooded) {
			return nil, err
		}
		if err != nil || swarm == nil || swarm.Root.Settlement == nil || swarm.Root.Settlement.Claim != s.Claim {
			continue
		}
		settled++
		for _, share := range swarm.Shares() {
			if o, err := r.operator(share.Operator); err != nil {
				return nil, err
			} else if o != nil && !group.Joins(author.Organization, o.Organization) {
				parts[o.ID] += share.Parts
			}
		}
	}
	for operator := range parts {
		parts[operator] /= settled
	}
	return parts, nil
}

// retractedByHost looks past an author's own retraction, which must not forestall a finding.
func (r *Record) retractedByHost(b *rules.Bundle) (bool, error) {
	notices, err := r.noticesOf(ofRetractions, b)
	return slices.ContainsFunc(notices, func(n rules.Notice) bool { return n.Operator == "" }), err
}

// restake brings a claim's stake, and its part in the habits, up to date. It reports whether its listing has changed.
func (x *indexer) restake(scope string, old, l *listing) (changed bool, err error) {
	if changed = !slices.Equal(old.Panels, l.Panels); changed {
		err = errors.Join(x.refit(old.Panels, -1), x.refit(l.Panels, 1))
	}
	if old.Study == nil && l.Study == nil {
		return changed, err
	}
	moved := !bytes.Equal(old.Study, l.Study)
	stored, storedErr := x.writes.Get(rowStake + string(old.Study) + scope)
	if !moved && bytes.Equal(stored, l.stake) {
		return changed, errors.Join(err, storedErr)
	}
	if x.writes.Set(rowStake+string(old.Study)+scope, nil); l.Study != nil {
		x.writes.Set(rowStake+string(l.Study)+scope, l.stake)
	}
	return changed || moved, errors.Join(err, storedErr, x.count(rowStakes))
}

// The kinds of [Earning].
const (
	EarnedByStudy    = "studies"
	EarnedBySettling = "settling"
	EarnedInSwarms   = "swarms"
	LostByFalling    = "losses"
)

// EarningKinds are all of those.
var EarningKinds = []string{EarnedByStudy, EarnedBySettling, EarnedInSwarms, LostByFalling}

// An Earning is some nectar, which for a loss is negative.
type Earning struct {
	Operator, Kind string
	Nectar         importance.Points
	// Time is when the work was done.
	Time time.Time
}

// NectarStamp waits a moment for the index to be exact, and returns a text that changes whenever nectar may have.
func (r *Record) NectarStamp(ctx context.Context) (string, error) {
	return whole(r, func() (string, error) {
		_, err := r.awaitExact(ctx, r.ledger.Now())
		stamp, stampErr := r.Stamp()
		stakes, stakesErr := kv.GetUint(r.store, rowStakes)
		refits, refitsErr := kv.GetUint(r.store, rowRefits)
		return fmt.Sprint(stamp, stakes, refits), errors.Join(err, stampErr, stakesErr, refitsErr)
	})
}

// Earnings visits all the nectar that there is. Its cost grows with the number of rated claims.
func (r *Record) Earnings(ctx context.Context, visit func(Earning)) error {
	_, err := whole(r, func() (any, error) {
		study, best, habits := "", map[[2]string]Earning{}, map[int]*importance.Habits{}
		flush := func() {
			for e := range maps.Values(best) {
				visit(e)
			}
			clear(best)
		}
		earn := func(w worker, kind string, nectar importance.Points) { // only by the top claim of a study
			if key := [2]string{w.Operator, kind}; nectar > best[key].Nectar {
				best[key] = Earning{w.Operator, kind, nectar, time.UnixMilli(w.Time)}
			}
		}
		err := r.eachStake(ctx, func(of string, s stake) (err error) {
			if of != study {
				flush()
			}
			if study = of; habits[s.Panel.Edition] == nil {
				if habits[s.Panel.Edition], err = r.Habits(s.Panel.Edition); err != nil {
					return err
				}
			}
			score := habits[s.Panel.Edition].Score(s.Panel)
			if s.Sign > 0 {
				earn(s.Author, EarnedByStudy, score)
			} else if s.Sign < 0 {
				visit(Earning{s.Author.Operator, LostByFalling, -score, time.UnixMilli(s.Author.Time)})
			}
			for _, settler := range s.Settlers {
				earn(settler, EarnedBySettling, score/10)
			}
			shares, err := r.swarmShares(s)
			for operator, parts := range shares {
				earn(worker{operator, s.Author.Time}, EarnedInSwarms, score*importance.Points(parts)/rules.WholeShare)
			}
			return err
		})
		flush()
		return nil, err
	})
	return err
}

// eachStake visits each study's stakes together. visit may read the record.
func (r *Record) eachStake(ctx context.Context, visit func(study string, s stake) error) (err error) {
	for from, more := "", true; more && err == nil; {
		var keys []string
		var stakes []stake
		scanErr := r.store.Scan(rowStake, from, func(key string, row []byte) bool {
			var s stake
			err = kv.DecodeJSON(row, &s)
			keys, stakes, from = append(keys, key), append(stakes, s), key+"\x00"
			return err == nil && len(keys) < stakesPerScan
		})
		more, err = len(keys) == stakesPerScan, errors.Join(err, scanErr, ctx.Err())
		for i := 0; i < len(keys) && err == nil; i++ {
			err = visit(keys[i][:wire.ScopeSize], stakes[i])
		}
	}
	return err
}
