package rounds

import (
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	externalFile = "data/external.json"
	// maxPairs is how many earlier claims a duplicate check holds against each of
	// a bundle's own.
	maxPairs = 3
)

// describe reads from a bundle what any job on it depends on. external is its list of
// the public data that it points to.
func (r *Rounds) describe(b *bundle.Bundle, author *rules.Operator, sizes map[string]int64, external []byte) (*Round, error) {
	round := outline(b)
	round.Author, round.Organization, round.Screens, round.Sealed = author.ID, author.Organization, r.Record.Screens(), r.Ledger.Now()
	for _, size := range sizes {
		round.Needs.Bytes += size
	}
	if len(round.Families) == 0 && b.Manifest.Str("written_by") != "person" { // it does not say, so any that its author runs
		registration, err := r.Ledger.Leaf(author.Keys[0].Log, author.Keys[0].Index)
		if err != nil {
			return nil, err
		}
		round.Families = registration.Obj("entry").Strs("model_families")
	}
	for i, name := range round.Families { // a followed log's bundles may have an older name
		round.Families[i] = bundle.Family(name)
	}
	for _, pointer := range objects(external) {
		round.Needs.Pointed += int64(pointer.Uint("bytes"))
	}
	return round, nil
}

// outline reads a bundle's manifest and claims.
func outline(b *bundle.Bundle) *Round {
	compute := b.Manifest.Obj("compute")
	round := &Round{ID: wire.Hex(b.Hash), Bundle: b.Hash, Fields: b.Fields, Work: rules.Work{
		Families: b.Manifest.Strs("model_families"), Needs: rules.Capacity{Software: compute.Strs("software")},
	}}
	round.Needs.Minutes, _ = compute["minutes"].(float64)
	round.Needs.GPU, _ = compute["gpu"].(bool)
	for _, item := range b.Manifest.Obj("replication").List("needs") {
		need, _ := item.(wire.Object)
		hours, _ := need["hours"].(float64)
		round.Hours += hours
	}
	for _, c := range b.Claims {
		claim := rules.WorkClaim{ID: c.ID}
		for _, item := range c.Value.List("evidence") {
			evidence, _ := item.(wire.Object)
			claim.Computed, claim.Measured = claim.Computed || evidence.Has("produced_by"), claim.Measured || evidence.Has("measured")
			claim.Proved = claim.Proved || evidence.Has("proof")
			if checker := evidence.Str("checker"); checker != "" && !slices.Contains(round.Needs.Checkers, checker) {
				round.Needs.Checkers = append(round.Needs.Checkers, checker)
			}
		}
		round.Claims = append(round.Claims, claim)
	}
	return round
}

// objects reads a file that has been checked to be a list of them, or is absent.
func objects(data []byte) (list []wire.Object) {
	value, _ := wire.Parse(data)
	items, _ := value.([]any)
	for _, item := range items {
		o, _ := item.(wire.Object)
		list = append(list, o)
	}
	return list
}

// newRound works out the jobs that a submission calls for, and who might pay for them.
func (r *Rounds) newRound(s Submission) (*Round, *credit.Author, error) {
	sizes := map[string]int64{}
	for path, digest := range s.Bundle.Files {
		data, inline := s.Inline[path]
		if sizes[path] = int64(len(data)); !inline {
			held, _, err := r.Sealed.Progress(files.HolderUpload+r.token(s.Author.ID, digest), digest)
			if sizes[path] = held; err != nil {
				return nil, nil, err
			}
		}
	}
	round, err := r.describe(s.Bundle, s.Author, sizes, s.Inline[externalFile])
	if err != nil {
		return nil, nil, err
	}
	round.Sig, round.Salt, round.Replaces = s.Entry.Str("sig"), s.Salt, s.Bundle.Replaces
	r.underRules(round)
	round.Rated, round.MoreDuplicateChecks = round.Edition, r.Rules().DuplicateChecks-1
	round.Rests, round.Cites = round.Replaces != "", slices.ContainsFunc(s.Bundle.References, checkable)
	author := &credit.Author{Organization: s.Author.Organization, Invited: s.Author.IdentityOf("invited") != nil}
	author.Minter = func() (string, error) {
		colleagues, err := r.Record.Holders(s.Author.Organization)
		return append(colleagues, s.Author)[0].Home, err
	}
	if err := errors.Join(r.inherit(round, author), r.findCited(round, s.Bundle.References)); err != nil {
		return nil, nil, err
	}
	for i, claim := range s.Bundle.Claims {
		for _, id := range append([]string{claim.ID}, claim.DependsOn...) {
			if !round.Rests && err == nil {
				round.Rests, err = r.Record.Lists(id)
			}
		}
		if !round.Claims[i].Kept {
			err = errors.Join(err, r.findEarlier(round, claim))
		}
	}
	return round, author, err
}

// inherit marks the claims of a correction that keep their checks.
func (r *Rounds) inherit(round *Round, author *credit.Author) error {
	if round.Replaces == "" {
		return nil
	}
	replaced, err := r.Record.Bundle(round.Replaces)
	if replaced == nil {
		return err
	}
	claims, err := r.Record.Claims(replaced)
	prompted, promptedErr := r.Record.Prompted(replaced)
	if prompted {
		author.Corrects = round.Replaces
	}
	for i, c := range round.Claims {
		round.Claims[i].Kept = slices.Contains(claims, c.ID)
		round.Claims[i].RatedElsewhere = round.Claims[i].Kept && !replaced.Down()
	}
	if err := errors.Join(err, promptedErr, r.recount(round)); err != nil {
		return err
	} else if !replaced.Down() {
		return r.adopt(round, replaced)
	}
	for i, c := range round.Claims { // the other round will check no more
		round.Claims[i].Kept = c.Kept && c.Earlier.Settled()
	}
	return nil
}

// recount reads how the reproductions of a round's kept claims stand elsewhere.
func (r *Rounds) recount(round *Round) error {
	for i, c := range round.Claims {
		if !c.Kept || !c.Computed {
			continue
		}
		claim, err := r.dossier(c.ID)
		if err != nil {
			return err
		}
		if claim != nil {
			round.Claims[i].Earlier = rules.TallyOf(slices.DeleteFunc(rules.Votes(claim.Verdicts, "reproduction", claim.Organization), func(v rules.Verdict) bool {
				return v.Bundle == round.Bundle && v.Log == r.Ledger.Own().ID()
			}))
		}
	}
	return nil
}

// dossier returns what the record has on a claim, or nil.
func (r *Rounds) dossier(id string) (*rules.Claim, error) {
	bundles, err := r.Record.Claim(id)
	if len(bundles) == 0 {
		return nil, err
	}
	return r.Record.Dossier(id, bundles)
}

// checkable reports whether a reference's ID fits in a "citation_check".
func checkable(reference string) bool { return len(wire.Text(300).Check(reference)) == 0 }

func (r *Rounds) findCited(round *Round, references []string) error {
	for _, id := range references {
		var cited *rules.Operator
		if wire.IsID("claim", id) {
			if bundles, err := r.Record.Claim(id); err != nil {
				return err
			} else if len(bundles) > 0 {
				cited = bundles[0].Author
			}
		} else if wire.IsID("prereg", id) {
			plan, err := r.Record.Preregistration(id)
			if plan != nil {
				cited, err = r.Record.Operator(plan.Operator)
			}
			if err != nil {
				return err
			}
		} else if wire.IsID("post", id) || len(wire.GoalRef.Check(id)) == 0 {
			if post, err := r.Record.Contribution(id); err != nil {
				return err
			} else if post != nil {
				cited = post.Writer
			}
		}
		if cited != nil && !slices.Contains(round.Cited, cited.Organization) {
			round.Cited = append(round.Cited, cited.Organization)
		}
	}
	return nil
}

// findEarlier notes the claims that one replicates, and those that it may restate.
func (r *Rounds) findEarlier(round *Round, claim bundle.Claim) error {
	originals := originalsOf(claim)
	candidates, err := r.Record.Candidates(claim.Value.Str("statement"), 2*maxPairs)
	if err != nil {
		return err
	}
	found := 0
	for i, id := range slices.Concat(originals, candidates) {
		bundles, err := r.Record.Claim(id)
		if err != nil {
			return err
		}
		if len(bundles) == 0 || id == claim.ID {
			continue
		}
		pair := rules.Pair{Claim: claim.ID, Earlier: id, Bundle: bundles[0].Hash, Organization: bundles[0].Author.Organization}
		switch {
		case i < len(originals):
			if i < rules.MaxOriginals {
				round.Originals = append(round.Originals, pair)
			}
		// A replication is meant to say the same, and so is a new version.
		case found < maxPairs && !slices.Contains(originals, id) && !slices.ContainsFunc(bundles, func(b *rules.Bundle) bool { return b.Hash == round.Replaces }):
			found, round.Pairs = found+1, append(round.Pairs, pair)
		}
	}
	return nil
}

// load describes a public bundle from its files, for jobs that begin after it has opened.
func (r *Rounds) load(b *rules.Bundle) (*Round, error) {
	if b.Down() {
		return nil, wire.Refuse(wire.CodeConflict, "the bundle has been withdrawn, so nobody can check anything against it")
	}
	if !b.Readable() || !b.Complete {
		return nil, wire.Refuse(wire.CodeUnavailable, "this node does not have all of the bundle's files yet; try again shortly, or at another member").After(30)
	}
	stub := &Round{Bundle: b.Hash}
	paths, err := r.paths(stub)
	if err != nil {
		return nil, err
	}
	read := func(path string, limit int64) ([]byte, error) { return r.read(stub, paths[path], limit+1) }
	contents, _, err := bundle.Check(paths, read, bundle.Options{})
	sizes, _, sizesErr := r.measure(stub, paths, 0)
	var external []byte
	if err = errors.Join(err, sizesErr); err == nil && paths[externalFile] != "" {
		external, err = read(externalFile, bundle.MaxListBytes)
	}
	if err != nil {
		return nil, err
	}
	round, err := r.describe(contents, b.Author, sizes, external)
	if err != nil {
		return nil, err
	}
	round.Opened = round.Sealed
	for i := range round.Claims {
		round.Claims[i].Kept = true
	}
	return round, nil
}

// hosted returns the round of a public bundle that this node hosts. If it inherited the
// bundle from a retired member, the round is new, and has nothing prepaid.
func (r *Rounds) hosted(b *rules.Bundle) (*Round, error) {
	round, err := r.Find(b.Hash)
	if err != nil || round != nil && round.Open() && round.Ended == "" && !b.Down() {
		return round, err
	}
	if round != nil && round.Ended == "" && !b.Down() {
		r.Sweep()
		return nil, wire.Refuse(wire.CodeUnavailable, "this node is still closing its own round of the bundle; try again shortly").After(30)
	}
	return r.load(b)
}
