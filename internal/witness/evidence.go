package witness

import (
	"context"
	"log/slog"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxEvidence is how many checkpoints of each kind are kept for a log. The
// first ones stay, and the kinds are counted apart, so that what anyone can send
// never pushes out what only the log could have signed.
const maxEvidence = 8

// An evidenceKind says how much a refused checkpoint shows.
type evidenceKind struct {
	name    string
	level   slog.Level
	message string
}

var (
	kindFork = evidenceKind{"fork", slog.LevelError, "a log signed a checkpoint that contradicts its history"}
	// Proofs are not signed, so this may be an honest checkpoint that someone
	// else sent with a wrong proof.
	kindUnproven = evidenceKind{"unproven", slog.LevelWarn, "a signed checkpoint came with a consistency proof that fails"}
)

type evidence struct {
	Time     time.Time `json:"time"`
	Cosigned string    `json:"cosigned"` // "" if nothing was
	Request  string    `json:"request"`
}

// keep stores and logs a refused checkpoint, once. The caller holds w.mu.
func (w *Witness) keep(kind evidenceKind, held, c checkpoint, r request) {
	prefix, name := evidenceRows+originHash(c.origin)+"/"+kind.name+"/", wire.Hash([]byte(c.body))
	count, known := 0, false
	err := w.config.Store.Scan(prefix, "", func(rest string, _ []byte) bool {
		count, known = count+1, rest == name
		return !known
	})
	if known || count >= maxEvidence {
		return
	}
	r.note = c.note
	row := evidence{Time: w.config.Now().UTC(), Cosigned: held.note, Request: r.String()}
	w.config.Logger.Log(context.Background(), kind.level, kind.message, "origin", c.origin, "cosigned", row.Cosigned, "request", row.Request)
	if err == nil {
		writes := kv.NewOverlay(w.config.Store)
		kv.SetJSON(writes, prefix+name, row)
		err = w.config.Store.Commit(writes.Writes())
	}
	if err != nil {
		w.config.Logger.Error("the witness could not store evidence", "origin", c.origin, "error", err)
	}
}
