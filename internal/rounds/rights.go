package rounds

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Findings are the copyright findings that stand against a sealed bundle.
type Findings struct {
	// Deadline is when the bundle is withdrawn. It is zero if there are none.
	Deadline time.Time `json:"deadline"`
	Findings []Finding `json:"findings"`
}

// A Finding has an ID that says nothing of who made it. Its text may have been left out or lost.
type Finding struct {
	ID string `json:"id"`
	client.Finding
}

// Statement returns what a person signs to confirm the rights to an author's bundle.
func (f *Findings) Statement(author, bundle string) wire.Object {
	var ids []string
	for _, finding := range f.Findings {
		ids = append(ids, finding.ID)
	}
	return wire.Object{"type": "rights_confirmation", "author": author, "bundle": bundle, "findings": wire.Strings(ids)}
}

// ErrOtherFindings refuses a confirmation of more, or less, than what stands.
var ErrOtherFindings = wire.Refuse(wire.CodeBadSignature, "the signature is not of the findings that now stand; read them again, and confirm those")

// A RightsCall comes from an author's home.
type RightsCall struct {
	Author, Bundle string
	// Asked is set if the author has signed it. Until it has once, its home is told nothing.
	Asked bool
	// Assertion, if there is one, is Passkey's signature of the statement.
	Passkey   string
	Assertion wire.Object
}

// Rights takes a confirmation if the call has one, and returns the findings that are left.
func (r *Rounds) Rights(ctx context.Context, call RightsCall) (left *Findings, err error) {
	err = r.locked(ctx, wire.Hex(call.Bundle), func() error {
		round, err := r.Find(call.Bundle)
		if round == nil || round.Author != call.Author || round.Sig == "" || !call.Asked && !round.RightsAsked {
			return cmp.Or[error](err, wire.Refuse(wire.CodeNotFound, `that member has no such bundle of this author; "sjnode rounds" lists them, with their hosts`))
		}
		if reason := cmp.Or(round.Ended, round.Withdrawal(r.Ledger.Now())); reason != "" {
			return wire.Refuse(wire.CodeConflict, "the bundle's round has ended: %s", reason)
		}
		if left, err = r.findings(round); err != nil || len(left.Findings) == 0 || round.RightsAsked && call.Assertion == nil {
			return err
		}
		if round.RightsAsked = true; call.Assertion != nil {
			statement := left.Statement(call.Author, call.Bundle)
			if !wire.VerifyPasskey(call.Passkey, wire.Canonical(statement), call.Assertion) {
				return ErrOtherFindings
			}
			for _, a := range round.Standing() {
				round.Rights = append(round.Rights, rules.Right{Screener: a.Operator, Confirmation: wire.Digest(statement.With("sig", call.Assertion))})
			}
			left = &Findings{Findings: []Finding{}}
		}
		defer r.tidy(ctx, round.ID)
		return r.change(ctx, round, nil)
	})
	return left, err
}

func (r *Rounds) findings(round *Round) (*Findings, error) {
	all := &Findings{Findings: []Finding{}}
	if round.Open() {
		return all, nil
	}
	for _, a := range round.Standing() {
		finding := Finding{ID: r.Ledger.Secret("finding " + a.Entry)}
		if a.Finding != "" {
			f, err := r.Sealed.Open(files.HolderFinding+round.ID, a.Finding)
			text, err := files.Read(f, err, maxFinding)
			if err == nil {
				err = json.Unmarshal(text, &finding.Finding)
			}
			if err != nil && !errors.Is(err, blockstore.ErrNotFound) { // a crash may have lost it
				return nil, err
			}
		}
		all.Deadline, all.Findings = round.Hazards().Copyright.Add(rules.RightsTime), append(all.Findings, finding)
	}
	return all, nil
}

// logRights tells every member, as a bundle opens, which findings count as clean screens.
func logRights(tx *ledger.Tx, round *Round) (err error) {
	for _, right := range round.Rights {
		_, err = tx.Append(wire.Object{"type": "x_rights", "bundle": round.Bundle, "screener": right.Screener, "confirmation": right.Confirmation}, nil)
	}
	return err // that of any, since one failure fails the rest
}

// replayRight notes an "x_rights" that has come back after a restore.
func (round *Round) replayRight(entry wire.Object) {
	if right := (rules.Right{Screener: entry.Str("screener"), Confirmation: entry.Str("confirmation")}); !slices.Contains(round.Rights, right) {
		round.Rights = append(round.Rights, right)
	}
}
