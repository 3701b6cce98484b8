package rounds

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Quarantined reports whether a holder is one that nothing may read.
func Quarantined(holder string) bool { return strings.HasPrefix(holder, files.HolderQuarantine) }

// StillSealed returns, in order, up to most IDs of the rounds that have neither opened nor
// ended, after a given one.
func (r *Rounds) StillSealed(after string, most int) (ids []string, err error) {
	err = r.Ledger.State().Scan(jobsRow(rules.TierSealed), after+"\x00", func(id string, _ []byte) bool {
		ids = append(ids, id)
		return len(ids) < most
	})
	return ids, err
}

// Lost returns the digests of the files that a sealed round needs, and that are not there: its
// bundle's, its canary's, and the evidence of its verdicts.
func (r *Rounds) Lost(ctx context.Context, id string) (lost []string, err error) {
	need := func(holder string, digests ...string) {
		for _, digest := range digests {
			_, complete, progressErr := r.Sealed.Progress(holder, digest)
			if err = errors.Join(err, progressErr); !complete {
				lost = append(lost, digest)
			}
		}
	}
	lockErr := r.locked(ctx, id, func() error {
		round, err := r.Find(id)
		if round == nil || round.Sig == "" || round.Open() || round.Ended != "" {
			return err
		}
		paths, err := r.paths(round)
		if err != nil && !errors.Is(err, blockstore.ErrNotFound) && !errors.Is(err, blockstore.ErrMismatch) {
			return err
		}
		need(files.HolderBundle+id, append(slices.Sorted(maps.Values(paths)), round.Bundle)...)
		if c := round.Canary; c != nil {
			need(files.HolderCanary+id, c.Entry, c.File)
		}
		for _, answer := range round.Answers {
			if answer.Entry == "" || answer.Logged {
				continue
			}
			v, err := kv.GetJSON[verdict](r.Ledger.State(), rowVerdict+wire.Hex(answer.Entry))
			if v == nil {
				return errors.Join(errors.New("a sealed verdict is missing"), err)
			}
			need(files.HolderEvidence+wire.Hex(answer.Entry), v.Files...)
		}
		return nil
	})
	return lost, errors.Join(err, lockErr)
}

// Overdue reports whether a holder has the bundle, or unlogged evidence, of a round that has
// ended. That is final, so the holder may be removed.
func (r *Rounds) Overdue(holder string) (bool, error) {
	id, ok := strings.CutPrefix(holder, files.HolderBundle)
	if !ok {
		id, ok = strings.CutPrefix(holder, files.HolderFinding)
	}
	if digits, evidence := strings.CutPrefix(holder, files.HolderEvidence); evidence {
		v, err := kv.GetJSON[verdict](r.Ledger.State(), rowVerdict+digits)
		if v == nil || v.Logged != nil {
			return false, err
		}
		id, ok = v.Round, true
	}
	if !ok {
		return false, nil
	}
	round, err := r.Find(id)
	return round != nil && round.Ended != "", err
}
