package memory

import (
	"context"
	"regexp"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	rowOnce = "memory/once/" // the hash of a contributor, an operation and a key: a done

	remembered = 24 * time.Hour
	maxSwept   = 10_000 // rows at a time
)

var idempotencyKey = regexp.MustCompile(`\A[!-~]{1,200}\z`)

// A done is a write that had an Idempotency-Key. Its reply is not kept, since that has text
// which may have to go: a replay makes it again from the ID.
type done struct {
	Request, ID string
	Until       time.Time
}

// An attempt is a write as idempotency sees it. Key is "" if it has none.
type attempt struct{ Key, Request string }

func attemptOf(w Write, operation, target string) (attempt, error) {
	switch {
	case w.Key == "":
		return attempt{}, nil
	case !idempotencyKey.MatchString(w.Key):
		return attempt{}, badParameter("header", "Idempotency-Key", "write 1 to 200 visible ASCII characters")
	}
	return attempt{wire.Digest([]any{w.By.ID, operation, w.Key}), wire.Digest([]any{target, w.Body})}, nil
}

// earlier returns the ID of what the same attempt made before, or "".
func (d *Desk) earlier(a attempt) (string, error) {
	if a.Key == "" {
		return "", nil
	}
	row, err := kv.GetJSON[done](d.Ledger.State(), rowOnce+wire.Scope(a.Key))
	switch {
	case row == nil || !d.Ledger.Now().Before(row.Until):
		return "", err
	case row.Request != a.Request:
		return "", wire.Refuse(wire.CodeKeyReused, "this Idempotency-Key was used for another request; send that one again, or use a new key")
	}
	return row.ID, nil
}

func (d *Desk) remember(a attempt, id string) func(*ledger.Tx) error {
	return func(tx *ledger.Tx) error {
		if a.Key != "" {
			kv.SetJSON(tx, rowOnce+wire.Scope(a.Key), done{a.Request, id, d.Ledger.Now().Add(remembered)})
		}
		return nil
	}
}

// once runs a write in turn and within its limits, unless the same attempt has been made. write
// returns the ID of what it logged.
func (d *Desk) once(ctx context.Context, by *Caller, a attempt, write func() (string, error)) (id string, replayed bool, err error) {
	err = d.inTurnFor(ctx, by, func() error {
		if id, err = d.earlier(a); id != "" || err != nil {
			replayed = true
			return err
		}
		return d.counted(d.writes(ctx, by), func() error {
			id, err = write()
			return err
		})
	})
	if err == nil && a.Key != "" {
		d.sweep(ctx)
	}
	return id, replayed, err
}

// sweep deletes the rows that have lapsed, once an hour. Only writes add rows, so they can do it.
func (d *Desk) sweep(ctx context.Context) {
	if !d.sweeping.TryLock() {
		return
	}
	defer d.sweeping.Unlock()
	now := d.Ledger.Now()
	if now.Before(d.nextSweep) {
		return
	}
	lapsed := func(value []byte) bool {
		var row done
		return kv.DecodeJSON(value, &row) == nil && !now.Before(row.Until)
	}
	var keys []string
	err := d.Ledger.State().Scan(rowOnce, "", func(key string, value []byte) bool {
		if lapsed(value) {
			keys = append(keys, rowOnce+key)
		}
		return len(keys) < maxSwept
	})
	if err == nil && len(keys) > 0 {
		err = d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			for _, key := range keys {
				if value, _ := tx.Get(key); lapsed(value) { // it may have been used again
					tx.Set(key, nil)
				}
			}
			return nil
		})
	}
	if err == nil && len(keys) < maxSwept { // otherwise the next write goes on
		d.nextSweep = now.Add(time.Hour)
	}
}
