package snapshot

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/floor"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	day = 24 * time.Hour
	// recheck is how often late entries are looked for, and refetch how often late files are.
	recheck = 10 * time.Minute
	refetch = time.Hour
)

// Daily keeps the snapshot of the last midnight, UTC, in a folder of its own. It holds
// others' text, so from when any may have come down it is not served until it is mended.
type Daily struct {
	Taker
	Dir    string // with "", none is kept
	Floor  *floor.Floor
	Logger *slog.Logger

	renewing  sync.Mutex
	lastTaken time.Time
}

func (d *Daily) folder() folder {
	return folder{d.Dir, d.Record.Edition, func(hash string) (bool, error) {
		b, err := d.Record.Bundle(hash)
		return b != nil && b.Readable(), err
	}}
}

// Card returns the card of the snapshot that may be served, or nil.
func (d *Daily) Card() (*Card, error) {
	if d.Dir == "" {
		return nil, nil
	}
	card, taken, err := d.folder().stored()
	edition, _, editionErr := d.Record.Edition()
	if err := errors.Join(err, editionErr); err != nil || taken != edition {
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
	path := d.folder().path(name)
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	// The card must be this file's, and not that of a snapshot that has replaced it since.
	if card, err := d.Card(); card == nil || card.Date() != date || !stillAt(f, path) {
		return nil, cmp.Or(errors.Join(err, f.Close()), error(missing))
	}
	return f, nil
}

func stillAt(f *os.File, path string) bool {
	opened, err := f.Stat()
	now, nowErr := os.Stat(path)
	return err == nil && nowErr == nil && os.SameFile(opened, now)
}

// Run keeps it current until ctx ends.
func (d *Daily) Run(ctx context.Context) {
	for failures := 0; ; {
		edition, edited, err := d.Record.Edition()
		if err == nil {
			err = d.renew(ctx, edition)
		}
		now := d.Ledger.Now()
		pause := min(recheck, now.Truncate(day).Add(day).Sub(now))
		if failures++; err == nil || errors.Is(err, context.Canceled) || errors.As(err, new(*wire.Refusal)) {
			failures = 0
		} else { // a commit of the record that fails sets off edited
			d.Logger.Error("cannot take the daily snapshot", "error", err)
			pause, edited = wake.Backoff(failures, time.Second, time.Minute), nil
		}
		if !wake.Sleep(ctx, pause, edited) {
			return
		}
	}
}

// Renew makes it current now.
func (d *Daily) Renew(ctx context.Context) error {
	edition, _, err := d.Record.Edition()
	if err != nil || d.Dir == "" {
		return err
	}
	return d.renew(ctx, edition)
}

func (d *Daily) renew(ctx context.Context, edition string) error {
	d.renewing.Lock()
	defer d.renewing.Unlock()
	f := d.folder()
	if err := errors.Join(f.sweep(), f.mend(ctx, edition)); err != nil {
		return err
	}
	card, _, err := f.stored()
	now := d.Ledger.Now()
	basis, basisErr := d.Basis(now.Truncate(day), nil)
	if err := errors.Join(err, basisErr); err != nil {
		return err
	}
	if card != nil && !card.Provisional && card.Time == basis.Time && slices.Equal(card.Heads, basis.Heads) && (card.Lacking == 0 || now.Sub(d.lastTaken) < refetch) {
		return nil
	}
	if err := d.Floor.While(ctx, func(ctx context.Context) error { return f.take(ctx, d.Source(ctx, *basis)) }); err != nil {
		return err
	}
	d.lastTaken = now
	return nil
}
