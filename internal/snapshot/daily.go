package snapshot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	day = 24 * time.Hour
	// recheck is how often late entries are looked for, and refetch how often late files are.
	recheck = 10 * time.Minute
	refetch = time.Hour
	// editionFile names the edition of the record that a snapshot was taken from.
	editionFile = "edition"
)

// Daily keeps the snapshot of the last midnight, UTC, in a folder of its own. It holds
// others' text, so it goes, and is taken again, whenever the node erases any.
type Daily struct {
	Taker
	Dir    string // with "", none is kept
	Logger *slog.Logger
}

func (d *Daily) path(names ...string) string {
	return filepath.Join(append([]string{d.Dir, "newest"}, names...)...)
}

// Card returns the card of the snapshot that may be served, or nil.
func (d *Daily) Card() (*Card, error) {
	if d.Dir == "" {
		return nil, nil
	}
	edition, _, err := d.Record.Edition()
	taken, takenErr := os.ReadFile(d.path(editionFile))
	text, textErr := os.ReadFile(d.path(CardFile))
	if err = errors.Join(err, takenErr, textErr); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	card := new(Card)
	if err != nil || string(taken) != edition || json.Unmarshal(text, card) != nil || card.Format != Format {
		return nil, err
	}
	return card, nil
}

// Date returns the day that a snapshot was taken at the start of.
func (c *Card) Date() string { return c.Time[:min(len(c.Time), len(time.DateOnly))] }

// Open opens a file of the snapshot of some date.
func (d *Daily) Open(date, name string) (*os.File, error) {
	missing := wire.Refuse(wire.CodeNotFound, `this node keeps no such file; /api/v1/snapshots lists what it has, and "sjnode snapshot --at" takes any other`)
	if d.Dir == "" || !slices.Contains([]string{LinesFile, ParquetFile, CardFile, ReadmeFile}, name) {
		return nil, missing
	}
	f, err := os.Open(d.path(name)) // first, so that it is no newer than the card
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	if card, err := d.Card(); card == nil || card.Date() != date {
		return nil, cmp.Or(errors.Join(err, f.Close()), error(missing))
	}
	return f, nil
}

// Run keeps it current until ctx ends.
func (d *Daily) Run(ctx context.Context) {
	var lastTaken time.Time
	for {
		edition, edited, err := d.Record.Edition()
		if err == nil {
			err = d.renew(ctx, edition, edited, &lastTaken)
		}
		if err != nil && !errors.Is(err, context.Canceled) && !errors.As(err, new(*wire.Refusal)) {
			d.Logger.Error("cannot take the daily snapshot", "error", err)
		}
		now := d.Ledger.Now()
		if !wake.Sleep(ctx, min(recheck, now.Truncate(day).Add(day).Sub(now)), edited) {
			return
		}
	}
}

func (d *Daily) renew(ctx context.Context, edition string, edited <-chan struct{}, lastTaken *time.Time) error {
	card, err := d.Card()
	if card == nil {
		err = errors.Join(err, os.RemoveAll(d.Dir))
	}
	now := d.Ledger.Now()
	basis, basisErr := d.Basis(now.Truncate(day), nil)
	if err := errors.Join(err, basisErr); err != nil {
		return err
	}
	if card != nil && card.Time == basis.Time && slices.Equal(card.Heads, basis.Heads) && (card.Lacking == 0 || now.Sub(*lastTaken) < refetch) {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		wake.Sleep(ctx, wake.Never, edited)
		cancel()
	}()
	next := filepath.Join(d.Dir, "next")
	defer os.RemoveAll(next)
	if err := errors.Join(os.RemoveAll(next), os.MkdirAll(next, 0o700)); err != nil {
		return err
	}
	if _, err := Write(next, d.Source(ctx, *basis), Filter{}); err != nil {
		return err
	}
	*lastTaken = now
	if err := errors.Join(durable.Create(filepath.Join(next, editionFile), []byte(edition), 0o644), os.RemoveAll(d.path())); err != nil {
		return err
	}
	return os.Rename(next, d.path())
}
