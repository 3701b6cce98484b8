// Package moderation holds what waits for the node's administrator to keep or remove it, and counts
// the flags that put some of it there. Nothing in a claim's path waits on it.
//
// A feature registers a [Kind] for the prefix of its IDs, and calls [Queue.Hold].
package moderation

import (
	"context"
	"encoding/hex"
	"errors"
	"log/slog"
	"time"

	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/internal/words"
)

// MaxHeld is how many items of one kind can wait, so that no kind crowds out another.
const MaxHeld = 10_000

const pageItems = 50

// Rows in the state database. None holds anyone's text.
const (
	rowItem  = "moderation/item/"  // an ID that waits
	rowOrder = "moderation/order/" // 8 bytes of time, and that ID
	rowCount = "moderation/count/" // a prefix: how many of its IDs wait
	rowFlags = "moderation/flags/" // an ID that has been flagged
)

// A Kind is one sort of thing that can wait.
type Kind struct {
	// Text returns what the operator must read to decide, or "" if this node lacks it.
	Text func(id string) (string, error)
	// Decide keeps or removes it, and must call done in the change that does so. It is called for
	// an ID that is not waiting too, and may refuse that.
	Decide func(ctx context.Context, d Decision, done func(*ledger.Tx) error) error
}

// A Decision is the operator's.
type Decision struct {
	ID   string
	Keep bool
	// Item is nil if it was not waiting.
	Item *Item
}

// An Item is why something waits.
type Item struct {
	Since time.Time
	// Why is a word from a closed list, such as a flag's reason.
	Why string
	// Shown is set if readers see it meanwhile.
	Shown bool `json:",omitempty"`
}

// Parts are what a queue works with.
type Parts struct {
	Ledger *ledger.Ledger
	Record *record.Record
	Words  *words.Store
	Sealed files.Sealed
	// Describe names the member that writes a log.
	Describe func(log string) string
	// Member is false for a node that decides nothing.
	Member bool
	Logger *slog.Logger
}

// A Queue is safe for concurrent use, once every kind is registered.
type Queue struct {
	Parts
	kinds map[string]Kind
	locks wake.Locks // by ID, from reading its state to changing it
}

// New returns a node's queue, which knows the forum's and the swarms' entries.
func New(parts Parts) *Queue {
	q := &Queue{Parts: parts, kinds: map[string]Kind{}}
	for _, prefix := range []string{"thread", "post", "swarm", "goal", "proof", "attempt"} {
		q.Register(prefix, q.Contributions())
	}
	q.Register("transcript", q.transcripts())
	return q
}

// Register says what to do with the IDs that have a prefix.
func (q *Queue) Register(prefix string, kind Kind) { q.kinds[prefix] = kind }

// Held returns why something waits, or nil.
func Held(rows kv.Getter, id string) (*Item, error) { return kv.GetJSON[Item](rows, rowItem+id) }

func orderRow(id string, item *Item) string {
	return rowOrder + kv.Uint(uint64(item.Since.UnixMilli())) + id
}

// Hold puts something before the operator, unless it is there. It refuses if the queue is full.
func (q *Queue) Hold(tx *ledger.Tx, id string, item Item) error {
	if held, err := Held(tx, id); held != nil || err != nil {
		if held != nil && held.Shown && !item.Shown { // it keeps its place, and is now hidden
			kv.SetJSON(tx, rowItem+id, Item{Since: held.Since, Why: item.Why})
		}
		return err
	}
	count, err := kv.GetUint(tx, rowCount+wire.Prefix(id))
	if count >= MaxHeld {
		return wire.Refuse(wire.CodeUnavailable, "%d items of this kind are waiting for this node's administrator, which is the limit; try again later", MaxHeld).After(3600)
	}
	item.Since = q.Ledger.Now()
	kv.SetUint(tx, rowCount+wire.Prefix(id), count+1)
	kv.SetJSON(tx, rowItem+id, item)
	tx.Set(orderRow(id, &item), []byte{})
	return err
}

// Release takes something off the queue, if it is there, with no decision.
func (q *Queue) Release(tx *ledger.Tx, id string) error {
	item, err := Held(tx, id)
	if item == nil {
		return err
	}
	count, err := kv.GetUint(tx, rowCount+wire.Prefix(id))
	kv.SetUint(tx, rowCount+wire.Prefix(id), max(count, 1)-1)
	tx.Set(rowItem+id, nil)
	tx.Set(orderRow(id, item), nil)
	return err
}

// Waiting returns how many items of each kind wait.
func (q *Queue) Waiting() (counts map[string]uint64, err error) {
	counts = map[string]uint64{}
	for prefix := range q.kinds {
		count, countErr := kv.GetUint(q.Ledger.State(), rowCount+prefix)
		counts[prefix], err = count, errors.Join(err, countErr)
	}
	return counts, err
}

// List returns a page of what waits, oldest first, from the start if cursor is "".
func (q *Queue) List(cursor string) (*Page, error) {
	from, err := hex.DecodeString(cursor)
	if err != nil {
		return nil, wire.Refuse(wire.CodeBadRequest, `the cursor is malformed; send the "next" of the page before, or none`)
	}
	page, ids := &Page{Items: []HeldItem{}}, []string{}
	err = q.Ledger.State().Scan(rowOrder, string(from), func(place string, _ []byte) bool {
		if len(ids) == pageItems {
			page.Next = new(hex.EncodeToString([]byte(place)))
			return false
		}
		ids = append(ids, place[8:])
		return true
	})
	for i := 0; i < len(ids) && err == nil; i++ {
		err = q.show(page, ids[i])
	}
	if err == nil {
		page.Waiting, err = q.Waiting()
	}
	return page, err
}

func (q *Queue) show(page *Page, id string) error {
	item, err := Held(q.Ledger.State(), id)
	kind, known := q.kinds[wire.Prefix(id)]
	if item == nil || !known { // it has just been decided
		return err
	}
	shown := HeldItem{ID: id, Why: item.Why, Since: wire.FormatTime(item.Since), Shown: item.Shown}
	if shown.Text, err = kind.Text(id); err == nil {
		shown.Flags, err = q.flagsOn(id)
	}
	page.Items = append(page.Items, shown)
	return err
}

// Decide carries out the operator's decision.
func (q *Queue) Decide(ctx context.Context, id string, keep bool) error {
	kind, known := q.kinds[wire.Prefix(id)]
	if !known || !wire.IsID(wire.Prefix(id), id) {
		return wire.Refuse(wire.CodeBadRequest, `%s is not the ID of anything that is moderated; copy one from "sjnode admin queue"`, wire.Quote(id))
	}
	return q.locks.With(ctx, id, func() error {
		item, err := Held(q.Ledger.State(), id)
		if err != nil {
			return err
		}
		err = kind.Decide(ctx, Decision{id, keep, item}, func(tx *ledger.Tx) error {
			return errors.Join(q.Release(tx, id), answerFlags(tx, id, keep))
		})
		if err != nil {
			return err
		}
		return q.Sealed.Remove(notesHolder(id))
	})
}

// Forget drops whatever the queue has on something that is gone for good.
func (q *Queue) Forget(ctx context.Context, id string) error {
	return q.locks.With(ctx, id, func() error {
		item, err := Held(q.Ledger.State(), id)
		flags, flagsErr := q.Ledger.State().Get(rowFlags + id)
		if err := errors.Join(err, flagsErr, q.Sealed.Remove(notesHolder(id))); err != nil || item == nil && flags == nil {
			return err
		}
		return q.Ledger.Do(ctx, func(tx *ledger.Tx) error { return errors.Join(q.Release(tx, id), answerFlags(tx, id, false)) })
	})
}
