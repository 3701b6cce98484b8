package moderation

import (
	"context"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxFlags is how many flags on one target are counted, in all.
const maxFlags = 64

// notesHolder has the notes of a target's flags, which may repeat what must be erased.
func notesHolder(id string) string { return files.HolderFlagNotes + wire.Hash([]byte(id)) }

// A Flag is a verified call.
type Flag struct {
	Target, Reason, Note string
	By                   *rules.Operator
	// Limit is called in the change that counts it, and may refuse.
	Limit func(*ledger.Tx) error
}

type counted struct {
	Operator, Organization, Reason, Time string
	Note                                 string `json:",omitempty"` // its digest
}

// flagged is the row of a target.
type flagged struct {
	Flags []counted
	// Answered is how many of them the operator had before it when it last kept the target.
	Answered int  `json:",omitempty"`
	Kept     bool `json:",omitempty"`
}

func flagsOf(rows kv.Getter, id string) (*flagged, error) {
	f, err := kv.GetJSON[flagged](rows, rowFlags+id)
	if f == nil {
		f = new(flagged)
	}
	return f, err
}

func answerFlags(tx *ledger.Tx, id string, keep bool) error {
	f, err := flagsOf(tx, id)
	if f.Answered, f.Kept = len(f.Flags), true; keep {
		kv.SetJSON(tx, rowFlags+id, f)
	} else {
		tx.Set(rowFlags+id, nil)
	}
	return err
}

// A Target is something that can be flagged, as this node has it.
type Target struct {
	State string // one of those of words
	// Hide is called in the change that holds it.
	Hide func(tx *ledger.Tx, reason string) error
}

// Flag counts a flag, unless its organization has one on the target, and holds a target that then
// has enough. That hides it, unless the operator has kept it before: otherwise each organization
// could overrule the operator in turn. find is called while nothing else can moderate the target.
func (q *Queue) Flag(ctx context.Context, flag Flag, find func() (Target, error)) (*client.Flagged, error) {
	reply := &client.Flagged{Target: flag.Target}
	err := q.locks.With(ctx, flag.Target, func() error {
		target, err := find()
		if err != nil {
			return err
		}
		reply.State = target.State
		f, err := flagsOf(q.Ledger.State(), flag.Target)
		repeat, repeatErr := q.hasFlagged(f, flag.By)
		if err := errors.Join(err, repeatErr); err != nil || repeat || len(f.Flags) == maxFlags || (rules.Notice{State: target.State}).Gone() {
			return err
		}
		next := counted{Operator: flag.By.ID, Organization: flag.By.Organization, Reason: flag.Reason, Time: wire.FormatTime(q.Ledger.Now())}
		if flag.Note != "" {
			next.Note = wire.DigestBytes([]byte(flag.Note))
		}
		f.Flags = append(f.Flags, next)
		var reasons []string
		for _, open := range f.Flags[f.Answered:] {
			reasons = append(reasons, open.Reason)
		}
		why := rules.Hides(reasons)
		hides := why != "" && !f.Kept && target.State == rules.Up
		err = q.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			if err := flag.Limit(tx); err != nil {
				return err
			}
			if kv.SetJSON(tx, rowFlags+flag.Target, f); why == "" {
				return nil
			}
			if err := q.Hold(tx, flag.Target, Item{Why: why, Shown: !hides && target.State == rules.Up}); err != nil || !hides {
				return err
			}
			return target.Hide(tx, why)
		})
		if reply.Counted = err == nil; hides {
			reply.State = rules.Hidden
		}
		if err == nil && flag.Note != "" { // afterwards, so that no note is ever left without a row
			if err := q.Sealed.Put(notesHolder(flag.Target), []byte(flag.Note)); err != nil {
				q.Logger.Warn("cannot keep the note of a flag", "target", flag.Target, "error", err)
			}
		}
		return errors.Join(err, q.Record.CatchUp(ctx, q.Ledger.Own()))
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

// hasFlagged compares organizations as they were and as they are, since they can merge.
func (q *Queue) hasFlagged(f *flagged, by *rules.Operator) (found bool, err error) {
	group, err := q.Record.Group(by.Organization)
	found = slices.ContainsFunc(f.Flags, func(earlier counted) bool {
		o, operatorErr := q.Record.Operator(earlier.Operator)
		err = errors.Join(err, operatorErr)
		return earlier.Operator == by.ID || group.Joins(by.Organization, earlier.Organization) || o != nil && group.Joins(by.Organization, o.Organization)
	})
	return found, err
}

// flagsOn returns the flags that the operator has not answered.
func (q *Queue) flagsOn(id string) ([]CountedFlag, error) {
	f, err := flagsOf(q.Ledger.State(), id)
	shown := []CountedFlag{}
	for _, flag := range f.Flags[f.Answered:] {
		var note []byte
		if flag.Note != "" {
			file, openErr := q.Sealed.Open(notesHolder(id), flag.Note)
			if note, openErr = files.Read(file, openErr, 4*wire.MaxFlagNote); !errors.Is(openErr, blockstore.ErrNotFound) {
				err = errors.Join(err, openErr)
			}
		}
		shown = append(shown, CountedFlag{Operator: flag.Operator, Organization: flag.Organization, Reason: flag.Reason, Note: string(note), Time: flag.Time})
	}
	return shown, err
}
