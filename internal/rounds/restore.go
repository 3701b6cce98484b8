package rounds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Mended counts what a restore had left out of date.
type Mended struct {
	// Opened and Withdrawn are rounds that the log shows to have ended, and Answers the
	// verdicts on it that their rounds had not seen.
	Opened    int `json:"opened"`
	Withdrawn int `json:"withdrawn"`
	Answers   int `json:"answers"`
	// Leases are jobs that were taken back.
	Leases int `json:"leases"`
	// Lost are sealed rounds whose files are gone, and Unopenable the commitments to bundles and
	// verdicts that came after the backup, and were still sealed.
	Lost       int `json:"lost"`
	Unopenable int `json:"unopenable"`
	// Unattended are bundles that both came and opened after the backup, and so have no round.
	Unattended int `json:"unattended"`
}

// BackedUp reports whether a backup takes a holder of the sealed store. An upload is sent again
// if it is lost, and abuse material must not be copied.
func BackedUp(holder string) bool {
	return !strings.HasPrefix(holder, files.HolderUpload) && !strings.HasPrefix(holder, files.HolderQuarantine)
}

// RenewLeases gives every lease its whole time again, after the node has taken no answers.
func (r *Rounds) RenewLeases() { r.started.Store(new(r.Ledger.Now())) }

// Since returns when the node last began to take answers.
func (r *Rounds) Since() time.Time { return *r.started.Load() }

// Mend brings the rounds level with the own log's entries from one index up to another, which have
// come back from peers. It signs nothing, and may be repeated.
func (r *Rounds) Mend(ctx context.Context, from, size uint64) (m Mended, err error) {
	if r.Credit == nil {
		return m, nil
	}
	missed := map[string][]uint64{} // by the ID of a round, or the digits of a canary
	for index := from; index < size; index++ {
		if err := errors.Join(ctx.Err(), r.sortMissed(index, missed, &m)); err != nil {
			return m, fmt.Errorf("entry %d: %w", index, err)
		}
	}
	ids := slices.Collect(maps.Keys(missed))
	err = errors.Join(
		r.Ledger.State().Scan(rowLease, "", func(_ string, id []byte) bool { ids = append(ids, string(id)); return true }),
		r.Ledger.State().Scan(jobsRow(rules.TierSealed), "", func(id string, _ []byte) bool { ids = append(ids, id); return true }))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = r.locked(ctx, id, func() error { return r.mend(id, missed, &m) })
		}
	}
	return m, err
}

// sortMissed files an entry under the round that it is about.
func (r *Rounds) sortMissed(index uint64, missed map[string][]uint64, m *Mended) error {
	own := r.Ledger.Own().ID()
	leaf, err := r.Ledger.Leaf(own, index)
	entry, id := leaf.Obj("entry"), ""
	switch entry.Type() {
	case "bundle":
		id = wire.Hex(entry.Str("bundle"))
		round, findErr := r.Find(id)
		withdrawn, withdrawnErr := audit.Withdrawn(r.Ledger.Audit(own), entry.Str("bundle"))
		if err = errors.Join(findErr, withdrawnErr); round == nil && !withdrawn && err == nil {
			m.Unattended++
			r.Logger.Warn("a bundle's round was lost, so it gets no further jobs unless its author corrects it here", "bundle", entry.Str("bundle"), "operator", leaf.Str("operator"))
		}
	case "withdrawal", "attestation", "hazard_review", "hazard_flag", "citation_check", "duplicate_check", "x_rights", "x_rating":
		id = wire.Hex(entry.Str("bundle"))
	case "goal_proof":
		proof := wire.ContentID("proof", entry)
		missed[wire.Hex(proof)] = nil // so that its round is mended, even if it has no check
		return r.reopenProof(proof)
	case "goal_check":
		id = wire.Hex(entry.Str("proof"))
	case "canary":
		id = wire.Hex(entry.Str("source"))
	case "void":
		var row []byte
		row, err = r.Ledger.State().Get(authorRow(leaf.Str("operator"), entry.Uint("sealed")))
		id = string(row)
	case "challenge_review":
		leaf, err = r.Ledger.Leaf(own, entry.Uint("challenge"))
		id = caseID("challenge", leaf.Str("operator"), leaf.Obj("entry").Str("claim"), leaf.Obj("entry").Str("evidence"))
	case "x_words":
		leaf, err = r.Ledger.Leaf(own, entry.Uint("entry"))
		id = caseID("addendum", leaf.Obj("entry").Str("bundle"), leaf.Obj("entry").Str("words"))
		if leaf.Obj("entry").Type() == "x_lab_transcript" {
			id = transcriptRound(leaf.Obj("entry"))
		}
	case "x_idea":
		leaf, err = r.Ledger.Leaf(own, entry.Uint("entry"))
		id = wire.Hex(wire.ContentID("idea", leaf.Obj("entry")))
	case "sealed":
		waiting, err := audit.Waiting(r.Ledger.Audit(own), index)
		if waiting {
			m.Unopenable++
		}
		return err
	case "x_commitment":
		return r.Ledger.Mend(func(tx *ledger.Tx) error {
			kv.SetUint(tx, rowLodged+wire.Hex(entry.Str("commitment")), index)
			return nil
		})
	}
	if id != "" {
		missed[id] = append(missed[id], index)
	}
	return err
}

func (r *Rounds) mend(id string, missed map[string][]uint64, m *Mended) error {
	round, err := r.Find(id)
	if round == nil || round.Ended != "" {
		return err
	}
	indexes, known := missed[id], len(round.Answers)
	if round.Canary != nil {
		indexes = slices.Sorted(slices.Values(slices.Concat(indexes, missed[wire.Hex(round.Canary.Bundle)])))
	}
	return r.Ledger.Mend(func(tx *ledger.Tx) error {
		for _, index := range indexes {
			if err := r.replay(tx, round, index, m); err != nil {
				return fmt.Errorf("entry %d: %w", index, err)
			}
		}
		if round.Ended == "" && round.Hazards().Upheld != "" { // the log has no withdrawal, so a screen was taken for a seat
			for i := known; i < len(round.Answers); i++ {
				if a := &round.Answers[i]; a.Kind == "hazard_review" && a.Hazard != "none" {
					a.Kind = "screen"
				}
			}
		}
		lost, err := r.checkFiles(round)
		// Any of them may have been answered or handed back since, so none counts against its holder.
		for _, lease := range slices.Clone(round.Leases) {
			err = errors.Join(err, r.endLease(tx, round, lease))
			m.Leases++
		}
		now := r.Ledger.Now()
		round.Advance(now)
		if err := errors.Join(err, r.refund(tx, round, now), r.save(tx, round, now)); err != nil || !lost {
			return err
		}
		// Forgotten, so that its author can send it again.
		m.Lost++
		tx.Set(rowRound+round.ID, nil)
		tx.Set(authorRow(round.Author, round.Index), nil)
		for _, a := range round.Answers {
			tx.Set(rowVerdict+wire.Hex(a.Entry), nil)
		}
		return nil
	})
}

// checkFiles ends a sealed round whose files are gone, and drops a canary whose files are.
func (r *Rounds) checkFiles(round *Round) (lost bool, err error) {
	gone := func(holder, digest string) bool {
		f, openErr := r.Sealed.Open(holder+round.ID, digest)
		if openErr == nil {
			openErr = f.Close()
		} else if errors.Is(openErr, blockstore.ErrNotFound) {
			return true
		}
		err = errors.Join(err, openErr)
		return false
	}
	if c := round.Canary; c != nil && !c.Revealed && gone(files.HolderCanary, c.Entry) {
		round.Canary = nil
	}
	if lost = round.Ended == "" && !round.Open() && gone(files.HolderBundle, round.Bundle); lost {
		round.Ended = "lost"
	}
	return lost, err
}

// replay makes the change to a round that was made when an entry was logged.
func (r *Rounds) replay(tx *ledger.Tx, round *Round, index uint64, m *Mended) error {
	leaf, err := r.Ledger.Leaf(r.Ledger.Own().ID(), index)
	entry, signedErr := r.Ledger.Signed(r.Ledger.Own().ID(), index)
	if err := errors.Join(err, signedErr); err != nil {
		return err
	}
	switch entry.Type() {
	case "bundle":
		if !round.Open() {
			round.Opened, _ = wire.ParseTime(leaf.Str("timestamp"))
			m.Opened++
		}
	case "void":
		round.Voided = index
	case "withdrawal":
		if round.Bundle == entry.Str("bundle") {
			round.Ended = entry.Str("reason")
			m.Withdrawn++
		}
	case "canary":
		if round.Canary != nil {
			round.Canary.Revealed = true
		}
	case "x_words", "x_idea":
		round.Closed = true
	case "x_rights":
		round.replayRight(entry)
	case "x_rating":
		inForce := round.Edition
		round.Edition = int(entry.Uint("edition"))
		err := r.rerate(tx, round)
		round.Edition = inForce
		return errors.Join(err, r.replayAnswer(tx, round, index, entry, entry, m)) // which names its operator itself
	default:
		return r.replayAnswer(tx, round, index, leaf, entry, m)
	}
	return nil
}

// replayAnswer notes that a verdict has been logged. One that the round has not seen is paid
// for, since the book that paid it the first time has gone back too.
func (r *Rounds) replayAnswer(tx *ledger.Tx, round *Round, index uint64, leaf, entry wire.Object, m *Mended) error {
	digest, operator := wire.Digest(entry), leaf.Str("operator")
	v, err := kv.GetJSON[verdict](tx, rowVerdict+wire.Hex(digest))
	o, operatorErr := r.Record.Operator(operator)
	if err := errors.Join(err, operatorErr); err != nil {
		return err
	}
	if v == nil {
		v = &verdict{Round: round.ID, Operator: operator, Salt: leaf.Obj("sealed").Str("salt"), Sealed: leaf.Obj("sealed").Uint("index")}
	}
	v.Logged, v.Entry = &index, nil
	kv.SetJSON(tx, rowVerdict+wire.Hex(digest), v)
	if i := slices.IndexFunc(round.Answers, func(a rules.Answer) bool { return a.Entry == digest }); i >= 0 {
		round.Answers[i].Logged = true
		return nil
	}
	seat := rules.Seat{Kind: round.kindOf(entry), Operator: operator, Organization: operator, Family: entry.Str("model_family")}
	if o != nil {
		seat.Organization = o.Organization
	}
	answer := rules.Answer{Seat: seat, Entry: digest, Hazard: entry.Str("concern")}
	if seat.Kind != "hazard_flag" {
		seat.Job, seat.Credits = fmt.Sprint("the answer at entry ", index), r.wage(round, seat.Kind)
		answer = summarize(rules.Lease{Seat: seat}, entry)
	}
	answer.Time, _ = wire.ParseTime(leaf.Str("timestamp"))
	answer.Logged = true
	round.Answers = append(round.Answers, answer)
	if m.Answers++; seat.Credits == 0 {
		return nil
	}
	return r.pay(tx, round, answer)
}

// kindOf returns the job that an entry answered. The log does not tell a screen from a seat on a
// panel, so that is inferred from what the round then wanted.
func (round *Round) kindOf(entry wire.Object) string {
	switch h := round.Hazards(); {
	case round.Canary != nil && entry.Str("bundle") == round.Canary.Bundle:
		return "canary"
	case entry.Type() == "attestation":
		return entry.Str("job")
	case entry.Type() == "x_rating":
		return rules.Rating
	case entry.Type() != "hazard_review" || h.Seats > 0 || h.Upheld != "" || round.Line("screen") == nil && entry.Str("verdict") == "none":
		return entry.Type()
	}
	return "screen"
}
