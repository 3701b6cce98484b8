package snapshot

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sjnode/sjnode/internal/durable"
)

// editionFile names the edition of the record that a snapshot's rows were last held against.
const editionFile = "edition"

// A folder keeps one snapshot, and no text that has come down. Reading the record again after
// each withdrawal might never finish, so the rows that were read are sifted instead. They may
// then differ from other nodes', and are provisional until one reading is undisturbed.
//
// Only one goroutine writes it.
type folder struct {
	dir string
	// edition is [record.Record.Edition], and up reports whether a bundle may be shown now.
	edition func() (string, <-chan struct{}, error)
	up      func(bundle string) (bool, error)
}

func (f folder) path(names ...string) string {
	return filepath.Join(append([]string{f.dir, "newest"}, names...)...)
}

// stored returns the snapshot's card, or nil, and its edition.
func (f folder) stored() (*Card, string, error) {
	// In this order, the card is never older than the edition.
	edition, err := os.ReadFile(f.path(editionFile))
	text, textErr := os.ReadFile(f.path(CardFile))
	if err = errors.Join(err, textErr); errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	}
	card := new(Card)
	if err != nil || json.Unmarshal(text, card) != nil || card.Format != Format {
		return nil, "", err
	}
	return card, string(edition), nil
}

// mend brings the stored snapshot to an edition. One that cannot be mended is deleted.
func (f folder) mend(ctx context.Context, edition string) error {
	card, was, err := f.stored()
	if card != nil && was != edition {
		card.Provisional = true
		err = f.publish(edition, f.sifted(saved(ctx, f.path(LinesFile), card.Basis)))
	}
	if card == nil || err != nil {
		return errors.Join(err, os.RemoveAll(f.path()))
	}
	return nil
}

// sweep deletes what a crash may have left of work in progress.
func (f folder) sweep() error {
	entries, err := os.ReadDir(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if name := filepath.Join(f.dir, e.Name()); name != f.path() {
			err = errors.Join(err, os.RemoveAll(name))
		}
	}
	return err
}

// take reads a source once, however often work comes down meanwhile, and publishes it.
func (f folder) take(ctx context.Context, source Source) error {
	first, edited, err := f.edition()
	if err := errors.Join(err, os.MkdirAll(f.dir, 0o700)); err != nil {
		return err
	}
	d, err := newDraft(f.dir)
	if err != nil {
		return err
	}
	defer func() { d.discard() }()
	edition, rested := first, time.Time{}
	tend := func() (err error) {
		start := time.Now()
		if edition, edited, err = f.edition(); err == nil {
			err = f.mend(ctx, edition)
		}
		if err == nil {
			d, err = f.sift(ctx, d)
		}
		rested = time.Now().Add(time.Since(start)) // so that reading gets half of the time at least
		return err
	}
	fired := func() bool {
		select {
		case <-edited:
			return true
		default:
			return false
		}
	}
	basis, err := source(func(r Row) error {
		if err := d.lines.Encode(r); err != nil || !fired() || time.Now().Before(rested) {
			return err
		}
		return tend()
	})
	if err == nil && fired() {
		err = tend()
	}
	if err := errors.Join(err, d.buffer.Flush()); err != nil {
		return err
	}
	basis.Provisional = edition != first
	return f.publish(edition, saved(ctx, d.file.Name(), *basis))
}

// publish replaces the stored snapshot. Its rows must have been up when the edition was
// current, or later.
func (f folder) publish(edition string, source Source) error {
	next := filepath.Join(f.dir, "next")
	defer os.RemoveAll(next)
	if err := os.Mkdir(next, 0o700); err != nil {
		return err
	}
	if _, err := Write(next, source, Filter{}); err != nil {
		return err
	}
	if err := errors.Join(durable.Create(filepath.Join(next, editionFile), []byte(edition), 0o644), os.RemoveAll(f.path())); err != nil {
		return err
	}
	return os.Rename(next, f.path())
}

func (f folder) sifted(source Source) Source {
	return func(visit func(Row) error) (*Basis, error) {
		return source(func(r Row) error {
			if up, err := f.up(r.Bundle); !up || err != nil {
				return err
			}
			return visit(r)
		})
	}
}

// sift replaces a draft with one of the rows that are still up. It returns a draft even if it fails.
func (f folder) sift(ctx context.Context, old *draft) (*draft, error) {
	d, err := newDraft(f.dir)
	if err != nil {
		return old, err
	}
	defer old.discard()
	if err = old.buffer.Flush(); err == nil {
		_, err = f.sifted(saved(ctx, old.file.Name(), Basis{}))(func(r Row) error { return d.lines.Encode(r) })
	}
	return d, err
}

// A draft is the rows that have been read so far.
type draft struct {
	file   *os.File
	buffer *bufio.Writer
	lines  *json.Encoder
}

func newDraft(dir string) (*draft, error) {
	file, err := os.CreateTemp(dir, "draft")
	if err != nil {
		return nil, err
	}
	buffer := bufio.NewWriterSize(file, 64<<10)
	return &draft{file, buffer, encoder(buffer)}, nil
}

// discard leaves any failure to the next sweep.
func (d *draft) discard() { _, _ = d.file.Close(), os.Remove(d.file.Name()) }

// saved returns the source of a file with a row on each line.
func saved(ctx context.Context, path string, basis Basis) Source {
	return func(visit func(Row) error) (*Basis, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		for lines := json.NewDecoder(file); ; {
			var r Row
			if err := lines.Decode(&r); errors.Is(err, io.EOF) {
				return &basis, nil
			} else if err := errors.Join(err, ctx.Err()); err != nil {
				return nil, err
			}
			if err := visit(r); err != nil {
				return nil, err
			}
		}
	}
}
