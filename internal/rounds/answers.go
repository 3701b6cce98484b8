package rounds

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A verdict is an answer's entry, kept until its round lets it be logged.
type verdict struct {
	Bundle, Operator string
	Entry            []byte   // as signed
	Files            []string // the digests of its evidence, and of their map

	Salt   string // "" if it was never sealed
	Sealed uint64
	Logged *uint64
}

// Answer takes a verified "attestation" or "hazard_review", with its evidence and their
// map. It returns the index of the entry or, while the round is sealed, of its
// commitment.
func (r *Rounds) Answer(ctx context.Context, operator string, entry wire.Object, evidence [][]byte) (index uint64, err error) {
	round, lease, err := r.holding(operator)
	if round == nil || round.Bundle != entry.Str("bundle") {
		return 0, cmp.Or(err, NoAssignment())
	}
	if err := fits(*lease, entry, round); err != nil {
		return 0, err
	}
	unlock, err := r.locks.Lock(ctx, wire.Hex(round.Bundle))
	if err != nil {
		return 0, err
	}
	defer unlock()
	digits := wire.Hex(wire.Digest(entry))
	unlockEvidence, err := r.locks.Lock(ctx, digits)
	if err != nil {
		return 0, err
	}
	if len(evidence) > 0 {
		err = r.Sealed.Put(holderEvidence+digits, evidence...)
	}
	if err == nil {
		index, err = r.take(ctx, *lease, entry, evidence)
	}
	// Once the entry is in, what is left is for the sweep if it cannot be done now.
	ctx = context.WithoutCancel(ctx)
	tidyErr := r.settleEvidence(digits)
	if unlockEvidence(); errors.Join(tidyErr, r.settle(ctx, wire.Hex(round.Bundle)), r.Record.CatchUp(ctx, r.Ledger.Own())) != nil {
		r.Sweep()
	}
	return index, err
}

// fits checks that an entry answers a job.
func fits(lease rules.Lease, entry wire.Object, round *Round) error {
	screening := lease.Kind == "screen" || lease.Kind == "hazard_review"
	if screening != (entry.Type() == "hazard_review") || !screening && entry.Str("job") != lease.Kind {
		return wire.Refuse(wire.CodeNoAssignment, "the job that this operator holds is a %s; answer that, or hand it back", lease.Kind)
	}
	var issues wire.Issues
	if family := entry.Str("model_family"); family != lease.Family {
		issues.Add("/entry/model_family", "the job was given to the family "+lease.Family, "answer with the family that asked")
	}
	for _, claim := range lease.Claims {
		if !entry.Obj("claims").Has(claim) {
			issues.Add(wire.Pointer("/entry/claims").Member(claim), "this claim needs a verdict", "add one")
		}
	}
	for _, claim := range entry.Obj("claims").Names() {
		if !slices.Contains(lease.Claims, claim) {
			issues.Add(wire.Pointer("/entry/claims").Member(claim), "the job asks for no verdict on this claim", "remove it")
		}
	}
	// A reproduction that began in public need not screen; one that did not, must.
	if reproduction := lease.Kind == "reproduction"; !screening && entry.Has("hazard") != reproduction && (!reproduction || !round.Open) {
		issues.Add("/entry/hazard", "a reproduction, and no other job, has a hazard verdict", "answer the rubric at /api/v1/hazard-rubric, or remove this")
	}
	if len(issues) > 0 {
		return wire.RefuseIssues(wire.CodeInvalidEntry, "the answer", issues)
	}
	return nil
}

func (r *Rounds) take(ctx context.Context, lease rules.Lease, entry wire.Object, evidence [][]byte) (index uint64, err error) {
	v := &verdict{Bundle: entry.Str("bundle"), Operator: lease.Operator, Entry: wire.Canonical(entry)}
	for _, data := range evidence {
		v.Files = append(v.Files, wire.DigestBytes(data))
	}
	answer := rules.Answer{Seat: lease.Seat, Entry: wire.Digest(entry), Hazard: cmp.Or(entry.Str("hazard"), entry.Str("verdict"))}
	if claims := entry.Obj("claims"); claims != nil {
		answer.Verdicts = map[string]string{}
		for claim := range maps.Keys(claims) {
			answer.Verdicts[claim] = claims.Str(claim)
		}
	}
	salt := randomHex(32)
	seal := r.Ledger.Sign(wire.Object{"type": "sealed", "commitment": wire.Commitment(wire.Detach(entry), salt)})
	err = r.changeLocked(ctx, v.Bundle, func(tx *ledger.Tx, round *Round) (err error) {
		if round.Withdrawn || !slices.ContainsFunc(round.Leases, func(l rules.Lease) bool { return l.Job == lease.Job }) {
			return NoAssignment()
		}
		if err := tx.Signs(lease.Operator, entry); err != nil {
			return err
		}
		answer.Time = r.Ledger.Now()
		condemned := round.Withdrawal(answer.Time) != ""
		round.Record(answer)
		if !round.Open || entry.Type() == "hazard_review" { // which the audit takes only sealed
			v.Salt = salt
			v.Sealed, err = tx.Append(seal, nil)
			index = v.Sealed
		}
		if round.Open && err == nil {
			err = v.log(tx)
			index = tx.Size() - 1
		}
		// In this commit, since no sweep visits an open round.
		if reason := round.Withdrawal(answer.Time); round.Open && reason != "" && !condemned && err == nil {
			_, err = tx.Append(r.Ledger.Sign(wire.Object{"type": "withdrawal", "bundle": round.Bundle, "reason": reason}), nil)
		}
		kv.SetJSON(tx, rowVerdict+wire.Hex(answer.Entry), v)
		return errors.Join(err, r.endLease(tx, round, lease))
	})
	return index, err
}

func (v *verdict) log(tx *ledger.Tx) error {
	entry, err := wire.ParseObject(v.Entry)
	if err != nil {
		return err
	}
	leaf := wire.Object{"operator": v.Operator}
	if v.Salt != "" {
		leaf["sealed"] = wire.Object{"index": float64(v.Sealed), "salt": v.Salt}
	}
	v.Logged, v.Entry = new(tx.Size()), nil // the log has it now
	_, err = tx.Append(entry, leaf)
	return err
}

// reveal logs a round's sealed verdicts, after its bundle.
func reveal(tx *ledger.Tx, round *Round) error {
	for _, answer := range round.Answers {
		row := rowVerdict + wire.Hex(answer.Entry)
		v, err := kv.GetJSON[verdict](tx, row)
		if v == nil {
			return errors.Join(errors.New("a sealed verdict is missing"), err)
		}
		if err := v.log(tx); err != nil {
			return err
		}
		kv.SetJSON(tx, row, v)
	}
	return nil
}

// settleEvidence makes an answer's files agree with its row. The caller holds its lock.
func (r *Rounds) settleEvidence(digits string) error {
	holder := holderEvidence + digits
	v, err := kv.GetJSON[verdict](r.Ledger.State(), rowVerdict+digits)
	switch {
	case err != nil || v == nil && r.Ledger.Err() != nil: // a failed commit may have reached the disk
		return err
	case v == nil:
		return r.Sealed.Remove(holder)
	case v.Logged == nil:
		if round, err := r.Find(v.Bundle); round == nil || !round.Withdrawn {
			return err
		}
		return r.Sealed.Remove(holder)
	case len(v.Files) == 0:
		return nil
	}
	place := rules.Ref{Log: r.Ledger.Own().ID(), Index: *v.Logged}.Place()
	if err := r.Custody.Hold(files.EvidenceOwner(place), v.Files...); err != nil {
		return err
	}
	if err := r.Sealed.Publish(holder); err != nil && !errors.Is(err, blockstore.ErrNotFound) {
		return err
	}
	// Its bundle may have been withdrawn, and erased, while these were still sealed.
	return errors.Join(r.Record.Evidence.Add(place), r.Sealed.Remove(holder))
}
