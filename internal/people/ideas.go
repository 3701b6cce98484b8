package people

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxVotes is how many ideas a person votes for at once.
const maxVotes = 500

// Each screen mints credit and an account costs nothing, so the node's own quota is what bounds that.
var (
	ideasOfPerson   = quota{"ideas from a person", 5}
	ideasOfSite     = quota{"ideas from an address", 20}
	ideasInAll      = quota{"ideas", 200}
	votesOfPerson   = quota{"votes from a person", 100}
	votesInAll      = quota{"votes", 10_000}
	reportsOfPerson = quota{"reports from a person", 10}
)

// IdeaWords returns what somebody typed as the words of an idea, or refuses it.
func IdeaWords(title, details string) (wire.Object, error) {
	title, err := Line("the title", title, wire.MaxTitle)
	words := wire.Object{"title": title}
	if details = wire.Trim(strings.ReplaceAll(details, "\r\n", "\n")); details != "" {
		words["details"] = details
	}
	if err == nil && (wire.CheckValue(words) != nil || len(wire.IdeaWords.Check(words)) > 0) {
		err = wire.Refuse(wire.CodeBadRequest, "the details must be text of at most %d characters; shorten them", wire.MaxIdeaDetails)
	}
	return words, err
}

// IdeaEntry returns what a person signs to suggest some words.
func IdeaEntry(words wire.Object) wire.Object {
	return wire.Object{"type": "idea", "text": wire.Digest(words)}
}

// Owns reports whether an idea is a person's, at this node.
func (d *Desk) Owns(p *Person, idea *rules.Idea) bool {
	return idea != nil && idea.Observer() == p.Observer && idea.Log == d.Ledger.Own().ID()
}

// draft returns one of a person's ideas that has not been on the board, or refuses.
func (d *Desk) draft(p *Person, id string) (*rules.Idea, error) {
	if !wire.IsID("idea", id) {
		return nil, wire.Refuse(wire.CodeBadRequest, "that is not the ID of an idea; use the form on its page")
	}
	idea, err := d.Record.Idea(id)
	if err == nil && (!d.Owns(p, idea) || idea.State != rules.Waiting) {
		return nil, wire.Refuse(wire.CodeConflict, "that is not an idea of yours that still waits; to have one taken off the board, ask this node's administrator")
	}
	return idea, err
}

// Suggest takes a browser's signature of some words, logs the idea and returns its ID. It replaces
// an earlier idea of the person's, unless that is "". Words that some log has change nothing.
func (d *Desk) Suggest(ctx context.Context, s *Session, words wire.Object, replaces string, answer []byte) (string, error) {
	signed, key, err := d.Signed(s, IdeaEntry(words), answer)
	if err != nil {
		return "", err
	}
	id := wire.ContentID("idea", signed)
	return id, d.locks.With(ctx, s.Handle, func() error {
		first, err := d.Record.Idea(id)
		barred, barredErr := d.related(s.Person)
		suggestion := rounds.Suggestion{ID: id, Words: words, Barred: barred}
		switch {
		case err != nil || barredErr != nil:
			return errors.Join(err, barredErr)
		case first == nil:
			suggestion.Enter, err = d.entering(ctx, s, signed, key, replaces)
		case first.Gone():
			return wire.Refuse(wire.CodeConflict, "an idea with these very words has been taken down for good; word it differently")
		case d.Owns(s.Person, first) && first.State == rules.Waiting: // a restore may have lost its words and its round
			suggestion.Enter = func(*ledger.Tx) (uint64, bool, error) { return first.Index, false, nil }
		default:
			return nil
		}
		if err != nil {
			return err
		}
		return d.Rounds.Idea(ctx, suggestion)
	})
}

// related returns a person's agents and their organizations.
func (d *Desk) related(p *Person) ([]string, error) {
	all := slices.Clone(p.Agents)
	for _, id := range p.Agents {
		if o, err := d.Record.Operator(id); err != nil {
			return nil, err
		} else if o != nil && o.Organization != "" {
			all = append(all, o.Organization)
		}
	}
	return all, nil
}

// entering returns the change that logs a new idea.
func (d *Desk) entering(ctx context.Context, s *Session, signed wire.Object, key, replaces string) (func(*ledger.Tx) (uint64, bool, error), error) {
	var old *rules.Idea
	var screen wire.Object
	if replaces != "" {
		var err error
		if old, err = d.draft(s.Person, replaces); err != nil {
			return nil, err
		}
		if screen, err = d.polisher(old, signed.Str("text")); err != nil {
			return nil, err
		}
	}
	return func(tx *ledger.Tx) (index uint64, screened bool, err error) {
		err = alter(tx, s.Handle, func(tx *ledger.Tx, p *Person) error {
			if err := cmp.Or(d.take(tx, ideasOfPerson, p.Handle), d.takeFromSite(ctx, tx, ideasOfSite), d.take(tx, ideasInAll, ""), d.observe(tx, p, key)); err != nil {
				return err
			}
			index, err = tx.Append(signed, wire.Object{"observer": p.Observer})
			if old != nil {
				err = cmp.Or(err, rounds.RuleOnIdea(tx, old.ID, old.Index, rules.IdeaReplaced, nil))
			}
			if screen != nil {
				err = cmp.Or(err, rounds.RuleOnIdea(tx, wire.ContentID("idea", signed), index, rules.IdeaApproved, screen))
			}
			return err
		})
		return index, screen != nil, err
	}, nil
}

// polisher returns the ruling of the screener that wrote some words as a better version of an
// idea, less its score of the worse, or nil if none did.
func (d *Desk) polisher(old *rules.Idea, digest string) (wire.Object, error) {
	said, err := d.Rounds.Remarks(old.ID)
	wrote := slices.ContainsFunc(said, func(remarks wire.Object) bool {
		// As a form gives it back.
		words, err := IdeaWords(remarks.Obj("suggestion").Str("title"), remarks.Obj("suggestion").Str("details"))
		return err == nil && wire.Digest(words) == digest
	})
	if !wrote || old.Screen == nil {
		return nil, err
	}
	leaf, err := d.Ledger.Leaf(old.Screen.Log, old.Screen.Index)
	return leaf.Obj("entry").Without("score"), err
}

// Withdraw erases a person's idea that has not been on the board.
func (d *Desk) Withdraw(ctx context.Context, s *Session, id string) error {
	return d.change(ctx, s.Handle, func(tx *ledger.Tx, p *Person) error {
		idea, err := d.draft(p, id)
		if err != nil {
			return err
		}
		return rounds.RuleOnIdea(tx, id, idea.Index, "", nil)
	})
}

// OnBoard refuses an idea that is not.
func (d *Desk) OnBoard(id string) (idea *rules.Idea, err error) {
	if wire.IsID("idea", id) {
		idea, err = d.Record.Idea(id)
	}
	if err == nil && (idea == nil || idea.State != rules.Up) {
		return nil, wire.Refuse(wire.CodeNotFound, "that idea is not on the board")
	}
	return idea, err
}

// Vote gives a person's vote to an idea on the board, at whichever member that is, or takes it back.
func (d *Desk) Vote(ctx context.Context, s *Session, id string, votes bool) error {
	if _, err := d.OnBoard(id); err != nil && votes {
		return err
	}
	if votes && len(s.Votes) >= maxVotes {
		if err := d.freeVote(ctx, s); err != nil {
			return err
		}
	}
	return d.change(ctx, s.Handle, func(tx *ledger.Tx, p *Person) (err error) {
		switch i := slices.Index(p.Votes, id); {
		case (i >= 0) == votes:
			return nil
		case !votes: // even when the node's quota is spent
			p.Votes = slices.Delete(p.Votes, i, i+1)
		case len(p.Votes) >= maxVotes:
			return wire.Refuse(wire.CodeConflict, "a person votes for at most %d ideas; take a vote back first", maxVotes)
		default:
			p.Votes, err = append(p.Votes, id), d.take(tx, votesInAll, "")
		}
		entry, countErr := count(tx, id, votes)
		if err = cmp.Or(countErr, d.take(tx, votesOfPerson, p.Handle), err); err == nil {
			_, err = tx.Append(entry, nil)
		}
		return err
	})
}

// freeVote takes back one of a person's votes, if its idea has been taken down for good.
func (d *Desk) freeVote(ctx context.Context, s *Session) error {
	for _, id := range s.Votes {
		if idea, err := d.Record.Idea(id); err != nil {
			return err
		} else if idea == nil || idea.Gone() {
			return d.Vote(ctx, s, id, false)
		}
	}
	return nil
}

// count changes this node's count of an idea's votes, and returns the entry that tells the members.
// That names nobody.
func count(tx *ledger.Tx, id string, more bool) (wire.Object, error) {
	votes, err := kv.GetUint(tx, rowVotes+id)
	if more {
		votes++
	} else {
		votes = max(votes, 1) - 1
	}
	kv.SetUint(tx, rowVotes+id, votes)
	return wire.Object{"type": "x_votes", "idea": id, "votes": float64(votes)}, err
}

// MayReport counts a person's report against their quota.
func (d *Desk) MayReport(ctx context.Context, s *Session) error {
	return d.Ledger.Do(ctx, func(tx *ledger.Tx) error { return d.take(tx, reportsOfPerson, s.Handle) })
}
