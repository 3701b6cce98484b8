package swarm

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	noteLife = 14 * 24 * time.Hour
	// maxNotes is how many one goal keeps. A new one then displaces another.
	maxNotes = 128
	// maxVotes is how many operators' votes on one note are kept, and maxOwnVotes how many of one organization.
	maxVotes, maxOwnVotes = 128, 4
	// maxOwnRequests is how many of a swarm's newest requests one organization may have.
	maxOwnRequests = maxRequests / 16
)

// A note is the row of one. Once it is removed, the row stays for as long as the note would have,
// so that it cannot be sent again.
type note struct {
	client.Note             // without its body
	Swarm, Digest, State    string
	Organization, KeyDigest string
	Taken                   time.Time
	Votes                   map[string]vote `json:",omitempty"` // by operator
}

type vote struct {
	Organization string
	Useful       bool
	Called       time.Time
}

func (n *note) holder() string { return files.HolderGoalNote + wire.Hex(n.ID) }

func (n *note) requestRow() string {
	return rowRequests + n.Swarm + kv.Uint(math.MaxUint64-uint64(n.Taken.UnixMilli())) + n.ID
}

func (d *Desk) note(id string) (*note, error) { return kv.GetJSON[note](d.Ledger.State(), rowNote+id) }

// HasNote reports whether this node is the host of a note.
func (d *Desk) HasNote(id string) (bool, error) {
	n, err := d.note(id)
	return n != nil, err
}

func errNoNote() error {
	return wire.Refuse(wire.CodeNotFound, "there is no such note; check the ID, and that it has not expired")
}

// notesUnder returns the first most notes whose IDs end the keys under a prefix.
func (d *Desk) notesUnder(prefix string, most int) (notes []*note, err error) {
	scanErr := d.Ledger.State().Scan(prefix, "", func(key string, _ []byte) bool {
		var n *note
		if n, err = d.note(key[len(key)-len("note:")-64:]); n != nil {
			notes = append(notes, n)
		}
		return err == nil && len(notes) < most
	})
	return notes, errors.Join(err, scanErr)
}

// notesOn returns a goal's notes, newest first, and those that do not expire: its latest summary
// and its latest handoff.
func (d *Desk) notesOn(goal string) (notes, pinned []*note, err error) {
	notes, err = d.notesUnder(rowNotes+goal, 2*maxNotes)
	slices.SortFunc(notes, func(a, b *note) int {
		return cmp.Or(b.Taken.Compare(a.Taken), cmp.Compare(b.Timestamp, a.Timestamp), cmp.Compare(a.ID, b.ID))
	})
	for _, kind := range []string{"summary", "handoff"} {
		if i := slices.IndexFunc(notes, func(n *note) bool { return n.Kind == kind && n.State == rules.Up }); i >= 0 {
			pinned = append(pinned, notes[i])
		}
	}
	return notes, pinned, err
}

func (d *Desk) expired(n *note) bool { return !d.Ledger.Now().Before(n.Taken.Add(noteLife)) }

// sanctioned reports whether a note has come down with its writer.
func (d *Desk) sanctioned(n *note) (bool, error) {
	o, err := d.Record.Operator(n.Operator)
	return o != nil && o.Sanction(rules.Fact{Key: n.KeyDigest, Time: n.Taken}) != "", err
}

// show returns a note with its body, or nil if it may not be read.
func (d *Desk) show(n *note) (*client.Note, error) {
	if down, err := d.sanctioned(n); down || err != nil || n.State != rules.Up {
		return nil, err
	}
	shown, err := n.Note, error(nil)
	if shown.Body, err = d.body(n); shown.Body == "" {
		return nil, err
	}
	return &shown, nil
}

func (d *Desk) body(n *note) (string, error) {
	f, err := d.Sealed.Open(n.holder(), n.Digest)
	text, err := files.Read(f, err, 4*wire.MaxStatement)
	if errors.Is(err, blockstore.ErrNotFound) {
		return "", nil
	}
	return string(text), err
}

// Note takes a "goal_note" on a goal of a swarm that this node hosts.
func (d *Desk) Note(ctx context.Context, s *record.Swarm, call Call) (shown *client.Note, err error) {
	n := &note{
		Note: client.Note{
			ID: wire.ContentID("note", call.Object), Goal: call.Str("goal"), Operator: call.By.ID, Kind: call.Str("kind"),
			ReplyTo: call.Str("reply_to"), Refs: call.Strs("refs"), Until: call.Str("until"), Timestamp: wire.FormatTime(call.signed()),
		},
		Swarm: s.Root.ID, Digest: wire.DigestBytes([]byte(call.Str("body"))), State: rules.Up, Organization: call.By.Organization, KeyDigest: call.By.Key().Key,
	}
	if needs := call.Obj("needs"); needs != nil {
		n.Needs = &client.NoteNeeds{GPU: needs.Has("gpu"), Software: needs.Strs("software")}
		n.Needs.Minutes, _ = needs["minutes"].(float64)
		n.Needs.DownloadMB, _ = needs["download_mb"].(float64)
	}
	err = d.locks.With(ctx, n.Swarm, func() error {
		switch first, err := d.note(n.ID); {
		case err != nil:
			return err
		case first == nil:
			return d.locks.With(ctx, n.ID, func() error { return d.add(ctx, n, call) }) // so that the sweep leaves its body alone
		case first.State != rules.Up:
			return wire.Refuse(wire.CodeConflict, "this very note has been taken, and is %s", first.State)
		default:
			n = first
			return nil
		}
	})
	if n.Body = call.Str("body"); err != nil {
		return nil, err
	}
	return &n.Note, nil
}

func (d *Desk) add(ctx context.Context, n *note, call Call) error {
	if n.ReplyTo != "" {
		if earlier, err := d.note(n.ReplyTo); earlier == nil || earlier.Swarm != n.Swarm {
			return cmp.Or(err, errNoNote())
		}
	}
	notes, pinned, err := d.notesOn(n.Goal)
	if err == nil && n.Kind == "request" {
		err = d.roomForRequest(n)
	}
	if err == nil {
		err = d.Sealed.Put(n.holder(), []byte(call.Str("body")))
	}
	if err != nil {
		return err
	}
	var displaced *note
	if len(notes) >= maxNotes {
		displaced = displace(slices.DeleteFunc(notes, func(old *note) bool { return slices.Contains(pinned, old) }))
	}
	err = d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		n.Taken = d.Ledger.Now()
		kv.SetJSON(tx, rowNote+n.ID, n)
		if tx.Set(rowNotes+n.Goal+n.ID, []byte{}); n.Kind == "request" {
			tx.Set(n.requestRow(), []byte{})
		}
		if displaced != nil {
			drop(tx, displaced)
		}
		return call.Limit(tx)
	})
	if _, refused := errors.AsType[*wire.Refusal](err); refused {
		return errors.Join(err, d.Sealed.Remove(n.holder()))
	} else if err != nil || displaced == nil {
		return err
	}
	return d.Sealed.Remove(displaced.holder())
}

func (d *Desk) roomForRequest(n *note) error {
	own, err := d.notesUnder(rowRequests+n.Swarm, maxRequests)
	if own = slices.DeleteFunc(own, func(other *note) bool { return other.Organization != n.Organization || d.expired(other) }); len(own) >= maxOwnRequests {
		return wire.Refuse(wire.CodeConflict, "an organization has at most %d requests in a swarm; wait until one expires, or leave another kind of note", maxOwnRequests)
	}
	return err
}

// displace picks, of some notes that are newest first, the least useful and then the oldest of the
// organization that has the most. A flood thus washes out only itself.
func displace(notes []*note) *note {
	written := map[string]int{}
	for _, n := range notes {
		written[n.Organization]++
	}
	slices.Reverse(notes)
	return slices.MinFunc(notes, func(a, b *note) int {
		return cmp.Or(written[b.Organization]-written[a.Organization], a.Useful-b.Useful)
	})
}

// drop takes a note out of every list. Its body is erased afterwards, or else by the sweep.
func drop(tx *ledger.Tx, n *note) {
	n.State, n.Votes = rules.Removed, nil
	kv.SetJSON(tx, rowNote+n.ID, n)
	tx.Set(rowNotes+n.Goal+n.ID, nil)
	tx.Set(n.requestRow(), nil)
}

// Vote takes a "note_vote", and returns the note.
func (d *Desk) Vote(ctx context.Context, call Call) (*client.Note, error) {
	unlock, err := d.locks.Lock(ctx, call.Str("note")) // so that no other vote comes between the count and the change
	if err != nil {
		return nil, err
	}
	defer unlock()
	n, err := d.note(call.Str("note"))
	if n == nil {
		return nil, cmp.Or(err, errNoNote())
	}
	shown, err := d.show(n)
	if shown == nil {
		return nil, cmp.Or(err, errNoNote())
	}
	if err := n.roomForVote(call.By); err != nil {
		return nil, err
	}
	groups := d.groups()
	if !n.vote(call, groups) {
		return shown, nil
	} else if groups.err != nil {
		return nil, groups.err
	}
	shown.Useful = n.Useful
	err = d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		current, err := kv.GetJSON[note](tx, rowNote+n.ID)
		if current == nil || current.State == rules.Removed {
			return cmp.Or(err, errNoNote())
		}
		current.Votes, current.Useful = n.Votes, n.Useful
		kv.SetJSON(tx, rowNote+n.ID, current)
		return call.Limit(tx)
	})
	if err != nil {
		return nil, err
	}
	return shown, nil
}

func (n *note) roomForVote(by *rules.Operator) error {
	own := 0
	for _, v := range n.Votes {
		if v.Organization == by.Organization {
			own++
		}
	}
	if _, voted := n.Votes[by.ID]; !voted && (len(n.Votes) >= maxVotes || own >= maxOwnVotes) {
		return wire.Refuse(wire.CodeConflict, "a note takes the votes of %d operators, and of %d from one organization, which counts once; this would be one more", maxVotes, maxOwnVotes)
	}
	return nil
}

// vote reports whether a call has changed the note's votes.
func (n *note) vote(call Call, groups *groups) bool {
	last, voted := n.Votes[call.By.ID]
	if voted && !call.signed().After(last.Called) {
		return false
	}
	if n.Votes == nil {
		n.Votes = map[string]vote{}
	}
	n.Votes[call.By.ID] = vote{call.By.Organization, call.Object["useful"] == true, call.signed()}
	useful := map[string]bool{}
	for operator, v := range n.Votes {
		if group := groups.of(v.Organization); v.Useful && group != groups.of(n.Organization) && operator != n.Operator {
			useful[group] = true
		}
	}
	n.Useful = len(useful)
	return true
}

// restate changes the state of a note, unless it has been removed.
func restate(tx *ledger.Tx, id, state string) error {
	n, err := kv.GetJSON[note](tx, rowNote+id)
	switch {
	case n == nil || n.State == rules.Removed:
	case state == rules.Removed:
		drop(tx, n)
	default:
		n.State = state
		kv.SetJSON(tx, rowNote+id, n)
	}
	return err
}

// FlagNote counts a flag on a note that this node has.
func (d *Desk) FlagNote(ctx context.Context, flag moderation.Flag) (*client.Flagged, error) {
	return d.Moderation.Flag(ctx, flag, func() (moderation.Target, error) {
		n, err := d.note(flag.Target)
		if n == nil {
			return moderation.Target{}, cmp.Or(err, errNoNote())
		}
		return moderation.Target{State: n.State, Hide: func(tx *ledger.Tx, _ string) error { return restate(tx, n.ID, rules.Hidden) }}, nil
	})
}

func (d *Desk) noteText(id string) (string, error) {
	n, err := d.note(id)
	if n == nil {
		return "", err
	}
	return d.body(n)
}

func (d *Desk) decideOnNote(ctx context.Context, decision moderation.Decision, done func(*ledger.Tx) error) error {
	n, err := d.note(decision.ID)
	if n == nil {
		return cmp.Or(err, errNoNote())
	}
	state := map[bool]string{true: rules.Up, false: rules.Removed}[decision.Keep]
	if err := d.Ledger.Do(ctx, func(tx *ledger.Tx) error { return errors.Join(restate(tx, n.ID, state), done(tx)) }); err != nil || decision.Keep {
		return err
	}
	return d.Sealed.Remove(n.holder())
}

// sweepNotes removes those that have expired or come down with their writers, and then erases every
// body that no note needs.
func (d *Desk) sweepNotes(ctx context.Context) error {
	err := each(ctx, d.Ledger.State(), rowNote, func(_ string, n note) error {
		down, err := d.sanctioned(&n)
		if err != nil || !d.expired(&n) && (!down || n.State == rules.Removed) {
			return err
		}
		_, pinned, err := d.notesOn(n.Goal)
		if err != nil || !down && slices.ContainsFunc(pinned, func(p *note) bool { return p.ID == n.ID }) {
			return err
		}
		if err := d.Moderation.Forget(ctx, n.ID); err != nil {
			return err
		}
		return d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			if drop(tx, &n); d.expired(&n) {
				tx.Set(rowNote+n.ID, nil)
			}
			return nil
		})
	})
	holders, holdersErr := d.Sealed.Holders()
	for _, holder := range holders {
		if digits, ours := strings.CutPrefix(holder, files.HolderGoalNote); ours {
			err = errors.Join(err, d.tidy(ctx, "note:"+digits))
		}
	}
	return errors.Join(err, holdersErr)
}

func (d *Desk) tidy(ctx context.Context, id string) error {
	return d.locks.With(ctx, id, func() error {
		n, err := d.note(id)
		if err != nil || n != nil && n.State != rules.Removed || d.Ledger.Err() != nil { // a failed commit may have reached the disk
			return err
		}
		return d.Sealed.Remove(files.HolderGoalNote + wire.Hex(id))
	})
}
