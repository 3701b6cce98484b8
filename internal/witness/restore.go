package witness

import (
	"encoding/hex"
	"net/http"

	"github.com/sjnode/sjnode/internal/wire"
)

// A Replica is an audited copy of a log. A *tlog.Log is one.
type Replica interface {
	Log
	Root(size uint64) (string, error)
}

// CatchUp is for a witness whose store has come from a backup, and may have forgotten what it
// cosigned. It goes on from the head of a replica that is level with the other members.
func (w *Witness) CatchUp(log Replica) error {
	origin, size := wire.Origin(log.ID()), log.Size()
	text, err := log.Checkpoint(size)
	if err != nil || text == "" {
		return err
	}
	c, err := parseCheckpoint(text)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	held, err := w.latest(origin)
	if err != nil || held.size >= c.size {
		return err
	}
	if root, err := log.Root(uint64(held.size)); err != nil {
		return err
	} else if root != hex.EncodeToString(held.root[:]) {
		return w.Renounce(origin)
	}
	line, err := w.cosign(c.body, w.config.Now())
	if err != nil {
		return err
	}
	return w.config.Store.Commit(map[string][]byte{latestRows + originHash(origin): []byte(c.note + line)})
}

// Renounce ends this key's witnessing of a log that it cannot catch up with.
func (w *Witness) Renounce(origin string) error {
	return w.config.Store.Commit(map[string][]byte{lostRows + originHash(origin): []byte(w.key.String())})
}

func (w *Witness) checkRemembered(origin string) error {
	key, err := w.config.Store.Get(lostRows + originHash(origin))
	if err == nil && string(key) == w.key.String() {
		return refuse(http.StatusForbidden, "this witness was restored from a backup, and cannot know what it last cosigned of %s; ask whoever runs it for a new key", wire.Quote(origin))
	}
	return err
}
