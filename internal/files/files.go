// Package files is where a node keeps files: the two stores as its features see
// them, and the account of who needs each public file.
package files

import (
	"io"

	"github.com/sjnode/sjnode/blockstore"
)

// Public is the store that any peer may read. A *blockstore.Public is one.
type Public interface {
	Has(digest string) bool
	Open(digest string) (blockstore.File, error)
	Put(files ...[]byte) error
	Write(digest string, maxSize int64, r io.Reader) error
	Delete(digests ...string) error
}

// Sealed is a *blockstore.Sealed that can also make a holder's files public.
type Sealed interface {
	Put(holder string, files ...[]byte) error
	Append(holder, digest string, size, offset int64, r io.Reader) (held int64, err error)
	Progress(holder, digest string) (held int64, complete bool, err error)
	Link(from, to, digest string) error
	Open(holder, digest string) (blockstore.File, error)
	Remove(holder string) error
	Holders() ([]string, error)
	Digests(holder string, visit func(digest string) error) error
	Publish(holder string) error
}

type onDisk struct {
	*blockstore.Sealed
	public *blockstore.Public
}

// OnDisk joins the two real stores.
func OnDisk(sealed *blockstore.Sealed, public *blockstore.Public) Sealed {
	return onDisk{sealed, public}
}

func (d onDisk) Publish(holder string) error { return d.public.Publish(d.Sealed, holder) }

// Read returns up to limit bytes of a file that has just been opened, or the
// error of opening it.
func Read(f blockstore.File, err error, limit int64) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, min(f.Size(), limit))
	_, err = io.ReadFull(f, data)
	return data, err
}
