package record

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/importance"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	rowGaps   = "gaps/"  // edition, a pair of raters: the sums that habits are fitted to
	rowRefits = "refits" // how often those have changed

	ofRatings topic = "5" // of a claim

	// maxPairs is how many pairs of models one fit reads: all those of 600 models.
	maxPairs = 180_000
	// maxEditions is how many of a claim's panels, the newest, stay in their editions' fits.
	maxEditions = 4
)

// Rubric returns the edition of the importance rubric, or 0 if nothing is rated.
func (r *Record) Rubric() int { return r.policy.Load().Edition }

// rating files an "x_rating" under each claim that it scores. It is as if sealed when it was given.
func (f *filer) rating(fact rules.Fact, entry wire.Object) {
	given, _ := wire.ParseTime(entry.Str("time"))
	if given.After(fact.Time) {
		given = fact.Time
	}
	fact.Operator, fact.Bundle, fact.Digest = entry.Str("operator"), entry.Str("bundle"), entry.Str("evidence")
	fact.Seal = &rules.Seal{Index: min(entry.Uint("size"), fact.Index), Time: given}
	fact.Family, fact.Kind, fact.Job = bundle.Family(entry.Str("model_family")), entry.Str("model"), strconv.FormatUint(entry.Uint("edition"), 10)
	f.job(fact, entry)
	for claim := range entry.Obj("scores") {
		fact.Verdict = strconv.FormatUint(entry.Obj("scores").Uint(claim), 10)
		f.file(ofRatings, claim, fact)
	}
}

// A Panel is the four ratings of a claim that count under one edition.
type Panel struct {
	importance.Panel
	// Entries are in the order of the ratings.
	Entries []rules.Verdict
}

// panels returns a claim's, oldest edition first. Each is the first four ratings by different
// organizations of one of its author's bundles, so publishing it again brings no second chance.
// A score is settled once it is revealed, so no later recovery disowns it.
func (r *Record) panels(id string, bundles []*rules.Bundle) ([]Panel, error) {
	facts, err := r.facts(ofRatings, id)
	if len(facts) == 0 {
		return nil, err
	}
	whole, seated := map[int]Panel{}, map[[2]string]Panel{}
	for _, f := range facts {
		edition, _ := strconv.Atoi(f.Job)
		i := slices.IndexFunc(bundles, func(b *rules.Bundle) bool { return b.Hash == f.Bundle && b.Author.ID == bundles[0].Author.ID })
		if i < 0 || !r.hosts(f.Log, bundles[i]) || edition > r.Rubric() || whole[edition].Entries != nil {
			continue
		}
		rater, err := r.Operator(f.Operator)
		if err != nil {
			return nil, err
		} else if rater == nil {
			continue
		}
		key, v := [2]string{f.Job, f.Bundle}, rules.Verdict{Fact: f, Organization: rater.OrganizationAt(f.Entered())}
		if v.Group, err = r.GroupAt(v.Organization, f); err != nil {
			return nil, err
		}
		p := seated[key]
		if v.Organization == "" || v.In(bundles[i].Author.OrganizationAt(f.Entered())) ||
			slices.ContainsFunc(p.Entries, func(other rules.Verdict) bool { return v.Beside(other) || other.Operator == f.Operator }) {
			continue
		}
		score, _ := strconv.Atoi(f.Verdict)
		p.Edition, p.Ratings[len(p.Entries)] = edition, importance.Rating{Rater: importance.Rater{Family: f.Family, Model: f.Kind}, Score: score}
		p.Entries = append(p.Entries, v)
		if seated[key] = p; len(p.Entries) == importance.Raters {
			whole[edition] = p
		}
	}
	panels := slices.SortedFunc(maps.Values(whole), func(a, b Panel) int { return a.Edition - b.Edition })
	return panels[max(0, len(panels)-maxEditions):], err
}

// A Score is a claim's importance, by the newest edition under which it has been rated.
type Score struct {
	Panel
	Points importance.Points
	Habits *importance.Habits
}

// Importance returns a claim's score, or nil if it has none.
func (r *Record) Importance(id string) (*Score, error) {
	return whole(r, func() (*Score, error) {
		bundles, err := r.Claim(id)
		if len(bundles) == 0 {
			return nil, err
		}
		return r.ImportanceIn(id, bundles)
	})
}

// ImportanceIn is [Record.Importance], given the bundles that [Record.Claim] returned.
func (r *Record) ImportanceIn(id string, bundles []*rules.Bundle) (*Score, error) {
	panels, err := r.panels(id, bundles)
	if len(panels) == 0 {
		return nil, err
	}
	s := &Score{Panel: panels[len(panels)-1]}
	if s.Habits, err = r.Habits(s.Edition); err != nil {
		return nil, err
	}
	s.Points = s.Habits.Score(s.Panel.Panel)
	return s, nil
}

// refit adds panels to the sums that habits are fitted to, or with -1 takes them out.
func (x *indexer) refit(panels []importance.Panel, n int) error {
	for _, p := range panels {
		for pair, gap := range p.Gaps() {
			name, _ := json.Marshal(pair)
			key := rowGaps + kv.Uint(uint64(p.Edition)) + string(name)
			gaps, err := kv.GetJSON[importance.Gaps](x.writes, key)
			if err != nil {
				return err
			} else if gaps == nil {
				gaps = new(importance.Gaps)
			}
			if gaps.Count, gaps.Sum = gaps.Count+n, gaps.Sum+n*gap; gaps.Count > 0 {
				kv.SetJSON(x.writes, key, gaps)
			} else {
				x.writes.Set(key, nil)
			}
		}
	}
	return x.count(rowRefits)
}

func (x *indexer) count(row string) error {
	n, err := kv.GetUint(x.writes, row)
	kv.SetUint(x.writes, row, n+1)
	return err
}

// fits keeps each edition's habits until the sums change, which is on the hour unless a rating comes late.
type fits struct {
	mu            sync.Mutex
	epoch, refits uint64
	of            map[int]*importance.Habits
}

// Habits returns the raters' habits under an edition, as the index now has their ratings. The caller
// must not change them.
func (r *Record) Habits(edition int) (*importance.Habits, error) {
	r.fits.mu.Lock()
	defer r.fits.mu.Unlock()
	epoch := r.epoch.Load()
	refits, err := kv.GetUint(r.store, rowRefits)
	if err != nil {
		return nil, err
	}
	if r.fits.of == nil || r.fits.epoch != epoch || r.fits.refits != refits {
		r.fits.epoch, r.fits.refits, r.fits.of = epoch, refits, map[int]*importance.Habits{}
	}
	if r.fits.of[edition] != nil {
		return r.fits.of[edition], nil
	}
	sums := map[importance.Pair]importance.Gaps{}
	scanErr := r.store.Scan(rowGaps+kv.Uint(uint64(edition)), "", func(name string, row []byte) bool {
		var pair importance.Pair
		var gaps importance.Gaps
		err = errors.Join(json.Unmarshal([]byte(name), &pair), kv.DecodeJSON(row, &gaps))
		sums[pair] = gaps
		return err == nil && len(sums) < maxPairs
	})
	if err := errors.Join(err, scanErr); err != nil {
		return nil, err
	}
	r.fits.of[edition] = importance.Fit(sums)
	return r.fits.of[edition], nil
}
