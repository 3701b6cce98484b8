package protocol

import (
	"errors"
	"fmt"
	"time"

	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Proof shows when the members of a federation first held an entry or, if
// the entry was sealed, its commitment.
type Proof struct {
	// Claimed is the time of the earliest receipt, which one log could backdate.
	Claimed string `json:"claimed"`
	// Corroborated is the earliest time by which two logs held it, or nil.
	Corroborated *string `json:"corroborated"`
	// Receipts has one receipt from each log that holds it, earliest first.
	Receipts []Receipt `json:"receipts"`
	// Entry is the receipt of the entry itself, from its own log.
	Entry Receipt `json:"entry"`
	// Seal is the first "sealed" entry with the commitment. It is present when
	// a receipt is for a lodging, which counts only if sealed within a day.
	Seal *Receipt `json:"seal,omitempty"`
}

// Verify checks every receipt under the members' log keys, that each is for the
// proof's entry, and that the two times follow from them. It needs no network.
func (p *Proof) Verify(logKeys []string) error {
	keys := map[string]string{}
	for _, key := range logKeys {
		keys[wire.LogID(key)] = key
	}
	verify := func(what string, r *Receipt) error {
		if keys[r.Log] == "" {
			return fmt.Errorf("%s is from %s, which is not a member; if the federation file is old, or another federation's, get the current one", what, wire.Quote(r.Log))
		}
		if err := r.Verify(keys[r.Log]); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		if leaf, _ := wire.ParseObject(r.Leaf); len(wire.Time.Check(leaf["timestamp"])) > 0 {
			return fmt.Errorf("%s has no time", what)
		}
		return nil
	}
	if p.Entry.Covers != nil || p.Seal != nil && p.Seal.Covers != nil {
		return errors.New("the entry and its seal must come with their own logs' receipts")
	}
	if err := verify("the entry's receipt", &p.Entry); err != nil {
		return err
	}
	if p.Seal != nil {
		if err := verify("the seal's receipt", p.Seal); err != nil {
			return err
		}
		if _, _, seal := p.Seal.subject(); !p.commits(seal, "sealed") {
			return errors.New("the seal's receipt is not for this entry's commitment")
		}
	}
	held := map[string]time.Time{}
	for i := range p.Receipts {
		r, what := &p.Receipts[i], fmt.Sprintf("receipt %d", i)
		if err := verify(what, r); err != nil {
			return err
		}
		if _, repeated := held[r.Log]; repeated {
			return fmt.Errorf("%s is a second one from %s", what, r.Log)
		}
		if !p.isFor(r) {
			return fmt.Errorf("%s is not for this entry or its commitment", what)
		}
		if i > 0 && r.Time().Before(p.Receipts[i-1].Time()) {
			return fmt.Errorf("%s is earlier than the one before it", what)
		}
		held[r.Log] = r.Time()
	}
	return p.checkTimes(held)
}

// isFor reports whether a verified receipt shows that its log held the entry.
func (p *Proof) isFor(r *Receipt) bool {
	_, _, entry := p.Entry.subject()
	log, index, leaf := r.subject()
	if log == p.Entry.Log && index == p.Entry.Index && wire.Digest(leaf) == wire.Digest(entry) {
		return true
	}
	if p.commits(leaf, "x_commitment") && p.Seal != nil {
		_, _, seal := p.Seal.subject()
		return priority.Lodged(stampOf(leaf), stampOf(seal))
	}
	return p.commits(leaf, "sealed")
}

// commits reports whether a leaf is of this type, and holds the commitment that
// the proof's entry opened.
func (p *Proof) commits(leaf wire.Object, entryType string) bool {
	_, _, opened := p.Entry.subject()
	return opened.Has("sealed") && leaf.Obj("entry").Type() == entryType &&
		leaf.Obj("entry").Str("commitment") == wire.Commitment(opened.Obj("entry"), opened.Obj("sealed").Str("salt"))
}

func (p *Proof) checkTimes(held map[string]time.Time) error {
	if len(held) == 0 {
		return errors.New("the proof has no receipts")
	}
	times := priority.Of(held)
	if claimed := wire.FormatTime(times.Claimed); p.Claimed != claimed {
		return fmt.Errorf("the claimed time is given as %s, but the receipts show %s", wire.Quote(p.Claimed), claimed)
	}
	given, shown := "none", "none"
	if p.Corroborated != nil {
		given = *p.Corroborated
	}
	if !times.Corroborated.IsZero() {
		shown = wire.FormatTime(times.Corroborated)
	}
	if given != shown {
		return fmt.Errorf("the corroborated time is given as %s, but the receipts show %s", wire.Quote(given), shown)
	}
	return nil
}
