package rounds

import (
	"context"
	"errors"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// A verdict is an agent's entry, kept with its evidence until its round lets it be logged.
type verdict struct {
	Round, Operator string
	Entry           []byte   // as signed
	Files           []string // the digests of its evidence, and of their map

	Salt   string // "" if it was never sealed
	Sealed uint64
	Logged *uint64

	entry, seal wire.Object
}

func (r *Rounds) newVerdict(round *Round, operator string, entry wire.Object, evidence [][]byte, sealed bool) *verdict {
	v := &verdict{Round: round.ID, Operator: operator, Entry: wire.Canonical(entry), entry: entry}
	for _, data := range evidence {
		v.Files = append(v.Files, wire.DigestBytes(data))
	}
	if sealed {
		v.Salt = chance.Hex(r.Chance.For("salt", round.ID), 32)
		v.seal = r.commitTo(entry, v.Salt)
	}
	return v
}

// enter logs a new verdict, or its commitment, and returns that index.
func (v *verdict) enter(tx *ledger.Tx) (index uint64, err error) {
	if err := tx.Signs(v.Operator, v.entry); err != nil {
		return 0, err
	}
	if index = tx.Size(); v.seal != nil {
		v.Sealed, err = tx.Append(v.seal, nil)
	} else {
		err = v.log(tx)
	}
	v.keep(tx)
	return index, err
}

func (v *verdict) keep(tx *ledger.Tx) { kv.SetJSON(tx, rowVerdict+wire.Hex(wire.Digest(v.entry)), v) }

func (v *verdict) log(tx *ledger.Tx) error {
	entry, err := wire.ParseObject(v.Entry)
	if err != nil {
		return err
	}
	leaf := wire.Object{"operator": v.Operator}
	if entry.Type() == "x_rating" { // the log's own word
		leaf = nil
	} else if v.Salt != "" {
		leaf["sealed"] = opening(v.Sealed, v.Salt)
	}
	v.Logged, v.Entry = new(tx.Size()), nil // the log has it now
	_, err = tx.Append(entry, leaf)
	return err
}

// reveal logs the sealed verdicts that a round no longer has to keep. Of one that has
// ended, those are the screens, flags and seats that upheld a concern or made a copyright
// finding: they account for the withdrawal, and say nothing else of the work.
func reveal(tx *ledger.Tx, round *Round, now time.Time) error {
	h := round.Hazards()
	upheld := h.Upheld != "" || round.Ended == "rights" && !h.Copyright.IsZero()
	for i, answer := range round.Answers {
		free := round.Ended == "" && round.Open() && !round.Secret(answer, now) || round.Ended != "" && upheld && answer.Verdicts == nil
		if answer.Logged || answer.Entry == "" || !free {
			continue
		}
		row := rowVerdict + wire.Hex(answer.Entry)
		v, err := kv.GetJSON[verdict](tx, row)
		if v == nil {
			return errors.Join(errors.New("a sealed verdict is missing"), err)
		}
		if err := v.log(tx); err != nil {
			return err
		}
		kv.SetJSON(tx, row, v)
		round.Answers[i].Logged = true
	}
	return nil
}

// withEvidence makes an entry's evidence durable, and has enter log the entry.
func (r *Rounds) withEvidence(ctx context.Context, entry wire.Object, evidence [][]byte, enter func() error) error {
	if len(evidence) == 0 {
		return enter()
	}
	digits := wire.Hex(wire.Digest(entry))
	return r.locked(ctx, digits, func() error {
		err := r.Sealed.Put(files.HolderEvidence+digits, evidence...)
		if err == nil {
			err = enter()
		}
		if r.settleEvidence(digits) != nil {
			r.Sweep()
		}
		return err
	})
}

// settleEvidence makes an entry's files agree with its row. The caller holds its lock.
func (r *Rounds) settleEvidence(digits string) error {
	holder := files.HolderEvidence + digits
	r.waiting.Remove(digits)
	v, err := kv.GetJSON[verdict](r.Ledger.State(), rowVerdict+digits)
	switch {
	case err != nil || v == nil && r.Ledger.Err() != nil: // a failed commit may have reached the disk
		return err
	case v == nil:
		return r.Sealed.Remove(holder)
	case len(v.Files) == 0:
		return nil
	case v.Logged == nil:
		if round, err := r.Find(v.Round); round == nil {
			return err
		} else if round.Ended == "" {
			if round.Open() {
				r.waiting.Add(digits, struct{}{})
			}
			return nil
		}
		return r.Sealed.Remove(holder)
	}
	f, err := r.Sealed.Open(holder, v.Files[len(v.Files)-1])
	if errors.Is(err, blockstore.ErrNotFound) { // they have been published, and perhaps erased since
		return r.Sealed.Remove(holder)
	} else if err != nil {
		return err
	}
	_ = f.Close()
	place := r.own(*v.Logged).Place()
	if err := r.Custody.Hold(files.EvidenceOwner(place), v.Files...); err != nil {
		return err
	}
	if err := r.Sealed.Publish(holder); err != nil && !errors.Is(err, blockstore.ErrNotFound) {
		return err
	}
	// Its bundle may have been withdrawn, and erased, while these were still sealed.
	if err := r.Record.Evidence.Add(place); err != nil {
		return err
	}
	return r.Sealed.Remove(holder)
}
