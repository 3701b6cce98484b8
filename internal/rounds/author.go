package rounds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	roundsPerPage = 100
	maxFinding    = 64 << 10
)

func authorRow(operator string, index uint64) string {
	return rowAuthor + wire.Hex(operator) + kv.Uint(math.MaxUint64-index)
}

// Void takes an author's verified "void" of its sealed bundle, withdraws that, and refunds
// the jobs that have not been done. It returns the place of the void.
func (r *Rounds) Void(ctx context.Context, author string, entry wire.Object) (ref rules.Ref, err error) {
	id, err := r.Ledger.State().Get(authorRow(author, entry.Uint("sealed")))
	if id == nil {
		return ref, cmp.Or[error](err, wire.Refuse(wire.CodeNotFound, `this log has no bundle of yours sealed at that index; send its host's log as "log", and see "sjnode rounds"`))
	}
	err = r.with(ctx, string(id), func(round *Round) error {
		switch h := round.Hazards(); {
		case round.Ended == "voided":
			ref = r.own(round.Voided)
			return nil
		case round.Ended != "":
			return wire.Refuse(wire.CodeConflict, "the round has already ended: %s", round.Ended)
		case round.Open():
			return wire.Refuse(wire.CodeConflict, "the bundle has opened, and can no longer be voided; correct or retract it")
		case h.Seats > 0 || h.Upheld != "":
			return wire.Refuse(wire.CodeConflict, "a hazard panel is sitting on the bundle; it can be voided once that has cleared it")
		}
		withdrawal := r.withdrawal(round.Bundle, "voided", round)
		defer r.tidy(ctx, round.ID)
		return r.change(ctx, round, func(tx *ledger.Tx) (err error) {
			if round.Voided, err = tx.Append(entry, wire.Object{"operator": author}); err == nil {
				_, err = r.withdraw(tx, round, withdrawal)
			}
			ref = r.own(round.Voided)
			return err
		})
	})
	return ref, err
}

// Hosted is an author's bundles at one host.
type Hosted struct {
	Log string `json:"log"`
	// Rounds are newest first. If More is set, ask again for those before the last.
	Rounds []client.Round `json:"rounds"`
	More   bool           `json:"more"`
}

// Hosted returns an author's rounds that were sealed before an index: all of them, or
// that of one bundle.
func (r *Rounds) Hosted(author, bundle string, before uint64) (*Hosted, error) {
	hosted, ids := &Hosted{Log: r.Ledger.Own().ID(), Rounds: []client.Round{}}, []string{bundle}
	var err error
	if bundle == "" && before > 0 {
		prefix := rowAuthor + wire.Hex(author)
		ids = nil
		err = r.Ledger.State().Scan(prefix, strings.TrimPrefix(authorRow(author, before-1), prefix), func(_ string, id []byte) bool {
			if hosted.More = len(ids) == roundsPerPage; !hosted.More {
				ids = append(ids, string(id))
			}
			return !hosted.More
		})
	}
	for _, id := range ids {
		round, findErr := r.Find(id)
		if err = errors.Join(err, findErr); round != nil && round.Author == author && round.Sig != "" {
			view, viewErr := r.progress(round, r.Ledger.Now())
			hosted.Rounds, err = append(hosted.Rounds, view), errors.Join(err, viewErr)
		}
	}
	return hosted, err
}

// progress shows a round to its author. A canary is left out, or the author could warn
// its verifier.
func (r *Rounds) progress(round *Round, now time.Time) (view client.Round, err error) {
	view = client.Round{
		Bundle: round.Bundle, Index: round.Index, SealedAt: wire.FormatTime(round.Sealed), State: "sealed", Reason: round.Ended,
		Price: round.Price, Jobs: []client.JobCount{}, Lacks: []string{},
	}
	r.lapse(round, now)
	wanted := round.Wanted(now)
	switch {
	case round.Ended != "":
		view.State, wanted = "withdrawn", map[string]int{}
	case round.Open():
		view.State = "open"
	default:
		view.ClosesAt = new(wire.FormatTime(round.Closes()))
		view.Lacks, view.Finding, err = r.obstacles(round, now)
	}
	kinds := slices.Collect(maps.Keys(wanted))
	for _, seat := range round.Seats() {
		kinds = append(kinds, seat.Kind)
	}
	for _, line := range round.Prepaid {
		view.Escrow += int64(line.Left) * line.Each
	}
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(kinds))) {
		if kind == "canary" || round.Open() && (kind == "hazard_flag" || kind == "hazard_review") {
			continue
		}
		count := client.JobCount{Kind: kind, Done: len(round.Done(kind)), Held: len(round.Held(kind)), Wanted: wanted[kind]}
		if view.Jobs = append(view.Jobs, count); count.Wanted > count.Held {
			view.Lacks = append(view.Lacks, r.lack(round, kind, count.Wanted-count.Held, now))
		}
	}
	return view, err
}

// obstacles says what holds a sealed round up, other than verifiers.
func (r *Rounds) obstacles(round *Round, now time.Time) (lacks []string, finding *client.Finding, err error) {
	lacks = []string{}
	if found := round.Hazards().Copyright; !found.IsZero() {
		lacks = append(lacks, fmt.Sprintf(`a screener found a copy with no right shown, so it will be withdrawn at %s; have your person confirm the rights, with "sjnode rights" `+
			`(if no account lists you, first "sjnode account EMAIL"), or void it and send one without the copy`, wire.FormatTime(found.Add(rules.RightsTime))))
	}
	standing, err := r.findings(round)
	if err != nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(standing.Findings, func(f Finding) bool { return f.Source != "" }); i >= 0 {
		finding = &standing.Findings[i].Finding
	}
	if round.Awaits(now) {
		lacks = append(lacks, "the reproductions of the claims that it keeps from "+round.Replaces)
	}
	rival, err := r.rival(round)
	if rival != "" {
		lacks = append(lacks, fmt.Sprintf("%s already corrects %s, so this one cannot open; void it, and correct that one", rival, round.Replaces))
	}
	return lacks, finding, err
}

// lack says who could take a job that nobody holds.
func (r *Rounds) lack(round *Round, kind string, count int, now time.Time) string {
	parts := []string{fmt.Sprintf("%d × %s, by an organization other than yours", count, kind)}
	others := map[string]bool{}
	for _, seat := range round.Seats() {
		if seat.Kind != "canary" && round.Seated(rules.Verifier{Operator: seat.Operator, Organization: seat.Organization}, kind) {
			others[seat.Organization] = true
		}
	}
	if len(others) == 1 {
		parts[0] += " and the one that has had a job on it"
	} else if len(others) > 1 {
		parts[0] += fmt.Sprintf(" and the %d that have had a job on it", len(others))
	}
	if until := round.Opened.Add(rules.CitedPause); kind == "citation_check" && len(round.Cited) > 0 && now.Before(until) {
		parts = append(parts, "that it does not cite, until "+wire.FormatTime(until))
	}
	if rules.IsPanel(kind) {
		parts = append(parts, "that may sit on panels")
	}
	if families := round.ExcludedFamilies(kind); len(families) > 0 {
		parts = append(parts, "with a model family other than "+strings.Join(families, " or "))
	}
	if r.Rules().Qualification == federation.QualificationOn {
		needs, setup := round.Requires(kind), ""
		if needs.Setup {
			setup = "the setup and "
		}
		parts = append(parts, fmt.Sprintf("whose model has passed %slevel %d of the qualification test", setup, needs.Level))
	}
	if kind == rules.Rating {
		return strings.Join(append(parts, "that takes ratings"), ", ")
	}
	takes := round.Takes(kind)
	able := []string{fmt.Sprintf("%.0f MB of files", math.Ceil(float64(takes.Bytes)/1e6))}
	if round.Runs(kind) {
		able = append(able, fmt.Sprintf("a run of %g min", takes.Minutes))
	}
	if takes.GPU {
		able = append(able, "a GPU")
	}
	return strings.Join(append(parts, "able to take "+strings.Join(append(able, takes.Software...), ", ")), ", ")
}
